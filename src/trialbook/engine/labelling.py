"""Giving a label and taking it back, in the store and in the labels file together."""

from sqlite3 import Connection
from typing import NamedTuple

import msgspec

from trialbook.analysis.review import item_key, key_parts, sample_of
from trialbook.grading.judge_prompt import Item, item_for
from trialbook.records.base import now
from trialbook.records.case import Case
from trialbook.records.errors import UsageError
from trialbook.records.fold import all_of, climb
from trialbook.records.label import Example, Human, Label
from trialbook.records.redaction import RedactionSettings
from trialbook.records.run import Slot
from trialbook.records.trial import Trial
from trialbook.records.verdict import Outcome
from trialbook.store import judged, runs
from trialbook.store.labels import labels_of, set_label
from trialbook.store.trials import load_trial, load_verdicts
from trialbook.suite.label_writing import replace_lines
from trialbook.suite.labels import labels_file
from trialbook.suite.project import Project
lazy from trialbook.redaction.personal import Redactor


class ReviewItem(msgspec.Struct, frozen=True, kw_only=True):
    """What the judge was shown. Its verdict is withheld until a person has given theirs."""

    key: str
    run_id: str
    case_id: str
    repeat: int
    input: str
    output: str
    criterion: str
    expected: str | None
    human: Human | None
    note: str | None
    judge: Outcome | None


class Answer(NamedTuple):
    """One criterion of one stored trial."""

    stored: runs.StoredRun
    slot: Slot
    case: Case
    trial: Trial
    item: Item

    def key_at(self, slot: Slot) -> str:
        return item_key(self.stored.run.id, slot.position, slot.repeat, self.item.criterion)


def find_answer(db: Connection, key: str) -> Answer:
    run_id, position, repeat = key_parts(key)
    for stored in runs.newest_runs(db, id_prefix=run_id):
        for slot in judged.judged_slots(db, stored, position):
            if slot.repeat != repeat:
                continue
            case = judged.case_at(db, stored, position)
            for criterion in case.rubric:
                if key == item_key(stored.run.id, position, repeat, criterion):
                    trial = load_trial(db, stored, slot)
                    return Answer(stored, slot, case, trial, item_for(case, trial, criterion))
    raise UsageError(f"{key} is no judged answer; if its run was graded again, reopen the review")


def as_shown(db: Connection, answer: Answer) -> ReviewItem:
    stored, slot, item = answer.stored, answer.slot, answer.item
    labels = labels_of(db, stored, slot)
    label = next((each for each in labels if each.criterion == item.criterion), None)
    return ReviewItem(
        key=answer.key_at(slot),
        run_id=stored.run.id,
        case_id=answer.case.id,
        repeat=slot.repeat + 1,
        input=item.task,
        output=item.output,
        criterion=item.criterion,
        expected=item.reference,
        human=label.human if label else None,
        note=label.note if label else None,
        judge=label.judge if label else None,
    )


def relabel(
    db: Connection, project: Project, answer: Answer, human: Human | None, note: str | None
) -> None:
    """Within the caller's transaction, which also keeps other reviewers from the file.

    Repeats that gave the very same answer share the label, and one line of the file.
    """
    stored, criterion = answer.stored, answer.item.criterion
    alike = [
        slot
        for slot in judged.judged_slots(db, stored, answer.slot.position)
        if item_for(answer.case, load_trial(db, stored, slot), criterion) == answer.item
    ]
    line_id, line = answer.key_at(alike[0]), None
    if human is None:
        for slot in alike:
            set_label(db, stored, slot, criterion, None)
    else:
        weights = sample_of(stored.run.id, judged.judged_slots(db, stored)).weights()
        for slot in alike:
            verdict = all_of([climb(criterion, load_verdicts(db, stored, slot))])
            label = Label(criterion, human, now(), verdict, note, weights.get(slot))
            set_label(db, stored, slot, criterion, label)
        weight = sum(weights.get(slot, 0.0) for slot in alike) or 1.0
        line = _example(answer, line_id, human, note, weight, project.settings.redaction)
    replace_lines(labels_file(project.root), line_id, line)


def _example(
    answer: Answer,
    id_: str,
    human: Human,
    note: str | None,
    weight: float,
    rules: RedactionSettings,
) -> Example:
    item, redactor = answer.item, Redactor(rules)
    redactor.learn(msgspec.to_builtins([answer.case.input, answer.trial.replies]))
    asked = {"criterion": item.criterion, "expected": item.reference}
    texts = redactor.redact({"input": item.task, "output": item.output, "note": note, **asked})
    # A rubric that names a private value would not fit the answer with its stand-in, so such a
    # label keeps the rubric that was redacted along with it.
    follows_case = all(texts[name] == text for name, text in asked.items())
    case_id = answer.case.id if follows_case else None
    return Example(id=id_, case_id=case_id, human=human, weight=round(weight, 6), **texts)
