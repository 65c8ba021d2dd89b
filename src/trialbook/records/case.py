"""A case: what the agent is given, and how its answer is graded."""

from typing import Any

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from trialbook.records.base import Record, digest
from trialbook.records.task import Task

Message = dict[str, Any]
DEFAULT_TOOL_BUDGET = 12
DEFAULT_MAX_TURNS = 10


class ExpectedCall(Record, frozen=True):
    name: str
    arguments: dict[str, Any] | None = None


class Case(Record, frozen=True):
    id: str
    tags: tuple[str, ...] = ()
    metadata: Any = None

    input: str | tuple[Message, ...] | None = None
    turns: tuple[str, ...] = ()
    user: str | None = None
    max_turns: int = DEFAULT_MAX_TURNS
    task: Task | None = None

    must_call: tuple[ExpectedCall, ...] = ()
    in_order: bool = False
    must_not_call: tuple[ExpectedCall, ...] = ()
    max_tool_calls: int | UnsetType | None = UNSET
    must_include: tuple[str, ...] = ()
    must_include_any: tuple[tuple[str, ...], ...] = ()
    must_not_include: tuple[str, ...] = ()
    must_equal: str | None = None
    max_edits: int = 0
    must_match: tuple[str, ...] = ()
    must_not_match: tuple[str, ...] = ()
    must_be_json: bool | dict[str, Any] = False
    must_not_be_json: bool = False
    must_contain_json: bool | dict[str, Any] = False
    min_words: int = 0
    max_words: int | None = None
    must_cite: bool | tuple[str, ...] = False
    max_seconds: float | None = None
    max_cost: float | None = None
    check_with: tuple[str, ...] = ()
    rubric: tuple[str, ...] = ()
    expected: str | None = None
    # Checks that the case should have and lacks. While one is named, no trial of it passes.
    missing_checks: tuple[str, ...] = ()

    @property
    def states_a_check(self) -> bool:
        return bool(
            self.must_call
            or self.must_not_call
            or isinstance(self.max_tool_calls, int)
            or self.must_include
            or self.must_include_any
            or self.must_not_include
            or self.must_equal is not None
            or self.must_match
            or self.must_not_match
            or self.must_be_json is not False
            or self.must_not_be_json
            or self.must_contain_json is not False
            or self.min_words
            or self.max_words is not None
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


_NOTHING_GIVEN = {"input": None, "turns": (), "user": None, "max_turns": DEFAULT_MAX_TURNS}


def plan_case(case: Case, check_sources: list[str]) -> PlannedCase:
    """`check_sources` holds the hash of each file that `check_with` names."""
    given = Case("", input=case.input, turns=case.turns, user=case.user, max_turns=case.max_turns)
    metadata = case.metadata if case.check_with else None  # Only a user's own check reads it.
    grading = replace(case, id="", tags=(), metadata=metadata, task=None, **_NOTHING_GIVEN)
    start, exam = (case.task.start, case.task.exam) if case.task else (None, None)
    return PlannedCase(case, digest([given, start]), digest([grading, exam, check_sources]))
