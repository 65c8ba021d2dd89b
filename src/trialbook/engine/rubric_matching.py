"""What the judge is asked about each labelled answer, now that its case's rubric may have moved."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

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


def by_todays_rubrics(
    examples: Sequence[Example], cases: Mapping[str, Case]
) -> tuple[list[Asked], list[str]]:
    """The questions, and notes on the labels to which their case's rubric made a difference."""
    of_answer: dict[object, set[str]] = defaultdict(set)
    of_case: dict[object, set[str]] = defaultdict(set)
    for each in examples:
        if each.criterion:
            of_answer[each.case_id, each.input, each.output].add(each.criterion)
            of_case[each.case_id].add(each.criterion)
    asked, problems = [], []
    noted: dict[str, dict[str, None]] = defaultdict(dict)
    for each in examples:
        case_id = each.case_id or ""
        task, reference, criteria = each.input, each.expected, [each.criterion or ""]
        if (case := cases.get(case_id)) and case.rubric:
            labelled = of_answer[each.case_id, each.input, each.output]
            criteria = _successors(each.criterion, case.rubric, labelled, of_case[case_id])
            task = task or (case.input if isinstance(case.input, str) else "")
            reference = each.expected if case.expected is None else case.expected
        elif case_id:
            noted["judged by their own criterion, as the case has no rubric today"][case_id] = None
        if not criteria:
            noted["left out, as their criterion has left the rubric"][case_id] = None
        elif not task or not criteria[0]:
            missing = "input" if criteria[0] else "criterion"
            problems.append(f'label "{each.id}" has no "{missing}", nor has a case "{case_id}" one')
        else:
            if each.criterion and criteria != [each.criterion]:
                noted["judged by today's rubric, which has changed"][case_id] = None
            asked.append(Asked(each, [Item(task, each.output, c, reference) for c in criteria]))
    notes = [f"labels of {some_of(ids)}: {note}" for note, ids in noted.items()]
    if problems or (examples and not asked):
        raise UsageError(*problems or notes)
    return asked, notes


def _successors(
    criterion: str | None, rubric: Sequence[str], of_answer: set[str], of_case: set[str]
) -> list[str]:
    """Today's criteria that stand for a label's. The sets hold the criteria that have labels."""
    if criterion is None:
        return list(rubric)
    if criterion in rubric:
        return [criterion]
    gone = sorted(of_answer.difference(rubric))
    heirs = [
        each
        for each in rubric
        if each not in of_answer and max(gone, key=lambda old: _likeness(old, each)) == criterion
    ]
    reworded = [each for each in heirs if _likeness(criterion, each) >= _REWORDED]
    new = [each for each in heirs if each not in of_case]
    return [each for each in new if each in reworded] or reworded or new or heirs


@lru_cache(maxsize=4096)
def _likeness(old: str, new: str) -> float:
    return SequenceMatcher(None, old.lower().split(), new.lower().split()).ratio()
