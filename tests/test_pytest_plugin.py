"""`pytest --trialbook`, in a pytest of its own."""

import os
import subprocess
import sys
import threading
import time
from xml.etree import ElementTree

import pytest

from projects import numbered
from servers import reply

CASES = (
    {"id": "greets", "input": "Hello", "tags": ["smoke"], "must_include": "ok"},
    {"id": "refunds", "input": "Refund me", "tags": ["money", "skip"], "must_call": "refund"},
    {"id": "says bye", "input": "Bye", "tags": ["xfail", "two words"], "must_include": "ok"},
)


def run_pytest(project, *arguments, code):
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "trialbook.pytest_plugin", *arguments],
        cwd=project.root,
        env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": ""},
        capture_output=True,
        text=True,
    )
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


def outcomes(project, *arguments, code):
    """What pytest printed, and how each test ended by pytest's own JUnit file."""
    printed = run_pytest(project, "--trialbook", "--junitxml=junit.xml", *arguments, code=code)
    tests = ElementTree.parse(project.root / "junit.xml").iter("testcase")
    return printed, {test.get("name"): test[0].tag if len(test) else "passed" for test in tests}


def test_each_case_is_a_test_and_all_are_one_run(project, agent):
    project.cases(*CASES, {"id": "costs", "input": "Hi", "max_cost": 1})
    project.write("pytest.ini", "[pytest]\ntestpaths = tests\naddopts = --strict-markers\n")
    project.write("tests/test_unit.py", "def test_unit(): pass")
    together = threading.Barrier(4, timeout=60)
    agent.answer = lambda request: (together.wait(), reply("ok \x1b[2J\n::error::x"))[1]

    printed, ended = outcomes(project, code=1)

    assert ended == {
        "test_unit": "passed",
        "greets": "passed",
        "refunds": "failure",  # Although it has the tag "skip".
        "says bye": "passed",
        "costs": "error",  # The agent tells no cost.
    }
    assert "FAIL 0/3  deterministic: tool not called: refund\n  user\n  | Refund me" in printed
    assert "Traceback" not in printed and "\x1b" not in printed and "\n::" not in printed
    assert "2/4 pass (50.0%)" in printed
    assert project.sql("SELECT count(DISTINCT run_id), count(*) FROM trials") == [(1, 12)]


@pytest.mark.parametrize(
    ("selection", "asked"),
    [
        (["-k", "smoke or bye"], ["Bye", "Hello"]),
        (["-m", "trialbook and not money and not xfail"], ["Hello"]),
        (["--trialbook-set", "two words"], ["Bye"]),
        (["evals/cases.jsonl::says bye"], ["Bye"]),
    ],
)
def test_only_the_selected_cases_are_paid_for(project, agent, selection, asked):
    project.cases(*CASES)

    run_pytest(project, "--trialbook", "--trialbook-repeats=1", *selection, code=0)

    assert sorted(request.json["input"] for request in agent.requests) == asked


def test_collecting_needs_no_agent_and_stores_nothing(project):
    project.cases(*CASES)
    project.write("evals/tasks/gone/hidden/test_hidden.py", "import not_installed")

    printed = run_pytest(project, "--trialbook", "--collect-only", "-q", code=0)

    assert printed.splitlines()[:4] == [*(f"evals/cases.jsonl::{c['id']}" for c in CASES), ""]
    assert not (project.root / "evals/results.db").exists()


@pytest.mark.parametrize("option", ["--setup-plan", "--setup-only"])
def test_a_dry_run_calls_no_agent(project, agent, option):
    project.cases(*CASES)

    assert "no case was run" in run_pytest(project, "--trialbook", option, code=0)
    assert not agent.requests


def test_the_workers_of_xdist_share_one_run(project, agent):
    project.cases(*numbered(7), CASES[1])

    printed, ended = outcomes(project, "-p", "xdist.plugin", "-n", "2", "-k", "not c6", code=1)

    assert sorted(ended.values()) == ["failure", *["passed"] * 6]
    assert len(agent.requests) == 21 and "6/7 pass" in printed
    assert project.sql("SELECT count(*) FROM runs") == [(1,)]


def test_exitfirst_ends_the_calls_at_the_first_failure(project, agent):
    project.cases(CASES[0], CASES[1], *numbered(50))
    over = threading.Event()
    agent.answer = lambda request: (request.json["input"][0] == "q" and over.wait(60), reply())[1]

    _, ended = outcomes(project, "-x", code=1)
    over.set()

    assert ended == {"greets": "skipped", "refunds": "failure"}
    assert len(agent.requests) <= 2 + 4


def test_a_failure_that_pytest_skips_spares_no_other_case(project, agent):
    project.cases(CASES[1], *numbered(1, must_include="no"))
    project.write(
        "conftest.py",
        "import pytest\n"
        "def pytest_collection_modifyitems(items):\n"
        "    items[0].add_marker(pytest.mark.skipif(True, reason='not here'))\n",
    )
    agent.answer = lambda request: (time.sleep(0.2 * (request.json["input"] == "q0")), reply())[1]

    assert outcomes(project, "-x", code=1)[1] == {"refunds": "skipped", "c0": "failure"}


def test_an_autouse_fixture_can_provide_the_agent(project, serve):
    project.cases(CASES[0])
    project.write(
        "conftest.py",
        "import os, pytest\n"
        "@pytest.fixture(scope='session', autouse=True)\n"
        f"def agent(): os.environ['AGENT_URL'] = '{serve(lambda request: reply()).url}'\n",
    )

    assert outcomes(project, code=0)[1] == {"greets": "passed"}


def test_a_coding_task_is_a_test_for_an_agent_that_takes_tasks(project, agent):
    project.cases(CASES[0])
    project.write(
        "evals/tasks/fix.yaml", "repo_ref: HEAD\nid: fix\nprompt: Do\ncheck: test -e done"
    )
    project.write("README.md", "")
    project.commit()

    printed, ended = outcomes(project, code=0)
    assert ended == {"greets": "passed"} and "not for this agent: evals/tasks/fix.yaml" in printed

    coder = ("--trialbook-agent=cmd:touch done", "--trialbook-no-sandbox", "--trialbook-repeats=1")
    assert outcomes(project, *coder, "-k", "fix", code=0)[1] == {"fix": "passed"}


def test_a_missing_agent_is_an_error_of_every_case(project):
    project.cases(*numbered(2))

    printed, ended = outcomes(project, code=1)

    assert ended == {"c0": "error", "c1": "error"}
    assert "no agent: set AGENT_URL" in printed and "Traceback" not in printed


def test_a_wrong_suite_or_tag_is_named(project):
    assert "no cases there" in run_pytest(project, "--trialbook", code=4)
    project.cases({"id": "a", "input": "q", "must_cal": "x"})
    assert 'cases.jsonl:1: unknown field "must_cal"' in run_pytest(project, "--trialbook", code=2)
    project.cases(*CASES)
    assert 'mean "smoke"' in run_pytest(project, "--trialbook", "--trialbook-set=smok", code=4)


def test_unasked_the_plugin_collects_nothing_and_imports_nothing(project):
    project.cases(*CASES)
    project.write(
        "test_unit.py",
        "import sys\n"
        "def test_unit():\n"
        "    ours = {name for name in sys.modules if name.startswith(('trialbook', 'msgspec'))}\n"
        "    assert ours == {'trialbook', 'trialbook.pytest_plugin'}\n",
    )

    assert " 1 passed in " in run_pytest(project, code=0)
