"""Writing a run's results as they come in."""

import asyncio
from collections.abc import Iterable, Sequence
from sqlite3 import Connection, register_adapter
from types import NoneType

from trialbook.records.base import to_json
from trialbook.records.run import Slot
from trialbook.records.trial import Trial
from trialbook.records.verdict import Outcome, Verdict
from trialbook.store.database import transaction
from trialbook.store.labels import apply_labels
from trialbook.store.runs import StoredRun

Row = tuple[object, ...]

_MOST_NAMES = 5

# Without an adapter, sqlite3 raises and catches two errors for each None that it binds.
register_adapter(NoneType, lambda _: None)


class Journal:
    """A trial, its verdicts and their outcome are committed together, or not at all.

    Results that arrive in the same turn of the event loop share a commit.
    """

    def __init__(self, db: Connection) -> None:
        self._db = db
        self._trials: list[Row] = []
        self._verdicts: list[Row] = []
        self._outcomes: list[Row] = []
        self._regraded: list[tuple[int, int, int]] = []
        self._waiting: list[asyncio.Future[None]] = []
        self._named: dict[tuple[int, str], set[str]] = {}
        self._renamed: set[tuple[int, str]] = set()

    def record(
        self,
        stored: StoredRun,
        slot: Slot,
        outcome: Outcome,
        trial: Trial | None = None,
        verdicts: Sequence[Verdict] = (),
    ) -> asyncio.Future[None]:
        """Done once committed. The commit happens even if the caller is cancelled meanwhile."""
        self.add(stored, slot, outcome, trial, verdicts)
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._commit_for_waiters)
        self._waiting.append(committed := loop.create_future())
        return committed

    def add(
        self,
        stored: StoredRun,
        slot: Slot,
        outcome: Outcome,
        trial: Trial | None = None,
        verdicts: Sequence[Verdict] = (),
    ) -> None:
        position, repeat, attempt = slot
        if trial is None:  # Only a trial that was stored earlier can have labels.
            self._regraded.append((stored.grading_key, position, repeat))
        else:
            self._trials.append(_trial_row(stored.key, slot, trial))
            if model := trial.model:
                self._note(stored, "agent_model", model)
            if version := trial.version:
                self._note(stored, "agent_version", version)
        for verdict in verdicts:
            self._verdicts.append(_verdict_row(stored.grading_key, slot, verdict))
        self._outcomes.append(
            (
                outcome.status,
                outcome.graded_by,
                outcome.reason,
                outcome.blame,
                attempt,
                stored.grading_key,
                position,
                repeat,
            )
        )

    def write(self) -> None:
        """Writes what was added, within the caller's transaction."""
        db = self._db
        trials, verdicts, outcomes = self._trials, self._verdicts, self._outcomes
        self._trials, self._verdicts, self._outcomes = [], [], []
        db.executemany("INSERT INTO trial VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", trials)
        db.executemany("INSERT INTO verdict VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", verdicts)
        db.executemany(
            "UPDATE outcome SET status = ?, graded_by = ?, reason = ?, blame = ?, attempt = ?"
            " WHERE grading = ? AND position = ? AND repeat = ?",
            outcomes,
        )
        regraded, self._regraded = self._regraded, []
        apply_labels(db, regraded)
        while self._renamed:
            key, column = self._renamed.pop()
            names = ", ".join(sorted(self._named[key, column]))
            db.execute(f"UPDATE run SET {column} = ? WHERE key = ?", (names, key))

    def reopen(self, stored: StoredRun, slots: Iterable[Slot]) -> None:
        """Makes trials pending again."""
        for slot in slots:
            self.add(stored, slot, Outcome("pending"))
        with transaction(self._db):
            self.write()

    def _commit_for_waiters(self) -> None:
        waiting, self._waiting = self._waiting, []
        failure = None
        try:
            with transaction(self._db):
                self.write()
        except Exception as error:  # Raised in each caller, not lost in a callback.
            failure = error
        for committed in waiting:
            if committed.done():
                continue
            if failure:
                committed.set_exception(failure)
            else:
                committed.set_result(None)

    def _note(self, stored: StoredRun, column: str, name: str) -> None:
        """What the replies name takes the place of the label that the run began with."""
        if (names := self._named.get((stored.key, column))) is None:
            earlier = getattr(stored, column)
            is_label = column == "agent_model" and earlier == stored.run.agent.model
            names = set(earlier.split(", ")) if earlier and not is_label else set()
            self._named[stored.key, column] = names
        if name not in names and len(names) < _MOST_NAMES:
            names.add(name)
            self._renamed.add((stored.key, column))


def _trial_row(run_key: int, slot: Slot, trial: Trial) -> Row:
    usage = trial.usage
    return (
        run_key, slot.repeat, slot.position, slot.attempt, trial.id, trial.seconds,
        usage and usage.input_tokens, usage and usage.output_tokens, trial.cost,
        len(trial.tool_calls) if trial.reports_tool_calls else None,
        trial.claimed_done, trial.user_cost, to_json(trial),
    )  # fmt: skip


def _verdict_row(grading_key: int, slot: Slot, verdict: Verdict) -> Row:
    usage = verdict.usage
    reusable = verdict.decision != "error" and not verdict.cached
    return (
        grading_key, slot.repeat, slot.position, slot.attempt, verdict.rung, int(verdict.cached),
        usage and usage.input_tokens, usage and usage.output_tokens, verdict.cost,
        verdict.cache_key if reusable else None, to_json(verdict),
    )  # fmt: skip
