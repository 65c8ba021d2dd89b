"""A whole run as lines of JSON, for another database to take in. They come in this order."""

from typing import Annotated, Literal

from msgspec import Meta

from trialbook.records.base import Record
from trialbook.records.baseline import GatePolicy
from trialbook.records.case import PlannedCase
from trialbook.records.label import Label
from trialbook.records.run import Grading, Run
from trialbook.records.trial import Trial
from trialbook.records.verdict import Outcome, Verdict

TAG = "trialbook-run"

Index = Annotated[int, Meta(ge=0, le=2**31)]
# A trial's position, repeat and attempt.
Place = tuple[Index, Index, Index]


class RunLine(Record, frozen=True, tag=TAG):
    format: Literal[1]
    run: Run
    snapshots: dict[str, str]
    policy: GatePolicy | None = None


class GradingLine(Record, frozen=True, tag="grading"):
    """Later lines name a grading by its index among these."""

    grading: Grading
    cases: Annotated[list[PlannedCase], Meta(min_length=1)]


class TrialLine(Record, frozen=True, tag="trial"):
    slot: Place
    trial: Trial


class VerdictLine(Record, frozen=True, tag="verdict"):
    grading: Index
    slot: Place
    verdict: Verdict


class OutcomeLine(Record, frozen=True, tag="outcome"):
    grading: Index
    slot: Place
    outcome: Outcome
    retry: bool = False


class LabelLine(Record, frozen=True, tag="label"):
    slot: Place
    label: Label


class EndLine(Record, frozen=True, tag="end"):
    """Counts the lines before it, so that a file cannot lose its failures unnoticed."""

    lines: int


Line = RunLine | GradingLine | TrialLine | VerdictLine | OutcomeLine | LabelLine | EndLine
