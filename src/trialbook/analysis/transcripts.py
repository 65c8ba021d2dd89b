"""One case of one run in full: what was asked, what came back, and every verdict."""

from sqlite3 import Connection

import msgspec
from msgspec.structs import replace

from trialbook.records.case import Case
from trialbook.records.errors import UsageError, unknown
from trialbook.records.label import HUMAN
from trialbook.records.run import Slot
from trialbook.records.trial import Trial
from trialbook.records.verdict import Outcome, Verdict
from trialbook.store import runs
from trialbook.store.labels import labels_of
from trialbook.store.trials import load_trial, load_verdicts, trial_rows


class Transcript(msgspec.Struct, frozen=True):
    repeat: int
    outcome: Outcome
    trial: Trial | None
    verdicts: list[Verdict]
    retry: bool = False


class CaseTranscripts(msgspec.Struct, frozen=True):
    run_id: str
    case: Case
    transcripts: list[Transcript]


def transcripts_of(
    db: Connection, stored: runs.StoredRun, case_id: str, *, whole_diffs: bool = False
) -> CaseTranscripts:
    """A whole diff may hold a secret: it is for rebuilding a workspace, not for showing."""
    if (found := runs.planned_case(db, stored, case_id)) is None:
        problem = unknown("case", case_id, runs.case_ids(db, stored))
        raise UsageError(f"run {stored.run.id}: {problem}")
    position, planned = found
    transcripts = []
    first_tries = {row.repeat for row in trial_rows(db, stored, position)}
    for row in trial_rows(db, stored, position, retries=True, reviewed=True):
        slot = Slot(position, row.repeat, row.attempt)
        outcome = Outcome(row.status, row.graded_by, row.reason, row.blame)
        trial = load_trial(db, stored, slot) if row.attempt else None
        if trial and (work := trial.work) and not whole_diffs:
            trial = replace(trial, work=replace(work, diff=work.shown_diff, masked_diff=None))
        labels = [
            Verdict(label.human, label.note or "no note", HUMAN, criterion=label.criterion)
            for label in labels_of(db, stored, slot)
        ]
        verdicts = load_verdicts(db, stored, slot) + labels
        retry = row.repeat not in first_tries
        transcripts.append(Transcript(row.repeat + 1, outcome, trial, verdicts, retry))
    return CaseTranscripts(stored.run.id, planned.case, transcripts)
