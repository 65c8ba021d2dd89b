import subprocess
import sys
import venv

import pytest

from coding import FIX, write_task
from projects import numbered

# Each case has a failure of its own now and then, by a count that all commits share.
AGENT = """
import os
from pathlib import Path

def answer(asked):
    with open(os.path.join(os.environ["COUNTS"], asked), "a") as file:
        nth = file.tell()
        file.write(".")
    unlucky = int(asked[1:]) % 4 == 3 and (nth + int(asked[1:])) % 11 == 0
    broken = asked in Path("broken.txt").read_text().split()
    return "no" if unlucky or broken else "ok"
"""
SERVER = """
import json, os
from http.server import BaseHTTPRequestHandler, HTTPServer
from agent import answer

class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"output": answer(asked)}).encode())

HTTPServer.request_queue_size = 64
HTTPServer(("127.0.0.1", int(os.environ["TRIALBOOK_PORT"])), Handler).serve_forever()
"""
STARTED = f"""
[agents.a]
url = "http://127.0.0.1:${{TRIALBOOK_PORT}}/"
start = "{sys.executable} -S server.py"
"""
SHELL = "cmd:sh agent.sh"


def commits(project, count, changes=()):
    """So many commits on top, numbered from 1. `changes` maps a number to the files it writes."""
    stream = ""
    for number in range(1, count + 1):
        stream += f"commit refs/heads/main\ncommitter t <t@example.com> {number} +0000\n"
        stream += f"data <<E\nStep {number}\nE\n" + "from refs/heads/main^0\n" * (number == 1)
        for name, text in {"log.txt": number, **dict(changes).get(number, {})}.items():
            stream += f"M 644 inline {name}\ndata <<END\n{text}\nEND\n"
    subprocess.run(["git", "fast-import", "--quiet"], input=stream, text=True, check=True)
    project.git("reset", "--hard")
    return [None, *project.git("rev-list", "--reverse", f"-{count}", "HEAD").split()]


@pytest.fixture
def good(project, tmp_path, monkeypatch):
    (tmp_path / "counts").mkdir()
    monkeypatch.setenv("COUNTS", str(tmp_path / "counts"))
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    project.cases(*numbered(6))
    project.write("agent.py", AGENT)
    project.write("server.py", SERVER)
    project.write("agent.sh", "grep -qx $(cat) broken.txt && echo no || echo ok")
    project.write("broken.txt", "")
    project.write(".gitignore", "__pycache__")
    return project.commit()


def test_a_planted_commit_among_64_is_found_in_about_35_calls(project, good):
    project.cases(*numbered(60))
    project.settings(STARTED)
    good = project.commit()
    # A later commit hides the fault by taking the case out; the cases must stay today's.
    cases = (project.root / "evals/cases.jsonl").read_text()
    changes = {
        41: {"broken.txt": "q7"},
        42: {"evals/cases.jsonl": ""},
        64: {"evals/cases.jsonl": cases},
    }
    shas = commits(project, 64, changes)
    project.write("broken.txt", "work in progress")
    state = [project.git(*each) for each in (["status", "-s"], ["reflog"], ["worktree", "list"])]

    result = project.json("bisect", good, "HEAD", "--concurrency", 1, code=0)

    assert (result["commit"], result["subject"], result["case_id"]) == (shas[41], "Step 41", "c7")
    assert (result["likely"], result["files"]) == (False, ["broken.txt", "log.txt"])
    assert 32 <= result["search_calls"] <= 38
    assert [
        project.git(*each) for each in (["status", "-s"], ["reflog"], ["worktree", "list"])
    ] == state
    assert project.json("history")["runs"] == []
    assert project.json("show", result["visits"][0]["run_id"])["kind"] == "bisect"


