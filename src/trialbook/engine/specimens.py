"""The answers that the probes work on, drawn from stored trials or taken from labels."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from sqlite3 import Connection
from typing import NamedTuple

from trialbook.engine.rubric_matching import Asked
from trialbook.grading.judge_prompt import Item, item_for
from trialbook.grading.treatments import family_of
from trialbook.records.base import digest
from trialbook.records.fold import all_of, climb
from trialbook.records.label import Pair
from trialbook.records.run import Slot
from trialbook.records.verdict import Status
from trialbook.store.judged import case_at, judged_slots
from trialbook.store.runs import StoredRun, planned_case
from trialbook.store.trials import load_trial, load_verdicts, slots

# How many trials of a run are read in search of different answers, for each that is wanted.
_PATIENCE = 20


class Specimen(NamedTuple):
    name: str
    item: Item
    status: Status
    family: str | None = None


def labelled_specimens(questions: Iterable[Asked], status: Status) -> list[Specimen]:
    """A fail on several criteria at once does not say which of them it failed."""
    return [
        Specimen(example.id, item, status)
        for example, items in questions
        for item in items
        if example.human == status and (status == "pass" or len(items) == 1)
    ]


def stored_specimens(
    db: Connection,
    runs: Sequence[StoredRun],
    most: int,
    status: Status | None = None,
    family_fits: Callable[[str | None], bool] = lambda _: True,
) -> list[Specimen]:
    """Different answers, from the first run and as many more as it takes.

    A criterion that the first run's rubric no longer holds has been dealt with, and is left out.
    """
    found: dict[Item, Specimen] = {}
    for stored in runs:
        for specimen in _specimens(db, stored, status, most * _PATIENCE):
            _, newest = planned_case(db, runs[0], specimen.name) or (None, None)
            is_current = newest is None or specimen.item.criterion in newest.case.rubric
            if is_current and status in (None, specimen.status) and family_fits(specimen.family):
                found.setdefault(specimen.item, specimen)
                if len(found) == most:
                    return list(found.values())
    return list(found.values())


def stored_pairs(db: Connection, runs: Sequence[StoredRun], most: int) -> list[Pair]:
    """The first run's answers, each beside a different answer of another run to the same task."""
    newest, *others = runs
    filled = [
        {(slot.position, slot.repeat): slot for slot in slots(db, other) if slot.attempt}
        for other in others
    ]
    found: dict[tuple[Item, str], Pair] = {}
    for slot in islice(_shuffled(db, newest, None), most * _PATIENCE):
        case = case_at(db, newest, slot.position)
        criterion = "\n".join(case.rubric)
        item = item_for(case, load_trial(db, newest, slot), criterion)
        for other, places in zip(others, filled, strict=True):
            if not (held := planned_case(db, other, case.id)):
                continue
            position, planned = held
            if not (place := places.get((position, slot.repeat))):
                continue
            trial = load_trial(db, other, place)
            rival = item_for(planned.case, trial, criterion)
            if not trial.error and rival.task == item.task and rival.output != item.output:
                found[item, rival.output] = Pair(
                    id=case.id,
                    input=item.task,
                    output_a=item.output,
                    output_b=rival.output,
                    criterion=criterion,
                    expected=item.reference,
                )
                break
        if len(found) == most:
            break
    return list(found.values())


def _specimens(
    db: Connection, stored: StoredRun, status: Status | None, most_trials: int
) -> Iterator[Specimen]:
    for slot in islice(_shuffled(db, stored, status), most_trials):
        case, trial = case_at(db, stored, slot.position), load_trial(db, stored, slot)
        model, verdicts = trial.model or stored.agent_model, load_verdicts(db, stored, slot)
        for criterion in case.rubric:
            standing = all_of([climb(criterion, verdicts)]).status
            item = item_for(case, trial, criterion)
            yield Specimen(case.id, item, standing, family_of(model) if model else None)


def _shuffled(db: Connection, stored: StoredRun, status: Status | None) -> list[Slot]:
    """Cases in a random order, every one of them once before any comes again."""
    chosen = [slot for slot, its in judged_slots(db, stored).items() if status in (None, its)]
    return sorted(chosen, key=lambda slot: (slot.repeat, digest((stored.run.id, slot.position))))
