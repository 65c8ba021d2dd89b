"""The user's own checks. Only `True` is a pass: a check that forgets to return proves nothing."""

import inspect
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Any

from trialbook.grading.checks import Finding
from trialbook.records.case import Case
from trialbook.records.errors import CallError, UsageError
from trialbook.records.trial import Problem, Trial
from trialbook.system.calls import within
from trialbook.system.python import call_function, load_function, signature_of


async def run_custom_checks(case: Case, trial: Trial, root: Path, seconds: float) -> list[Finding]:
    results = [await _run(each, case, trial, root, seconds) for each in case.check_with]
    return [finding for finding in results if finding is not None]


async def _run(name: str, case: Case, trial: Trial, root: Path, seconds: float) -> Finding | None:
    try:
        function = load_function(name, root, refresh=False)
        given = _arguments(function, {"output": trial.output, "case": case, "trial": trial})
        result = await within(seconds, call_function(function, *given.args, **given.kwargs))
    except (CallError, UsageError, ValueError) as error:
        if isinstance(error.__cause__, AssertionError):
            return f"{name}: {str(error.__cause__) or 'an assertion failed'}"
        return Problem("harness", f"{name} broke: {error}")
    if type(result).__name__ in ("bool", "bool_"):  # NumPy has its own.
        return None if result else f"{name} returned False"
    if isinstance(result, str) and result:
        return f"{name}: {result}"
    return Problem("harness", f"{name} must return True, False or a reason, not {result!r}")


def _arguments(function: Callable[..., Any], offered: dict[str, Any]) -> inspect.BoundArguments:
    """By name. A first parameter of another name gets the output; no other is guessed."""
    signature = signature_of(function)
    given = signature.bind_partial()
    for number, (name, parameter) in enumerate(signature.parameters.items()):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        if name in offered:
            given.arguments[name] = deepcopy(offered[name])
        elif number == 0:
            given.arguments[name] = offered["output"]
        elif parameter.default is parameter.empty:
            raise ValueError(f'its parameter "{name}" is none of {", ".join(offered)}')
    return given
