"""A case: what the agent is given, and how its answer is graded."""

from typing import Any

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from trialbook.records.base import Record, digest

Message = dict[str, Any]
DEFAULT_TOOL_BUDGET = 12


class ExpectedCall(Record, frozen=True):
    name: str
    arguments: dict[str, Any] | None = None


class Case(Record, frozen=True):
    id: str
    tags: tuple[str, ...] = ()
    metadata: Any = None

    input: str | tuple[Message, ...] | None = None
    turns: tuple[str, ...] = ()

    must_call: tuple[ExpectedCall, ...] = ()
    in_order: bool = False
    must_not_call: tuple[ExpectedCall, ...] = ()
    max_tool_calls: int | UnsetType | None = UNSET
    must_include: tuple[str, ...] = ()
    must_not_include: tuple[str, ...] = ()
    must_equal: str | None = None
    must_match: tuple[str, ...] = ()
    must_be_json: bool | dict[str, Any] = False
    must_cite: bool | tuple[str, ...] = False
    max_seconds: float | None = None
    max_cost: float | None = None
    check_with: tuple[str, ...] = ()
    rubric: tuple[str, ...] = ()
    expected: str | None = None

    @property
    def states_a_check(self) -> bool:
        return bool(
            self.must_call
            or self.must_not_call
            or isinstance(self.max_tool_calls, int)
            or self.must_include
            or self.must_not_include
            or self.must_equal is not None
            or self.must_match
            or self.must_be_json is not False
            or self.must_cite
            or self.max_seconds is not None
            or self.max_cost is not None
            or self.check_with
            or self.rubric
        )


class PlannedCase(Record, frozen=True):
    """A change of `input_hash` needs new trials; a change of `grading_hash` only a regrade."""

    case: Case
    input_hash: str
    grading_hash: str


def plan_case(case: Case, check_sources: list[str]) -> PlannedCase:
    """`check_sources` holds the hash of each file that `check_with` names."""
    grading = replace(case, id="", tags=(), metadata=None, input=None, turns=())
    return PlannedCase(case, digest([case.input, case.turns]), digest([grading, check_sources]))
