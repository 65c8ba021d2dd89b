"""The user's own checks. Only `True` is a pass: a check that forgets to return proves nothing."""

import inspect
from copy import deepcopy
from pathlib import Path

from trialbook.grading.checks import Finding
from trialbook.records.case import Case
from trialbook.records.errors import CallError, UsageError
from trialbook.records.trial import Problem, Trial
from trialbook.system.calls import within
from trialbook.system.python import call_function, load_function


async def run_custom_checks(case: Case, trial: Trial, root: Path, seconds: float) -> list[Finding]:
    results = [await _run(each, case, trial, root, seconds) for each in case.check_with]
    return [finding for finding in results if finding is not None]


async def _run(name: str, case: Case, trial: Trial, root: Path, seconds: float) -> Finding | None:
    try:
        function = load_function(name, root)
        offered = {"case": deepcopy(case), "trial": deepcopy(trial), "output": trial.output}
        wanted = [
            parameter.name
            for parameter in inspect.signature(function).parameters.values()
            if parameter.default is parameter.empty
            and parameter.kind is parameter.POSITIONAL_OR_KEYWORD
        ]
        if not set(wanted) <= offered.keys():
            wanted = ["output"] if len(wanted) == 1 else ["case", "trial"]
        result = await within(seconds, call_function(function, *(offered[w] for w in wanted)))
    except (CallError, UsageError, ValueError) as error:
        if isinstance(error.__cause__, AssertionError):
            return f"{name}: {str(error.__cause__) or 'an assertion failed'}"
        return Problem("harness", f"{name} broke: {error}")
    if type(result).__name__ in ("bool", "bool_"):  # NumPy has its own.
        return None if result else f"{name} returned False"
    if isinstance(result, str) and result:
        return f"{name}: {result}"
    return Problem("harness", f"{name} must return True, False or a reason, not {result!r}")
