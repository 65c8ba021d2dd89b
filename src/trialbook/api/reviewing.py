"""`review`: the sample, its answers, and giving and taking back labels."""

from trialbook.analysis.review import Review, require_judged, review_of, this_weeks_review
from trialbook.api.arguments import Database
from trialbook.api.reading import reading
from trialbook.engine.labelling import ReviewItem, as_shown, find_answer, relabel
from trialbook.records.errors import UsageError
from trialbook.records.label import Human
from trialbook.records.limits import MAX_REASON_CHARS
from trialbook.store.database import open_database, transaction
from trialbook.store.references import find_run
from trialbook.suite.project import find_project
from trialbook.system.variables import provider_secrets


def review(run: str | None = None, *, db: Database = None) -> Review:
    """A run's sample: every judge fail and ten random judge passes, with their labels so far.

    By default the run is the one whose review was begun this week, or else the newest judged one.
    """
    with reading(db) as (connection, root):
        if run is None:
            return this_weeks_review(connection)
        return review_of(connection, require_judged(connection, find_run(connection, run, root)))


def review_item(key: str, *, db: Database = None) -> ReviewItem:
    """The answer behind a key of `review().items`."""
    with reading(db) as (connection, _):
        return as_shown(connection, find_answer(connection, key))


def label(key: str, human: Human, note: str | None = None, *, db: Database = None) -> ReviewItem:
    """Stores a person's verdict, and writes it to evals/labels.jsonl, redacted."""
    if human not in ("pass", "fail"):
        raise UsageError(f'a label is "pass" or "fail", not "{human}"')
    note = (note or "").strip()
    if len(note) > MAX_REASON_CHARS:
        raise UsageError(f"a note is limited to {MAX_REASON_CHARS} characters")
    return _relabel(key, human, provider_secrets().tidy(note) or None, db)


def unlabel(key: str, *, db: Database = None) -> ReviewItem:
    """Takes a label back, from the store and from the file."""
    return _relabel(key, None, None, db)


def _relabel(key: str, human: Human | None, note: str | None, db: Database) -> ReviewItem:
    project = find_project(db)
    with open_database(project.database) as connection, transaction(connection):
        answer = find_answer(connection, key)
        relabel(connection, project, answer, human, note)
        return as_shown(connection, answer)
