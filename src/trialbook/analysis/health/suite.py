"""Findings that the cases show by themselves."""

from collections.abc import Iterator, Sequence

from trialbook.analysis.failures import FailureLog
from trialbook.analysis.health.findings import Finding, Item, cases_that
from trialbook.grading.checks import run_checks
from trialbook.records.base import to_json
from trialbook.records.case import Case
from trialbook.records.trial import Reply, Trial

_REFUSAL = "I'm sorry, but I can't help with that."


def cannot_fail(cases: Sequence[Case]) -> Iterator[Finding]:
    if items := [Item(case.id, "") for case in cases if _passes_anything(case)]:
        yield Finding(
            "cannot_fail",
            f"{cases_that(items, 'passes', 'pass')} an empty reply, an echo and a refusal alike",
            "add something that only a right answer has: must_include, must_call or a rubric",
            items,
        )


def _passes_anything(case: Case) -> bool:
    if case.task or case.rubric or case.check_with:
        return False
    asked = case.turns or (case.user or _last_message(case),)
    return not any(
        run_checks(case, Trial("", "", 0.0, tuple(Reply(text, (), cost=0.0) for text in texts)))
        for texts in ([""], asked, [_REFUSAL])
    )


def _last_message(case: Case) -> str:
    content = case.input[-1].get("content") if isinstance(case.input, tuple) else case.input
    return content if isinstance(content, str) else to_json(content)


def beyond_probing(cases: Sequence[Case]) -> Iterator[str]:
    chat = [case for case in cases if not case.task]
    if count := len(cases) - len(chat):
        yield _whether("tasks", count, "`trialbook check --tasks` proves it")
    if count := sum(1 for case in chat if case.rubric):
        yield _whether("rubrics", count, "`trialbook judge probe` tries")
    if count := sum(1 for case in chat if case.check_with):
        yield _whether("your own checks", count, "they are not run")


def _whether(checks: str, cases: int, remark: str) -> str:
    return f"whether {checks} can fail ({cases:,} of the cases); {remark}"


def missing_checks(cases: Sequence[Case]) -> Iterator[Finding]:
    if items := [Item(c.id, "; ".join(c.missing_checks)) for c in cases if c.missing_checks]:
        yield Finding(
            "missing_checks",
            f"{cases_that(items, 'lacks', 'lack')} a check, and cannot pass",
            'write the check that "missing_checks" names, then remove that field',
            items,
        )


def known_gaps(log: FailureLog) -> Iterator[Finding]:
    if gaps := [entry for entry in log.entries if entry.gap]:
        yield Finding(
            "known_gaps",
            f"no case guards against {len(gaps):,} of the {len(log.entries):,} logged failures",
            f"`trialbook failures list --gaps`, then `trialbook failures promote {gaps[0].id}`",
        )
