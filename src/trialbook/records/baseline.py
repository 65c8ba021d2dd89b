"""What the gate compares against, and what a gate or a baseline run set out to do."""

from typing import Annotated

from msgspec import Meta

from trialbook.records.base import Record, Table
from trialbook.records.gate import GateSettings
from trialbook.records.origin import Origin

FORMAT = 1
DEFAULT_TRIALS = 5
# With fewer the gate misses most regressions, and with more its false alarms were not measured.
FEWEST_TRIALS = 3
MOST_TRIALS = 20

Amount = Annotated[float, Meta(ge=0, le=1e15)]


class BaselineCase(Table, frozen=True, kw_only=True):
    """`tool_calls` and `cost` are a trial's median, and `most_` its maximum where that is higher.

    `input`, `grading` and `judge` are hashes.
    """

    passes: Annotated[int, Meta(ge=0)]
    trials: int
    tool_calls: Amount | None = None
    most_tool_calls: Amount | None = None
    cost: Amount | None = None
    most_cost: Amount | None = None
    tags: tuple[str, ...] = ()
    input: str
    grading: str
    judge: str | None = None


class Baseline(Table, frozen=True, kw_only=True):
    """`recorded_at` and `agent` are of the last recording of all cases. `judge` names models."""

    format: int
    recorded_at: str
    agent: Origin
    judge: dict[str, str] = {}
    cases: dict[str, BaselineCase]


class GatePolicy(Record, frozen=True, tag=True):
    """`baseline` holds only the cases of the run. `live` is the id of the live baseline's run."""

    baseline: Baseline
    settings: GateSettings
    allow_inconclusive: bool = False
    live: str | None = None
    notes: tuple[str, ...] = ()


class BaselinePolicy(Record, frozen=True, tag=True):
    """`reasons` says why each case is recorded. Those `tried` get one trial, and are recorded
    only if it passes. `file` is relative to the project, and had `file_hash` at the start.
    `earlier` is its content then, less the cases `removed` and with today's tags."""

    file: str
    file_hash: str | None
    earlier: Baseline | None
    repeats: int
    reasons: dict[str, str]
    tried: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


Policy = GatePolicy | BaselinePolicy