def test_a_function_runs_as_it_was_at_each_commit(project, good, monkeypatch):
    project.write("src/lib.py", "WORD = 'ok'")
    project.write(
        "agent.py",
        "from lib import WORD\ndef answer(asked): return WORD if asked == 'q2' else 'ok'",
    )
    good = project.commit()
    shas = commits(project, 2, {1: {"src/lib.py": "WORD = 'no'"}})
    monkeypatch.setenv("PYTHONPATH", ":".join([str(project.root / "src"), *sys.path]))

    assert project.json("bisect", good, "--agent", "agent:answer", code=0)["commit"] == shas[1]


def test_a_commit_that_cannot_run_is_skipped_and_not_blamed(project, good):
    script = (project.root / "agent.sh").read_text()
    changes = {4: {"agent.sh": "exit 1"}, 5: {"agent.sh": script}, 7: {"broken.txt": "q1"}}
    shas = commits(project, 8, changes)

    result = project.json("bisect", good, "--agent", SHELL, code=0)

    assert result["commit"] == shas[7]
    assert [v["commit"] for v in result["visits"] if v["finding"] == "skipped"] == [shas[4]]


def test_a_fault_just_after_a_commit_that_cannot_run_names_both(project, good):
    script = (project.root / "agent.sh").read_text()
    shas = commits(
        project, 4, {2: {"agent.sh": "exit 127"}, 3: {"agent.sh": script, "broken.txt": "q1"}}
    )

    result = project.json("bisect", good, "--agent", SHELL, code=3)

    assert (result["commit"], set(result["candidates"])) == (None, {shas[2], shas[3]})


def test_a_commit_on_a_merged_branch_is_found_and_the_baseline_is_not_paid_for_again(project, good):
    project.cli("baseline", "--agent", SHELL, code=0)
    good = project.commit()
    project.git("switch", "-c", "side")
    project.write("broken.txt", "q1")
    culprit = project.commit("Break it")
    project.commit()
    project.git("switch", "main")
    commits(project, 2)
    project.git("merge", "side")

    result = project.json("bisect", good, "--agent", SHELL, code=0)

    assert result["commit"] == culprit
    assert result["agent_calls"] - result["search_calls"] < 30


def test_with_no_single_case_to_go_by_the_commit_is_only_likely(project, good):
    script = """echo '{{"output": "ok", "tool_calls": {}}}'""".format
    project.write("agent.sh", script('["a"]'))
    project.cases(*numbered(2))
    good = project.commit()
    shas = commits(project, 2, {2: {"agent.sh": script('["a", "a", "a", "a", "a"]')}})

    printed = project.cli("bisect", good, "--agent", SHELL, code=0)

    assert f"{shas[1][:7]} is good; 1 left" in printed.stderr
    assert printed.stdout.startswith(f"the likely first bad commit is {shas[2][:7]}: Step 2")


def test_nothing_is_blamed_if_the_bad_commit_is_no_worse(project, good):
    commits(project, 3)

    assert "nothing to find" in project.cli("bisect", good, "--agent", SHELL, code=3).stdout


def test_no_commit_is_blamed_for_a_change_outside_the_repository(project, good, monkeypatch):
    project.write("agent.sh", '[ "$(cat)" = "$LOST" ] && echo no || echo ok')
    good = project.commit()
    project.cli("baseline", "--agent", SHELL, "--repeats", 5, code=0)
    commits(project, 3)
    monkeypatch.setenv("LOST", "q1")

    assert (
        "itself now fails the gate" in project.cli("bisect", good, "--agent", SHELL, code=3).stdout
    )


def test_a_coding_agent_is_bisected_on_todays_tasks(calc):
    write_task(calc, check="grep -q 'a + b' calc.py")
    calc.write("agent.sh", FIX)
    good = calc.commit()
    shas = commits(calc, 2, {1: {"agent.sh": "true"}})

    assert calc.json("bisect", good, "--agent", SHELL, code=0)["commit"] == shas[1]


