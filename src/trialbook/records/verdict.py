"""Judgement: one grader's opinion of one trial. Verdicts are appended and never edited."""

from typing import Literal

from trialbook.records.base import Record
from trialbook.records.task import CommandRun
from trialbook.records.trial import Blame, Usage

DETERMINISTIC = "deterministic"

Rung = Literal["cheap", "strict"]
Decision = Literal["pass", "fail", "error"]
Status = Literal["pass", "fail", "error", "pending"]


class Verdict(Record, frozen=True):
    """The checks' verdict has no `rung` and no `criterion`; a judge's has both.

    `batch` says that `cost` is at batch prices.
    """

    decision: Decision
    reason: str
    graded_by: str = DETERMINISTIC
    blame: Blame | None = None
    rung: Rung | None = None
    criterion: str | None = None
    confidence: Literal["high", "low"] | None = None
    raw: str | None = None
    usage: Usage | None = None
    cost: float | None = 0.0
    cache_key: str | None = None
    cached: bool = False
    batch: bool = False
    commands: tuple[CommandRun, ...] = ()


class Outcome(Record, frozen=True):
    """Where a trial stands once all its verdicts are folded together."""

    status: Status
    graded_by: str | None = None
    reason: str | None = None
    blame: Blame | None = None


class Question(Record, frozen=True):
    """A verdict that one rung of the ladder has yet to give."""

    criterion: str
    rung: Rung
