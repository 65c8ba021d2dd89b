"""How a judge compares with people. Counts are of labels; rates carry the labels' weights."""

from typing import Literal

import msgspec

from trialbook.records.label import Human
from trialbook.records.run import JudgeIdentity
from trialbook.records.verdict import Status

Bar = Literal["met", "not yet shown", "missed"]


class Agreement(msgspec.Struct, frozen=True, kw_only=True):
    """`bar` says whether the interval proves 90%; `doubts` says why a judge is not trusted."""

    labels: int
    agreed: int
    agreement: float
    interval: tuple[float, float]
    kappa: float | None
    always_pass: float
    false_pass: int
    false_pass_rate: float | None
    false_pass_interval: tuple[float, float] | None
    false_fail: int
    false_fail_rate: float | None
    false_fail_interval: tuple[float, float] | None
    errors: int
    weighted: bool
    bar: Bar
    trusted: bool
    doubts: list[str]


class Calibrated(Agreement, frozen=True, kw_only=True):
    """The ladder's figures: all that a report needs to say how far its judge can be trusted."""

    calibrated_at: str
    judge: JudgeIdentity


class Disagreement(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    case_id: str | None
    input: str
    output: str
    human: Human
    note: str | None
    judge: Status
    graded_by: str | None
    reason: str | None


class CriterionDisagreements(msgspec.Struct, frozen=True):
    criterion: str
    labels: int
    disagreements: list[Disagreement]


class PairFigures(msgspec.Struct, frozen=True, kw_only=True):
    """Pairs judged in both orders. `right` is with `output_a` first, and needs people's labels."""

    pairs: int
    right: int | None
    right_swapped: int | None
    consistent: int
    errors: int


class Calibration(Calibrated, frozen=True, kw_only=True):
    """`criteria` holds those with a disagreement, the most first.

    `undecided` says why the figures are no measure of the judge; they are then not stored.
    """

    undecided: str | None = None
    rungs: dict[str, Agreement]
    criteria: list[CriterionDisagreements]
    pairs: PairFigures | None
    cost: float | None
    notes: list[str]

    @property
    def exit_code(self) -> int:
        return 0 if self.trusted else 3 if self.undecided else 1
