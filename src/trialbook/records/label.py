"""What people say of answers: labels on stored trials, and labelled examples in a file."""

from typing import Literal

from trialbook.records.base import Record
from trialbook.records.verdict import Outcome

HUMAN = "human"

Human = Literal["pass", "fail"]
Side = Literal["a", "b"]


class Label(Record, frozen=True):
    """One criterion of one trial. `judge` is what the judge had said when the label was given."""

    criterion: str
    human: Human
    labelled_at: str
    judge: Outcome
    note: str | None = None
    weight: float | None = None


class Example(Record, frozen=True, kw_only=True):
    """A line of the labels file. `weight` is the number of trials that it stands for."""

    id: str
    case_id: str | None = None
    input: str = ""
    output: str
    criterion: str | None = None
    expected: str | None = None
    human: Human
    weight: float = 1.0
    note: str | None = None


class Pair(Record, frozen=True, kw_only=True):
    """Two answers to one input. `human` names the better one, where a person has said."""

    id: str
    input: str
    output_a: str
    output_b: str
    criterion: str | None = None
    expected: str | None = None
    human: Side | None = None
