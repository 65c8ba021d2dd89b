"""The deterministic checks. Each yields what is wrong; none that lacks evidence can pass."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator

from msgspec import UNSET
lazy import regex  # Unlike `re`, it can give up on a pattern that backtracks without end.

from trialbook.grading.edits import within_edits
from trialbook.grading.json_checks import embedded_json_findings, whole_json_findings
from trialbook.grading.tool_calls import (
    first_out_of_order,
    fits,
    is_forbidden,
    is_same_tool,
    json_equal,
    unmatched,
)
from trialbook.records.base import to_json
from trialbook.records.case import DEFAULT_TOOL_BUDGET, Case, ExpectedCall
from trialbook.records.limits import MAX_PATTERN_SECONDS
from trialbook.records.trial import Problem, ToolCall, Trial
from trialbook.records.verdict import Verdict

# Text is a failure. A Problem means that the check could not tell.
Finding = str | Problem
Check = Callable[[Case, Trial], Iterator[Finding]]

_PASSED = Verdict("pass", "all checks passed")
_STRAIGHT_QUOTES = str.maketrans("‘’‚‛ʼ′“”„‟", "''''''\"\"\"\"")  # noqa: RUF001
_CITATION = r"https?://\S|\]\([^\s()]+\)|\[\^?[1-9]\d*(?:[,\u2013-] ?\d+)*\]"


def run_checks(case: Case, trial: Trial) -> list[Finding]:
    findings: list[Finding] = []
    for check in _CHECKS:
        findings += check(case, trial)
    return findings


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
        if any(is_forbidden(forbidden, call) for call in calls):
            yield f"forbidden tool called: {_shown(forbidden)}"
        elif forbidden.arguments and any(
            is_same_tool(forbidden, call) and not isinstance(call.arguments, dict) for call in calls
        ):  # Arguments that cannot be read may well be the forbidden ones.
            yield _no_arguments(forbidden)
    budget = DEFAULT_TOOL_BUDGET if budget is UNSET else budget
    if budget is not None and len(calls) > budget:
        yield f"too many tool calls: {len(calls)} (max_tool_calls is {budget})"


def _required_calls(case: Case, calls: list[ToolCall]) -> Iterator[Finding]:
    # Most agents make the calls in the order written, which one pass shows.
    if (late := first_out_of_order(case.must_call, calls)) is None:
        return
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
    if case.in_order and not missing:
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
    if not (case.must_include or case.must_include_any or case.must_not_include):
        return
    outputs = [comparable(reply.output) for reply in trial.replies]
    for phrase in case.must_include:
        if comparable(phrase) not in outputs[-1]:
            yield f"missing phrase: {phrase}"
    for group in case.must_include_any:
        if not any(comparable(phrase) in outputs[-1] for phrase in group):
            yield f"none of the phrases: {' | '.join(group)}"
    for phrase in case.must_not_include:
        forbidden = comparable(phrase)
        for output in outputs:
            if forbidden in output:
                yield f"forbidden phrase: {phrase}"
                break


def _patterns(case: Case, trial: Trial) -> Iterator[Finding]:
    for pattern in case.must_match:
        yield from _search(pattern, [trial.output], wanted=True)
    for pattern in case.must_not_match:
        yield from _search(pattern, [reply.output for reply in trial.replies], wanted=False)


def _search(pattern: str, texts: list[str], *, wanted: bool) -> Iterator[Finding]:
    try:
        found = any(regex.search(pattern, text, timeout=MAX_PATTERN_SECONDS) for text in texts)
    except TimeoutError:
        yield Problem("harness", f"the pattern took over {MAX_PATTERN_SECONDS} s: {pattern}")
    else:
        if found != wanted:
            yield f"{'no' if wanted else 'forbidden'} match for: {pattern}"


def _json(case: Case, trial: Trial) -> Iterator[Finding]:
    if case.must_be_json is not False:
        yield from whole_json_findings(case.must_be_json, trial.output)
    if case.must_not_be_json and not any(whole_json_findings(True, trial.output)):
        yield "the reply is JSON"
    if case.must_contain_json is not False:
        yield from embedded_json_findings(case.must_contain_json, trial.output)


def _length(case: Case, trial: Trial) -> Iterator[Finding]:
    if not case.min_words and case.max_words is None:
        return
    words = len(trial.output.split())
    if words < case.min_words:
        yield f"too few words: {words} (min_words is {case.min_words})"
    if case.max_words is not None and words > case.max_words:
        yield f"too many words: {words} (max_words is {case.max_words})"


def _citations(case: Case, trial: Trial) -> Iterator[Finding]:
    if not case.must_cite:
        return
    reply = trial.replies[-1]
    if case.must_cite is True:
        if not reply.sources and not re.search(_CITATION, reply.output):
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


def _completeness(case: Case, _: Trial) -> Iterator[Finding]:
    if case.missing_checks:
        lacking = "; ".join(case.missing_checks)
        yield Problem(
            "harness", f'the case lacks a check; write it, then remove "missing_checks": {lacking}'
        )


def _equality(case: Case, trial: Trial) -> Iterator[Finding]:
    expected, edits = case.must_equal, case.max_edits
    if expected is not None and not within_edits(expected, trial.output, edits):
        how = f"at most {edits} edits from" if edits else "exactly"
        yield f"expected {how} {to_json(expected)}, got {to_json(trial.output)}"


# Equality comes last because its finding quotes the whole reply, and long reasons are cut.
_CHECKS: tuple[Check, ...] = (
    _tools,
    _phrases,
    _patterns,
    _json,
    _length,
    _citations,
    _budgets,
    _completeness,
    _equality,
)
