"""What the judge is asked about each labelled answer, now that its case's rubric may have moved."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from trialbook.grading.judge_prompt import Item
from trialbook.records.case import Case
from trialbook.records.errors import UsageError, some_of
from trialbook.records.label import Example

_REWORDED = 0.6  # difflib's usual mark of a close match.


class Asked(NamedTuple):
    """The judge passes the example if it passes every item."""

    example: Example
    items: list[Item]

    @property
    def criterion(self) -> str:
        return "; and ".join(item.criterion for item in self.items)


class _Labelled:
    """The criteria that have labels: on each answer, and on any answer of each case."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self.on_answer: dict[object, set[str]] = defaultdict(set)
        self.on_case: dict[str | None, set[str]] = defaultdict(set)
        for each in examples:
            if each.criterion:
                self.on_answer[_answer_of(each)].add(each.criterion)
                self.on_case[each.case_id].add(each.criterion)


def by_todays_rubrics(
    examples: Sequence[Example], cases: Mapping[str, Case]
) -> tuple[list[Asked], list[str]]:
    """The questions, and notes on the labels to which their case's rubric made a difference."""
    examples = [_spelt_as_in(cases.get(each.case_id or ""), each) for each in examples]
    labelled = _Labelled(examples)
    asked, problems = [], []
    noted: dict[str, list[str]] = defaultdict(list)
    for each in examples:
        case_id = each.case_id or ""
        task, reference, criteria = each.input, each.expected, [each.criterion or ""]
        if (case := cases.get(case_id)) and case.rubric:
            criteria = _successors(each, case.rubric, labelled)
            task = task or (case.input if isinstance(case.input, str) else "")
            reference = each.expected if case.expected is None else case.expected
        elif case_id:
            noted["judged by their own criterion, as the case has no rubric today"].append(case_id)
        if not criteria:
            noted["left out, as their criterion has left the rubric"].append(case_id)
        elif not task or not criteria[0]:
            missing = "input" if criteria[0] else "criterion"
            problems.append(
                f'label "{each.id}" has no "{missing}", and no case "{case_id}" gives one'
            )
        else:
            if each.criterion and criteria != [each.criterion]:
                noted["judged by today's rubric, which has changed"].append(case_id)
            items = [Item(task, each.output, criterion, reference) for criterion in criteria]
            asked.append(Asked(each, items))
    notes = [f"labels of {some_of(dict.fromkeys(ids))}: {note}" for note, ids in noted.items()]
    if problems:
        raise UsageError(*problems)
    if examples and not asked:
        raise UsageError(*notes)
    return asked, notes


def _spelt_as_in(case: Case | None, example: Example) -> Example:
    """YAML's `>` ends a criterion with a line break, which a label does not keep."""
    for criterion in case.rubric if case else ():
        if criterion.strip() == example.criterion:
            return replace(example, criterion=criterion)
    return example


def _answer_of(example: Example) -> object:
    return example.case_id, example.input, example.output


def _successors(example: Example, rubric: Sequence[str], labelled: _Labelled) -> list[str]:
    """Today's criteria that stand for a label's."""
    criterion = example.criterion
    if criterion is None:
        return list(rubric)
    if criterion in rubric:
        return [criterion]
    on_answer = labelled.on_answer[_answer_of(example)]
    gone = sorted(on_answer.difference(rubric))
    # Each criterion with no label on this answer goes to the closest of those that are gone.
    heirs = [
        each
        for each in rubric
        if each not in on_answer and max(gone, key=lambda old: _likeness(old, each)) == criterion
    ]
    reworded = [each for each in heirs if _likeness(criterion, each) >= _REWORDED]
    new = [each for each in heirs if each not in labelled.on_case[example.case_id]]
    return [each for each in new if each in reworded] or reworded or new or heirs


@lru_cache(maxsize=4096)
def _likeness(old: str, new: str) -> float:
    return SequenceMatcher(None, old.lower().split(), new.lower().split()).ratio()
