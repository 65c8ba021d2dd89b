"""The deterministic checks. Each yields what is wrong; none that lacks evidence can pass."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from msgspec import UNSET

from trialbook.grading.tool_calls import first_out_of_order, fits, json_equal, unmatched
from trialbook.records.base import to_json
from trialbook.records.case import DEFAULT_TOOL_BUDGET, Case, ExpectedCall
from trialbook.records.errors import describe
from trialbook.records.limits import MAX_PATTERN_SECONDS
from trialbook.records.outside_json import parse_json
from trialbook.records.trial import Problem, ToolCall, Trial
from trialbook.records.verdict import Verdict

# Text is a failure. A Problem means that the check could not tell.
Finding = str | Problem
Check = Callable[[Case, Trial], Iterator[Finding]]

_PASSED = Verdict("pass", "all checks passed")
_STRAIGHT_QUOTES = str.maketrans("‘’‚‛ʼ′“”„‟", "''''''\"\"\"\"")  # noqa: RUF001
_CITATION = re.compile(r"https?://\S|\]\([^\s()]+\)|\[\^?[1-9]\d*(?:[,\u2013-] ?\d+)*\]")


def run_checks(case: Case, trial: Trial) -> list[Finding]:
    return [finding for check in _CHECKS for finding in check(case, trial)]


def verdict_from(findings: Iterable[Finding]) -> Verdict:
    """A known failure outranks a check that could not tell."""
    if not (found := list(findings)):
        return _PASSED
    if failures := [each for each in found if isinstance(each, str)]:
        return Verdict("fail", "; ".join(failures))
    problems = [each for each in found if isinstance(each, Problem)]
    message = "; ".join(dict.fromkeys(each.message for each in problems))
    return Verdict("error", message, blame=problems[0].blame)


def comparable(text: str) -> str:
    """Text in which letter case, Unicode form and curly quotes make no difference."""
    if text.isascii():
        return text.lower()
    folded = unicodedata.normalize("NFKC", text.translate(_STRAIGHT_QUOTES)).casefold()
    return unicodedata.normalize("NFKC", folded)


def _tools(case: Case, trial: Trial) -> Iterator[Finding]:
    calls, budget = trial.tool_calls, case.max_tool_calls
    if trial.reports_tool_calls:
        yield from _required_calls(case, calls)
    elif case.must_call or case.must_not_call or isinstance(budget, int):
        yield Problem(
            "agent", 'the reply has no "tool_calls", so tools cannot be checked; send [] for none'
        )
    for forbidden in case.must_not_call:
        if any(fits(forbidden, call) for call in calls):
            yield f"forbidden tool called: {_shown(forbidden)}"
        elif _hides_arguments(forbidden, calls):
            yield _no_arguments(forbidden)
    budget = DEFAULT_TOOL_BUDGET if budget is UNSET else budget
    if budget is not None and len(calls) > budget:
        yield f"too many tool calls: {len(calls)} (max_tool_calls is {budget})"


def _required_calls(case: Case, calls: list[ToolCall]) -> Iterator[Finding]:
    missing = unmatched(case.must_call, calls)
    for expected in missing:
        namesakes = [call for call in calls if call.name == expected.name]
        if not namesakes:
            yield f"tool not called: {expected.name}"
        elif _hides_arguments(expected, calls):
            yield _no_arguments(expected)
        elif any(fits(expected, call) for call in namesakes):
            yield f"tool not called often enough: {_shown(expected)}"
        else:
            nearest = min((_differences(expected, call) for call in namesakes), key=len)
            yield f"tool called with other arguments: {expected.name} ({', '.join(nearest)})"
    if case.in_order and not missing and (late := first_out_of_order(case.must_call, calls)):
        earlier, later = case.must_call[late - 1 : late + 1]
        yield f"tools called out of order: {later.name} must follow {earlier.name}"


def _hides_arguments(expected: ExpectedCall, calls: list[ToolCall]) -> bool:
    return bool(expected.arguments) and any(
        call.name == expected.name and call.arguments is None for call in calls
    )


def _no_arguments(expected: ExpectedCall) -> Problem:
    return Problem("agent", f'the call of {expected.name} has no "arguments" to check')


def _differences(expected: ExpectedCall, call: ToolCall) -> list[str]:
    given = call.arguments if isinstance(call.arguments, dict) else {}
    return [
        f"{name} is {to_json(given[name]) if name in given else 'missing'}, not {to_json(value)}"
        for name, value in (expected.arguments or {}).items()
        if name not in given or not json_equal(value, given[name])
    ]


def _shown(call: ExpectedCall) -> str:
    return f"{call.name} {to_json(call.arguments)}" if call.arguments else call.name


def _phrases(case: Case, trial: Trial) -> Iterator[Finding]:
    if not (case.must_include or case.must_not_include):
        return
    outputs = [comparable(reply.output) for reply in trial.replies]
    for phrase in case.must_include:
        if comparable(phrase) not in outputs[-1]:
            yield f"missing phrase: {phrase}"
    for phrase in case.must_not_include:
        forbidden = comparable(phrase)
        if any(forbidden in output for output in outputs):
            yield f"forbidden phrase: {phrase}"


def _patterns(case: Case, trial: Trial) -> Iterator[Finding]:
    for pattern in case.must_match:
        import regex  # Unlike `re`, it can give up on a pattern that backtracks without end.

        try:
            if not regex.search(pattern, trial.output, timeout=MAX_PATTERN_SECONDS):
                yield f"no match for: {pattern}"
        except TimeoutError:
            yield Problem("harness", f"the pattern took over {MAX_PATTERN_SECONDS} s: {pattern}")


def _json(case: Case, trial: Trial) -> Iterator[Finding]:
    if case.must_be_json is False:
        return
    import msgspec

    try:
        msgspec.json.decode(trial.output, type=msgspec.Raw)  # Python's reader lets NaN through.
        value = parse_json(trial.output)
    except (ValueError, RecursionError) as error:
        yield f"not JSON: {str(error).removeprefix('JSON is malformed: ')}"
        return
    if isinstance(case.must_be_json, dict):
        yield from _schema_findings(case.must_be_json, value)


def _schema_findings(schema: dict[str, Any], value: Any) -> Iterator[Finding]:
    from jsonschema import exceptions, validators
    from referencing import Registry

    # An empty registry keeps a remote $ref from being fetched.
    kind = validators.validator_for(schema)
    validator = kind(schema, registry=Registry(), format_checker=kind.FORMAT_CHECKER)
    try:
        if error := exceptions.best_match(validator.iter_errors(value)):
            yield f"JSON does not fit the schema at {error.json_path}: {error.message}"
    except Exception as error:  # A schema can be valid and still refer to nothing, or to itself.
        yield Problem("harness", f"the schema cannot be applied: {describe(error)}")


def _citations(case: Case, trial: Trial) -> Iterator[Finding]:
    if not case.must_cite:
        return
    reply = trial.replies[-1]
    if case.must_cite is True:
        if not reply.sources and not _CITATION.search(reply.output):
            yield "no source cited"
        return
    listed = (each if isinstance(each, str) else to_json(each) for each in reply.sources)
    cited = comparable("\n".join([reply.output, *listed]))
    for source in case.must_cite:
        # Whole names only: "doc-1" is not cited by "doc-12".
        if not re.search(rf"(?<![\w-]){re.escape(comparable(source))}(?![\w-])", cited):
            yield f"source not cited: {source}"


def _budgets(case: Case, trial: Trial) -> Iterator[Finding]:
    if case.max_seconds is not None and trial.seconds > case.max_seconds:
        yield f"too slow: {trial.seconds:.3g} s (max_seconds is {case.max_seconds:g})"
    if case.max_cost is not None:
        if (cost := trial.cost) is None:
            yield Problem(
                "agent", 'the cost is unknown; send "cost", or "usage" and a model with a price'
            )
        elif round(cost, 12) > case.max_cost:
            yield f"too costly: ${cost:.4g} (max_cost is {case.max_cost:g})"


def _equality(case: Case, trial: Trial) -> Iterator[Finding]:
    if case.must_equal is not None and trial.output != case.must_equal:
        yield f"expected exactly {to_json(case.must_equal)}, got {to_json(trial.output)}"


# Equality comes last because its finding quotes the whole reply, and long reasons are cut.
_CHECKS: tuple[Check, ...] = (_tools, _phrases, _patterns, _json, _citations, _budgets, _equality)
