"""The demo's coding task, tried by a scripted agent that says "done" whatever it did."""

import shlex
from collections.abc import Iterator

from trialbook.api.running import run
from trialbook.records.errors import NotSetError
from trialbook.report.run import run_lines

_TASKS = "evals/coding"


def coding_step(database: str) -> Iterator[str]:
    agent = "cmd:python3 scripted_coder.py"
    command = f"$ trialbook run {_TASKS} --agent {shlex.quote(agent)} --repeats 1 --no-judge"
    try:
        result = run(_TASKS, agent=agent, repeats=1, judge=False, db=database)
    except NotSetError:  # This agent is our own, so it may run where there is no sandbox.
        result = run(_TASKS, agent=agent, repeats=1, judge=False, sandbox=False, db=database)
        command += " --no-sandbox"
    yield from ("", 'A coding agent says "done" to two tasks. Hidden tests decide.', "", command)
    yield from run_lines(result)