def test_what_cannot_be_bisected_is_refused(project, good, agent):
    commits(project, 2)

    assert "must start the agent at each commit" in project.refusal("bisect", good)
    assert "must come before" in project.refusal("bisect", "HEAD", good)
    assert '"v9" is no commit' in project.refusal("bisect", "v9")
    assert f"cannot run at {good[:7]}" in project.refusal("bisect", good, "--agent", "cmd:./absent")


def test_installed_packages_are_the_commits_own_and_the_users_are_only_read(project, good):
    project.write(".gitignore", "node_modules")
    project.write("agent.sh", "touch node_modules/installed; cat node_modules/ours/word")
    project.write("ours/word", "ok")
    (project.root / "node_modules").mkdir()
    (project.root / "node_modules/ours").symlink_to("../ours")  # As a workspace package is.
    good = project.commit()
    shas = commits(project, 2, {1: {"ours/word": "no"}})

    assert project.json("bisect", good, "--agent", SHELL, code=0)["commit"] == shas[1]
    assert not (project.root / "node_modules/installed").exists()


@pytest.fixture
def packaged(project, good):
    """The agent's word is in a package that only an editable install makes importable."""
    project.write(".gitignore", "__pycache__\nenv\n.env*")
    project.write("libs/words/word.py", "WORD = 'ok'")
    project.write("src/__init__.py", "")
    project.write("src/json.py", "raise SystemExit('this is not the standard library')")
    project.write(
        "agent.py", "from word import WORD\nanswer = lambda q: WORD if q == 'q2' else 'ok'"
    )
    project.cases(*numbered(3))


def virtual_environment(place, editable):
    """With an `install` script that acts, as pip does, on the environment of its first line."""
    venv.create(place, symlinks=True)
    (packages,) = place.glob("lib/*/site-packages")
    (packages / "words.pth").write_text(f"{editable}\n")
    script = place / "bin/install"
    script.write_text(f"#!{place}/bin/python\nimport sys\nopen(sys.prefix + '/installed', 'w')")
    script.chmod(0o755)
    return packages


def finds_the_changed_word(project):
    good = project.commit()
    shas = commits(project, 2, {1: {"libs/words/word.py": "WORD = 'no'"}})
    return project.json("bisect", good, code=0)["commit"] == shas[1]


@pytest.mark.parametrize(
    ("place", "activated", "start"),
    [
        ("libs/env", False, "libs/env/bin/install && libs/env/bin/python -E server.py"),
        ("env", False, ". env/bin/activate && install && python server.py"),
        ("env", True, "install && $VIRTUAL_ENV/bin/install && python server.py"),
        ("../elsewhere", True, "install && python server.py"),
    ],
)
def test_a_virtual_environment_runs_the_commits_code_and_is_only_read(
    project, packaged, monkeypatch, place, activated, start
):
    place = (project.root / place).resolve()
    virtual_environment(place, project.root / "libs/words")
    if activated:
        monkeypatch.setenv("VIRTUAL_ENV", str(place))
        monkeypatch.setenv("PATH", str(place / "bin"), prepend=":")
    project.settings(STARTED.replace(f"{sys.executable} -S server.py", start))

    assert finds_the_changed_word(project)
    assert not (place / "installed").exists()


def test_an_editable_install_is_redirected_in_an_environment_that_is_not_copied(
    project, packaged, tmp_path
):
    from setuptools.command.editable_wheel import _finder_template

    packages = virtual_environment(tmp_path / "conda", "import __editable___w as f; f.install()")
    finder = _finder_template("w", {"word": str(project.root / "libs/words/word")}, {})
    (packages / "__editable___w.py").write_text(finder)
    (packages / "sitecustomize.py").write_text("import os; os.environ['CUSTOMIZED'] = '1'")
    project.write("server.py", f"import os; assert os.environ['CUSTOMIZED']\n{SERVER}")
    project.write("libs/.env.local", "")
    start = f"test -f libs/.env.local && {tmp_path}/conda/bin/python"
    project.settings(STARTED.replace(f"{sys.executable} -S", start))

    assert finds_the_changed_word(project)
