"""A whole run out of one database and into another, a line at a time."""

from collections.abc import Iterable, Iterator
from sqlite3 import Connection

from msgspec.json import decode
from msgspec.structs import replace

from trialbook.records import archive
from trialbook.records.base import digest
from trialbook.records.baseline import GatePolicy
from trialbook.records.run import Run, Slot
from trialbook.records.trial import Trial
from trialbook.records.verdict import Outcome, Verdict
from trialbook.store import labels, runs
from trialbook.store.journal import Journal
from trialbook.store.policies import add_policy, policy_of
from trialbook.store.runs import StoredRun

_LINES_PER_WRITE = 500
_PENDING = Outcome("pending")


def lines_of(db: Connection, stored: StoredRun) -> Iterator[archive.Line]:
    """All but the last line."""
    hashes = (each for parts in stored.run.watched.values() for each in parts.values())
    snapshots = {each: text for each in hashes if (text := runs.snapshot(db, each)) is not None}
    policy = policy_of(db, stored)
    # A live baseline's trials are in a run of their own, without which the verdict would differ.
    gate = policy if isinstance(policy, GatePolicy) and not policy.live else None
    yield archive.RunLine(1, _harmless(stored.run), snapshots, gate)
    query = "SELECT key FROM grading WHERE run = ? ORDER BY key"
    gradings = [runs.load_grading(db, key) for (key,) in db.execute(query, (stored.key,))]
    for each in gradings:
        yield archive.GradingLine(each.grading, runs.planned_cases(db, each))
    for *slot, record in db.execute(
        "SELECT position, repeat, attempt, record FROM trial WHERE run = ?", (stored.key,)
    ):
        yield archive.TrialLine(Slot(*slot), _shown(decode(record, type=Trial)))
    for index, each in enumerate(gradings):
        for *slot, record in db.execute(
            "SELECT position, repeat, attempt, record FROM verdict"
            " WHERE grading = ? ORDER BY rowid",
            (each.grading_key,),
        ):
            yield archive.VerdictLine(index, Slot(*slot), _uncached(decode(record, type=Verdict)))
    for index, each in enumerate(gradings):
        for retry, *row in db.execute(
            "SELECT retry, position, repeat, attempt, status, graded_by, reason, blame"
            " FROM outcome WHERE grading = ?",
            (each.grading_key,),
        ):
            yield archive.OutcomeLine(index, Slot(*row[:3]), Outcome(*row[3:]), bool(retry))
    for (place, _), label in labels.run_labels(db, stored).items():
        yield archive.LabelLine(place, label)


def add_lines(db: Connection, head: archive.RunLine, lines: Iterable[archive.Line]) -> StoredRun:
    """Within the caller's transaction. Raises ValueError if the lines do not fit together."""
    if any(digest(text) != content_hash for content_hash, text in head.snapshots.items()):
        raise ValueError("a watched text does not have its hash")
    key, journal = runs.add_run(db, _harmless(head.run), head.snapshots), Journal(db)
    gradings: list[StoredRun] = []
    for number, line in enumerate(lines):
        if isinstance(line, archive.GradingLine):
            gradings.append(runs.add_grading(db, key, line.grading, line.cases, ()))
            continue
        if isinstance(line, archive.RunLine | archive.EndLine):
            raise ValueError("a file holds one run")
        if (index := getattr(line, "grading", 0)) >= len(gradings):
            raise ValueError("its grading is missing")
        stored, slot = gradings[index], Slot(*line.slot)
        if isinstance(line, archive.TrialLine):
            journal.add(stored, slot, _PENDING, line.trial)
        elif isinstance(line, archive.VerdictLine):
            journal.add(stored, slot, _PENDING, None, [_uncached(line.verdict)])
        elif isinstance(line, archive.OutcomeLine):
            runs.add_slots(db, stored.grading_key, [slot], retry=line.retry)
            journal.add(stored, slot, line.outcome)
        else:
            journal.write()
            labels.set_label(db, stored, slot, line.label.criterion, line.label)
        if number % _LINES_PER_WRITE == 0:
            journal.write()
    journal.write()
    if not any(each.grading.purpose == "result" for each in gradings) or _has_gaps(db, key):
        raise ValueError("its cases, trials and outcomes do not fit together")
    runs.forget_zero_times(db, gradings[0])
    if head.policy:
        add_policy(db, gradings[0], replace(head.policy, live=None))
    return next(runs.newest_runs(db, run_id=head.run.id))


def _has_gaps(db: Connection, run_key: int) -> bool:
    (gaps,) = db.execute(
        "SELECT EXISTS (SELECT 1 FROM grading g JOIN planned_case c ON c.grading = g.key"
        "  WHERE g.run = :run AND g.purpose = 'result' AND NOT EXISTS (SELECT 1 FROM outcome o"
        "  WHERE o.grading = g.key AND o.position = c.position AND NOT o.retry))"
        " OR EXISTS (SELECT 1 FROM grading g JOIN outcome o ON o.grading = g.key"
        "  LEFT JOIN planned_case c ON c.grading = g.key AND c.position = o.position"
        "  LEFT JOIN trial t ON t.run = g.run AND t.repeat = o.repeat"
        "  AND t.position = o.position AND t.attempt = o.attempt WHERE g.run = :run"
        "  AND (c.position IS NULL OR (t.id IS NULL AND (o.attempt OR o.status != 'pending'))))",
        {"run": run_key},
    ).fetchone()
    return bool(gaps)


def _harmless(run: Run) -> Run:
    """`resume` must not run a command line that came in a file."""
    return replace(run, options=replace(run.options, agent=None))


def _uncached(verdict: Verdict) -> Verdict:
    """A verdict that came in a file must not answer for our own judge."""
    return replace(verdict, cache_key=None)


def _shown(trial: Trial) -> Trial:
    if not trial.work or trial.work.masked_diff is None:
        return trial
    work = replace(trial.work, diff=trial.work.shown_diff, masked_diff=None)
    return replace(trial, work=work, masked=True)
