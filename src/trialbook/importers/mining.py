"""Trying a history's commits, newest first, until enough of them have become proven tasks."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from trialbook.analysis.checks import NewTasks
from trialbook.engine.proving import prove, tests_left_out
from trialbook.engine.session import Session
from trialbook.importers.history import Change
from trialbook.records.errors import UsageError
from trialbook.records.task import File, Task, first_failed
from trialbook.suite.files import shown
from trialbook.suite.task_writing import write_task
from trialbook.suite.tasks import TaskReader
from trialbook.workspace.trees import files_at

# So many in a row fail only if the commands are wrong, or the history has outgrown them.
_MOST_MISSES = 30

Fields = dict[str, Any]


class Source(NamedTuple):
    """`draft` gives the fields of the task that a commit of `repo` would become."""

    repo: Path
    draft: Callable[[Change], Fields]


class Miner:
    def __init__(self, session: Session, reader: TaskReader, source: Source, folder: Path) -> None:
        self._session = session
        self._workshop = session.coding.workshop
        self._reader = reader
        self._source = source
        self._folder = folder
        self._made = NewTasks([], {})
        self._misses = 0

    async def mine(self, changes: Iterable[Change], limit: int, concurrency: int) -> NewTasks:
        waiting, wanted = deque(changes), limit

        async def work() -> None:
            nonlocal wanted
            while waiting and wanted and self._misses < _MOST_MISSES:
                wanted -= 1  # Held meanwhile, so that the newest are kept whichever ends first.
                if not await self._try(waiting.popleft()):
                    wanted += 1
                self._session.progress.done += 1

        self._session.progress.total = len(waiting)
        await asyncio.gather(*(work() for _ in range(concurrency)))
        if waiting and wanted:
            self._made.skipped[f"{len(waiting):,} older"] = (
                f"not tried, since {_MOST_MISSES} in a row gave no task; "
                f"`trialbook mine {waiting[0].commit[:7]}` goes on from there"
            )
        return self._made

    async def _try(self, change: Change) -> bool:
        """Whether the commit has now become a task."""
        fields = self._source.draft(change)
        if (self._folder / f"{fields['id']}.yaml").exists():
            self._misses = 0
            return False
        hidden = await asyncio.to_thread(files_at, self._source.repo, change.commit, change.tests)
        try:
            fields = await self._proven(fields, hidden)
        except UsageError as error:
            name, why = f"{change.commit[:7]} {change.subject}", str(error)
            self._made.skipped[name] = self._session.secrets.tidy(why, 300)
            self._misses += 1
            return False
        self._made.written.append(shown(write_task(self._folder, fields, hidden)))
        self._misses = 0
        return True

    async def _proven(self, fields: Fields, hidden: dict[str, File]) -> Fields:
        """The fields, with the tests that the solution skips. Raises UsageError with why not."""
        if not fields["check"]:
            raise UsageError(
                'its tests are not Python; give a command, such as --check "npm test -- {tests}"'
            )
        task = self._task(fields, hidden)
        proof = await prove(self._workshop, fields["id"], task, fields["prompt"], hidden)
        only_doubted = proof.commands and not first_failed(proof.commands)
        if only_doubted and (excused := await tests_left_out(self._workshop, task, hidden)):
            fields = fields | {"may_skip": excused}
            task = self._task(fields, hidden)
            proof = await prove(self._workshop, fields["id"], task, fields["prompt"], hidden)
        if proof.status != "proven":
            await self._workshop.states.discard(task)
            raise UsageError(proof.reason)
        return fields

    def _task(self, fields: Fields, hidden: dict[str, File]) -> Task:
        """As `run` will read it."""
        with TemporaryDirectory() as scratch:
            file = write_task(Path(scratch), fields, hidden)
            case = self._reader.read({name: value for name, value in fields.items() if value}, file)
        assert case.task
        return case.task
