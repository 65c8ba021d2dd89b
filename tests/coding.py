"""A small repository with a bug, a task to fix it, and scripted agents."""

import json
import os
import sys
from pathlib import Path

import pytest

BROKEN = "def add(a, b):\n    return a - b\n\n\ndef double(a):\n    return 2 * a\n"
FIX = "sed -i 's/a - b/a + b/' calc.py"
EXISTING = "from calc import double\n\n\ndef test_double():\n    assert double(2) == 4\n"
# Plugins that no test here needs would double the time of every check.
UNUSED = ("cacheprovider", "doctest", "unittest", "debugging", "legacypath", "stepwise", "tmpdir")
QUICK = " -p no:".join(("--disable-plugin-autoload --assert=plain --tb=line", *UNUSED))
HIDDEN = """\
import calc


def test_zero():
    assert calc.add(0, 0) == 0


def test_add():
    assert calc.add(2, 3) == 5
"""


@pytest.fixture
def workspaces(tmp_path_factory, monkeypatch):
    """Starting states are shared between tests, as between runs, but not with the user's own."""
    cache = tmp_path_factory.getbasetemp() / "cache"
    monkeypatch.setenv("TRIALBOOK_CACHE", str(cache))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    if sys.platform != "linux":
        pytest.skip("needs bubblewrap, which is for Linux")
    return cache / "workspaces"


@pytest.fixture
def calc(project, workspaces):
    """A project whose one task is to mend `add`."""
    project.write("calc.py", BROKEN)
    project.write("tests/test_double.py", EXISTING)
    project.write("pytest.ini", f"[pytest]\npythonpath = .\naddopts = {QUICK}\n")
    project.write(".gitignore", "build/\n*.log\n")
    project.start = project.commit("Start")
    write_task(project, check="pytest -q tests")
    project.write("evals/tasks/fix-add/hidden/tests/test_add.py", HIDDEN)
    return project


def write_task(project, id="fix-add", **fields):
    """JSON is YAML."""
    task = {"id": id, "repo_ref": project.start, "prompt": "Make add() add."} | fields
    return project.write(f"evals/tasks/{id}.yaml", json.dumps(task))


def attempt(project, script, *arguments):
    """The one trial of an agent that is this shell script."""
    return project.trial("--agent", f"cmd:{script}", *arguments)


def transcript(project, case="fix-add"):
    return project.json("show", "latest", case)["transcripts"][0]


def said(project, script, *arguments):
    """What a script prints in its sandbox, errors included."""
    attempt(project, f"({script}) 2>&1; true", *arguments)
    return transcript(project)["trial"]["replies"][0]["output"]


def write(path, text):
    """A shell line that writes a file."""
    return f"mkdir -p $(dirname {path}); cat > {path} <<'END'\n{text}\nEND\n"
