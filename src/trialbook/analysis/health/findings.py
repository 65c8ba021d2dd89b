"""What `health` reports."""

from typing import Literal

import msgspec

from trialbook.analysis.reliability import Reliability

# The most serious first: those that let a wrong agent look right.
Kind = Literal[
    "cannot_fail",
    "missing_checks",
    "loosened",
    "vanished",
    "stuck",
    "never_passes",
    "flaky",
    "too_few_cases",
    "growing_tool_calls",
    "growing_cost",
    "judge_uncalibrated",
    "review_overdue",
    "audit_overdue",
    "known_gaps",
]


class Item(msgspec.Struct, frozen=True):
    """A case that a finding is about, and what was seen of it."""

    case_id: str
    detail: str


class Finding(msgspec.Struct, frozen=True):
    """`agent` is None if the finding is about the suite or the judge."""

    kind: Kind
    text: str
    fix: str
    cases: list[Item] = []
    agent: str | None = None


class AgentHealth(msgspec.Struct, frozen=True, kw_only=True):
    """`reliability` is over all of `runs`; the other figures are of the run `latest_run_id`."""

    agent: str
    runs: int
    latest_run_id: str
    smallest_detectable_drop: float
    flaky_share: float | None
    flip_rate: float | None
    reliability: Reliability


class Health(msgspec.Struct, frozen=True, kw_only=True):
    """`not_examined` says what could not be looked at, so that silence is not taken for health."""

    cases: int
    runs: int
    findings: list[Finding]
    agents: list[AgentHealth]
    not_examined: list[str]


def cases_that(items: list[Item], one: str, many: str) -> str:
    """Such as `1 case is` and `2 cases are`."""
    return f"1 case {one}" if len(items) == 1 else f"{len(items):,} cases {many}"
