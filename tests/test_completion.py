"""The Tab key, in real shells where they are installed."""

import os
import shlex
import shutil
import subprocess
import sys

import pytest

AWKWARD = "re: $(touch hacked), it's"


@pytest.fixture
def suite(project, agent):
    project.cases(
        {"id": "refund", "input": "q", "tags": ["smoke", "money"], "must_include": "ok"},
        {"id": AWKWARD, "input": "q", "tags": "slow", "must_include": "ok"},
    )
    project.settings('[agents.support]\nurl = "${AGENT_URL}"\n[agents.other]\ncommand = "cat"\n')
    return project


def offered(project, line, shell="zsh"):
    """What the program tells a shell's script."""
    variables = {"COMP_WORDS": f"trialbook {line}", "COMP_CWORD": str(line.count(" ") + 1)}
    process = project.spawn(
        env=os.environ | variables | {"_TRIALBOOK_COMPLETE": f"{shell}_complete"}
    )
    printed, errors = process.communicate()
    assert not errors
    return printed.splitlines()[1::3]


def in_shell(project, shell, script):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    program = project.write(
        "bin/trialbook", f'#!/bin/sh\nexec "{sys.executable}" -m trialbook "$@"'
    )
    program.chmod(0o755)
    own = {"PATH": f"{program.parent}:{os.environ['PATH']}", "HOME": str(project.root.parent)}
    return subprocess.check_output([shell, "-c", script], env=os.environ | own, text=True)


def test_tags_agents_and_runs_are_offered(suite):
    run_id = suite.json("run", "--agent", "support", code=0)["run_id"]

    assert offered(suite, "run --set s") == ["smoke", "slow"]
    assert offered(suite, "install hook --agent ") == ["support", "other"]
    assert offered(suite, "show ") == ["latest", run_id]
    assert offered(suite, "compare latest ") == ["latest", run_id]
    assert offered(suite, "show latest re") == ["refund", AWKWARD]


def test_completing_runs_no_check_and_never_complains(project):
    assert offered(project, "show ") == ["latest"]
    project.write("checks.py", "open('imported', 'w')")
    project.write(
        "evals/cases.jsonl",
        '{"id": "mine", "check_with": "checks:f"}\n{"id": "\\u001b[2J"}\n{"id": ',
    )

    assert offered(project, "run --case ") == ["mine"]
    assert not (project.root / "imported").exists()
    assert not (project.root / "evals/results.db").exists()


def test_bash_gets_each_id_as_one_quoted_word(suite):
    printed = in_shell(
        suite,
        "bash",
        'eval "$(trialbook completion bash)" 2>/dev/null; COMP_WORDS=(trialbook run --case re)\n'
        'COMP_CWORD=3; _trialbook_completion trialbook; echo "${COMPREPLY[@]}"',
    )

    assert shlex.split(printed) == ["refund", AWKWARD]


def test_fish_completes(suite):
    script = "trialbook completion fish | source; complete -C 'trialbook run --set s'"

    assert sorted(in_shell(suite, "fish", script).split()) == ["slow", "smoke"]


def test_zsh_takes_the_script(suite):
    script = 'autoload compinit; compinit -u; eval "$(trialbook completion zsh)"; echo $_comps'

    assert "_trialbook_completion" in in_shell(suite, "zsh", script)
