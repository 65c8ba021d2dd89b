"""The workflow: linted by actionlint, and its own steps run in a fresh clone."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from junitparser import JUnitXml
from ruamel.yaml import YAML

from projects import Project, numbered
from servers import reply

SOURCE = "https://example.com/team/trialbook.git"
WORKFLOW = ".github/workflows/trialbook.yml"
TASK = "id: fix\nrepo_ref: HEAD\nprompt: Fix it\ncheck: test -e fixed\n"


@pytest.fixture
def repo(project):
    project.cases(*numbered(8))
    project.commit()
    return project


def workflow(project, *arguments, name=WORKFLOW):
    project.cli("install", "github", *arguments, code=0)
    return YAML().load(project.root / name)


def steps_of(document):
    steps = document["jobs"]["evals"]["steps"]
    return {step.get("name") or step.get("uses") or step["run"]: step for step in steps}


def installs(project, *arguments):
    line = steps_of(workflow(project, *arguments))["Install trialbook"]["run"]
    return line.removeprefix("python -m pip install ").strip("'")


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_actionlint_accepts_the_plainest_and_the_fullest_workflow(repo, monkeypatch):
    workflow(repo, "--source", SOURCE)
    repo.write("apps/shop: 1/evals/cases.yaml", "- {id: a, input: q, tags: a b, rubric: Kind}")
    repo.write("apps/shop: 1/evals/tasks/fix.yaml", TASK)
    repo.write("apps/shop: 1/prompts/c++.md", "")
    monkeypatch.chdir(repo.root / "apps/shop: 1")

    full = workflow(
        repo,
        *("--source", SOURCE, "--set", "a b", "--paths", "prompts/c++.*", "--allow-inconclusive"),
        *("--nightly", "--at", "22:05", "--alert", 'curl -d @- "$CHAT_URL"', "--secret", "MORE"),
        *("--setup", "npm ci # at: once", "--agent", "cmd:./agent"),
        name=".github/workflows/trialbook-apps-shop-1.yml",
    )

    done = subprocess.run(["actionlint"], cwd=repo.root, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
    assert full["on"]["schedule"] == [{"cron": "5 22 * * *"}]
    paths = full["on"]["pull_request"]["paths"]
    assert paths[:2] == [r"apps/shop: 1/prompts/c\+\+.**", "apps/shop: 1/evals/**"]
    steps = steps_of(full)
    assert "bubblewrap" in steps["Install the sandbox for coding tasks"]["run"]
    assert "npm ci # at: once" in steps
    assert "CHAT_URL" in steps["Run the whole suite"]["env"]


def test_a_coding_agent_is_installed_and_given_its_key(repo):
    repo.write("evals/tasks/fix.yaml", TASK)

    steps = steps_of(workflow(repo, "--source", SOURCE, "--agent", "codex"))

    assert "npm install -g @openai/codex" in steps
    assert list(steps["Gate"]["env"]) == ["OPENAI_API_KEY"]


def test_its_steps_gate_a_fresh_clone_and_leave_a_run_to_import(repo, agent, tmp_path):
    repo.cli("baseline", code=0)
    steps = steps_of(workflow(repo, "--source", SOURCE))
    repo.commit()
    repo.git("clone", ".", "../runner")
    agent.answer = lambda request: reply("no" if request.json["input"] == "q3" else "ok")
    variables = {"RUNNER_TEMP": str(tmp_path), "GITHUB_STEP_SUMMARY": str(tmp_path / "summary")}

    def run(step):
        script = f'trialbook() {{ "{sys.executable}" -m trialbook "$@"; }}\n{steps[step]["run"]}'
        command, folder = ["bash", "-ec", script], tmp_path / "runner"
        return subprocess.run(command, cwd=folder, env=os.environ | variables).returncode

    assert (run("Gate"), run("Export the run")) == (1, 0)

    assert "### trialbook: regressed" in (tmp_path / "summary").read_text()
    assert JUnitXml.fromfile(str(tmp_path / "trialbook/junit.xml")).failures == 2
    imported = repo.json("import", "results", tmp_path / "trialbook/run.jsonl", code=0)
    assert (imported["cases"], imported["passed_cases"]) == (8, 7)


def test_it_names_the_secrets_and_holds_none(repo, provider):
    repo.cases(*numbered(1, rubric="Kind"))
    repo.write("requirements.txt", "")
    repo.settings(
        '[agents.shop]\nurl = "http://127.0.0.1:${TRIALBOOK_PORT}/"\n'
        'start = "serve $DB_URL $HOME"\n'
        'headers = { Key = "${SHOP_TOKEN}", Region = "${REGION:-eu}" }\n'
    )

    printed = repo.cli("install", "github", "--source", SOURCE, code=0).stdout

    needed = [line.split()[-1] for line in printed.splitlines() if "gh secret set" in line]
    assert sorted(needed) == ["ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "DB_URL", "SHOP_TOKEN"]
    steps = steps_of(YAML().load(text := (repo.root / WORKFLOW).read_text()))
    assert steps["Gate"]["env"]["REGION"] == "${{ secrets.REGION }}" and "dummy" not in text
    assert "trialbook[models] @ git+" in steps["Install trialbook"]["run"]
    assert "python -m pip install -r requirements.txt" in steps


def test_an_agent_that_runs_elsewhere_gets_the_judges_key_and_no_other(repo, provider):
    repo.cases(*numbered(1, rubric="Kind"))

    passed_on = steps_of(workflow(repo, "--source", SOURCE))["Gate"]["env"]

    assert list(passed_on) == ["AGENT_URL", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"]


@pytest.mark.parametrize(
    ("option", "line"),
    [
        ("--alert", "curl -d @- https://hooks.slack.com/services/T0000/B0000/{}"),
        ("--setup", "pip install git+https://me:{}@example.com/agent.git"),
        ("--agent", "cmd:./agent --key {}"),
    ],
)
def test_a_key_in_an_option_is_not_written_to_the_workflow(repo, provider, option, line):
    key = "dummy-openai-key" if option == "--agent" else "X" * 24
    arguments = "--source", SOURCE, "--nightly", option

    assert f"{option} holds" in repo.refusal("install", "github", *arguments, line.format(key))
    assert not (repo.root / WORKFLOW).exists()
    workflow(repo, *arguments, line.format("$THE_KEY"))


@pytest.mark.parametrize(
    ("source", "installed"),
    [
        (f"git+{SOURCE}@v1", f"trialbook @ git+{SOURCE}@v1"),
        (SOURCE.replace("//", "//token@"), f"trialbook @ git+{SOURCE}"),
        ("git@example.com:team/t.git", "trialbook @ git+ssh://git@example.com/team/t.git"),
        ("trialbook", "./trialbook"),
    ],
)
def test_trialbook_comes_from_an_address_or_a_path(repo, source, installed):
    repo.write("trialbook/pyproject.toml", "")

    assert installs(repo, "--source", source) == installed


@pytest.mark.parametrize("source", ["trialbook", "trialbook==0.1.0", sys.executable])
def test_a_name_on_an_index_or_a_path_elsewhere_is_refused(repo, source):
    assert "--source" in repo.refusal("install", "github", "--source", source)
    assert not (repo.root / WORKFLOW).exists()


def test_by_default_it_comes_from_where_this_installation_did(repo, tmp_path, monkeypatch):
    site = Project(tmp_path / "site")
    site.write("trialbook-0.1.dist-info/METADATA", "Name: trialbook\nVersion: 0.1\n")
    monkeypatch.syspath_prepend(site.root)

    def record(**fields):
        site.write("trialbook-0.1.dist-info/direct_url.json", json.dumps(fields))

    assert "--source" in repo.refusal("install", "github")
    record(url=SOURCE, vcs_info={"vcs": "git", "commit_id": "abc123"})
    assert installs(repo) == f"trialbook @ git+{SOURCE}@abc123"

    published, clone = repo.git("rev-parse", "HEAD"), Project(tmp_path / "clone")
    repo.git("clone", ".", str(clone.root))
    clone.commit("Only here")
    record(url=clone.root.as_uri(), dir_info={})
    assert "--source" in repo.refusal("install", "github")
    clone.git("remote", "set-url", "origin", SOURCE.replace("//", "//me:secret@"))
    assert installs(repo) == f"trialbook @ git+{SOURCE}@{published}"


def test_a_workflow_of_the_users_own_is_kept(repo):
    own = repo.write(WORKFLOW, "name: mine\n")

    assert "left as it is" in repo.refusal("install", "github", "--source", SOURCE)
    repo.cli("install", "github", "--remove", code=0)

    assert own.read_text() == "name: mine\n"
    own.unlink()
    workflow(repo, "--source", SOURCE)
    repo.cli("install", "github", "--remove", code=0)
    assert not own.exists()
