"""The pre-push hook, under a real `git push`."""

import subprocess

import pytest

from projects import Project, numbered

# It answers with its prompt, and leaves a mark for each call.
SETTINGS = '[agents.shop]\ncommand = "echo >> $CALLS; cat prompts/shop.md"\n[run]\nrepeats = 1\n'


class Checkout(Project):
    def make_evals(self):
        self.cases(*numbered(8, must_include="ok", tags="smoke"), {**numbered(9)[8], "id": "slow"})
        self.settings(SETTINGS)
        self.write("prompts/shop.md", "ok")

    def change(self, name, text):
        self.write(name, text)
        self.commit()

    def push(self, *arguments, goes):
        """Checks whether the remote took the push, and returns what was printed."""
        before = self.git("ls-remote", "origin")
        command = ["git", "push", "origin", *(arguments or ["HEAD"])]
        done = subprocess.run(command, cwd=self.root, capture_output=True, text=True)
        printed = done.stdout + done.stderr
        assert (done.returncode == 0) == goes == (self.git("ls-remote", "origin") != before), (
            printed
        )
        return printed


@pytest.fixture
def calls(tmp_path, monkeypatch):
    """Counts the agent's calls since it was last asked."""
    monkeypatch.setenv("CALLS", str(marks := tmp_path / "calls"))

    def count():
        made = len(marks.read_text()) if marks.exists() else 0
        marks.unlink(missing_ok=True)
        return made

    return count


@pytest.fixture
def repo(project, tmp_path, calls):
    checkout = Checkout(project.root)
    checkout.make_evals()
    checkout.commit()
    checkout.git("init", "--bare", str(tmp_path / "remote.git"))
    checkout.git("remote", "add", "origin", str(tmp_path / "remote.git"))
    checkout.push(goes=True)
    return checkout


def test_a_bad_push_is_stopped_and_a_good_one_goes_through(repo, calls):
    assert "there is no baseline" in repo.cli("install", "hook", code=0).stdout

    repo.change("prompts/shop.md", "no")
    printed = repo.push(goes=False)
    assert "FAIL c0" in printed and "trialbook baseline" in printed and "--no-verify" in printed
    assert calls() == 8

    repo.change("prompts/shop.md", "ok again")
    repo.push(goes=True)


def test_with_a_baseline_the_gate_decides_in_each_worktree(repo, tmp_path):
    repo.cli("baseline", code=0)
    repo.commit()
    repo.cli("install", "hook", code=0)
    repo.git("worktree", "add", "-b", "topic", str(tmp_path / "other tree"))
    worktree = Checkout(tmp_path / "other tree")

    worktree.change("prompts/shop.md", "no")
    assert "regressed" in worktree.push(goes=False)
    assert "unchanged" in repo.push(goes=True)
    worktree.change("prompts/shop.md", "ok again")
    worktree.push(goes=True)


def test_a_branch_that_is_not_checked_out_does_not_pass_on_anothers_files(repo, calls):
    repo.cli("install", "hook", code=0)
    repo.git("switch", "--create", "broken")
    repo.change("prompts/shop.md", "no")
    repo.git("switch", "--orphan", "pages")
    repo.change("index.html", "No evals here")
    repo.git("switch", "main")

    assert "check it out" in repo.push("broken", goes=False) and calls() == 0
    repo.push("pages", goes=True)


def test_a_broken_commit_does_not_pass_on_a_repair_that_is_not_committed(repo, calls):
    repo.change("README.md", "Hello")
    repo.push(goes=True)
    repo.cli("install", "hook", code=0)
    repo.change("prompts/shop.md", "no")
    repo.change("notes.md", "A later commit")
    repo.write("prompts/shop.md", "ok again")

    assert "prompts/shop.md" in repo.push(goes=False) and calls() == 0

    repo.commit()
    repo.write("README.md", "An edit to a file that is not pushed")
    repo.push(goes=True)


def test_paths_keep_the_evals_to_pushes_that_touch_them(repo, calls):
    repo.cli("install", "hook", "--paths", "prompts", code=0)

    repo.change("README.md", "Hello")
    repo.push("HEAD", "HEAD:refs/heads/spare", goes=True)
    repo.push(":spare", goes=True)
    assert calls() == 0

    repo.change("prompts/shop.md", "no")
    repo.change("README.md", "The newest commit is harmless")
    repo.push(goes=False)
    repo.push("HEAD:refs/heads/new", goes=False)
    assert calls() == 16


def test_a_change_to_the_evals_is_tested_whatever_the_paths(repo):
    repo.cli("install", "hook", "--paths", "**/*.md", code=0)
    repo.cases(*numbered(1, must_include="more", tags="smoke"))
    repo.commit()

    repo.push(goes=False)


def test_a_project_in_a_folder_and_a_python_agent_see_no_git_variable(repo, tmp_path, monkeypatch):
    inner = Checkout(repo.root / "it's here")
    inner.cases(*numbered(1, must_equal="None", tags="smoke"))
    inner.settings('[agents.own]\npython = "own:answer"')
    inner.write("own.py", "import os\ndef answer(text): return str(os.getenv('GIT_DIR'))")
    repo.commit()
    monkeypatch.chdir(inner.root)
    inner.cli("install", "hook", code=0)
    repo.git("worktree", "add", "-b", "topic", str(tmp_path / "tree"))

    assert "1/1 pass" in Checkout(tmp_path / "tree").push(goes=True)


def test_another_tools_hook_is_kept_and_can_run_first(repo, calls):
    theirs = repo.write(
        ".git/hooks/pre-push", text := '#!/bin/sh\necho "$1" $(cat); test ! -e no\n'
    )
    theirs.chmod(0o755)
    assert "--chain" in repo.refusal("install", "hook")
    repo.cli("install", "hook", "--remove", code=0)
    assert theirs.read_text() == text

    repo.cli("install", "hook", "--chain", code=0)
    repo.cli("install", "hook", code=0)
    repo.commit()
    assert f"origin HEAD {repo.git('rev-parse', 'HEAD')}" in repo.push(goes=True)
    assert calls() == 8
    repo.change("no", "")
    repo.push(goes=False)
    assert calls() == 0

    repo.cli("install", "hook", "--remove", code=0)
    assert theirs.read_text() == text
    assert not list(theirs.parent.glob("*trialbook*"))


def test_a_shared_folder_of_hooks_tests_only_this_repository(repo, tmp_path, calls):
    repo.git("config", "core.hooksPath", str(tmp_path / "hooks"))
    assert "warning: core.hooksPath" in repo.cli("install", "hook", code=0).stdout
    repo.change("prompts/shop.md", "no")
    repo.push(goes=False)
    assert calls() == 8

    repo.git("clone", "--config", f"core.hooksPath={tmp_path / 'hooks'}", ".", "../clone")
    Checkout(tmp_path / "clone").push("HEAD:refs/heads/from-clone", goes=True)
    assert calls() == 0


def test_a_hook_manager_that_passes_no_refs_still_gets_a_decision(repo):
    repo.change("prompts/shop.md", "no")

    repo.cli("pre-push", "--paths", "prompts", code=1, input="")


def test_what_would_never_work_is_refused_at_once(repo):
    assert 'did you mean "smoke"' in repo.refusal("install", "hook", "--set", "smok")
    assert "matches no file" in repo.refusal("install", "hook", "--paths", "promts")
    assert 'did you mean "shop"' in repo.refusal("install", "hook", "--agent", "shp")
    assert "password" in repo.refusal("install", "hook", "--agent", "http://a:b@localhost/")
    assert not (repo.root / ".git/hooks/pre-push").exists()


def test_a_hook_needs_a_repository(project):
    assert "git init" in project.refusal("install", "hook")
