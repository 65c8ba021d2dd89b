"""Handing coding trials to a cluster. Dask starts a lost worker's trials again on another."""

import asyncio
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import distributed
import msgspec
from msgspec.structs import replace

from trialbook import __version__
from trialbook.agents.coding.attempt import Attempted
from trialbook.agents.coding.base import Coder
from trialbook.agents.coding.own_program import own_program
from trialbook.engine.cluster import worker
from trialbook.records.base import digest
from trialbook.records.errors import RunStopped, UsageError, WorkspaceError, describe
from trialbook.records.settings import SandboxSettings
from trialbook.records.task import File, SandboxKind, Task, Work
from trialbook.records.trial import Problem
from trialbook.records.verdict import Verdict
from trialbook.suite.hidden import file_at
from trialbook.workspace.cache import cache_folder
from trialbook.workspace.trees import export_tree, tree_folder

_CONNECT_SECONDS = 10
_LOOK_SECONDS = 30

Contents = dict[str, Path]


class Cluster:
    def __init__(self, address: str, kind: SandboxKind, settings: SandboxSettings) -> None:
        self.slots = 0
        self._address = address
        self._order = worker.Order(
            os.urandom(8).hex(), __version__, kind, settings, (), worker.Require(None)
        )
        self._client: Any = None
        self._parcels: dict[str, Contents] = {}
        self._coders: dict[str, Coder] = {}
        self._sent: dict[tuple[str, str], asyncio.Task[Any]] = {}

    async def connect(self) -> None:
        try:
            self._client = distributed.Client(  # type: ignore[no-untyped-call]
                self._address, timeout=_CONNECT_SECONDS, asynchronous=True, set_as_default=False
            )
            await self._client
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise UsageError(
                f"--cluster {self._address}: {describe(error)}; give the address that "
                "`dask scheduler` prints, such as tcp://10.0.0.5:8786"
            ) from None
        self.slots = sum((await self._client.nthreads()).values())
        if not self.slots:
            raise UsageError(f"the cluster has no worker; start one: dask worker {self._address}")
        await self._ask_all(None)

    async def require(self, coder: Coder) -> None:
        await self._ask_all(self._travelling(coder))

    async def attempt(
        self, coder: Coder, task: Task, prompt: str, trial_id: str, seconds: float
    ) -> Attempted:
        coder = self._travelling(coder)
        try:
            job = worker.Attempt(task, prompt, coder, trial_id, seconds)
            made = (await self._submit(job, (coder.root, await self._tree(task)))).attempted
        except WorkspaceError as error:
            return Attempted(error=Problem("harness", str(error)))
        assert made
        return made

    async def examine(
        self, task: Task, prompt: str, work: Work, hidden: Mapping[str, File]
    ) -> Verdict:
        try:
            job = worker.Examine(task, prompt, work, dict(hidden))
            verdict = (await self._submit(job, (await self._tree(task),))).verdict
        except WorkspaceError as error:
            return Verdict("error", str(error), blame="harness")
        assert verdict
        return verdict

    async def close(self) -> None:
        if self._client is not None:
            with suppress(Exception):  # The cluster may be gone, and its trials with it.
                async with asyncio.timeout(_CONNECT_SECONDS):
                    await self._client.run(worker.dismiss, self._order.client, on_error="ignore")
            await self._client.close()

    async def _ask_all(self, coder: Coder | None) -> None:
        """Finds a worker that lacks trialbook, a sandbox, the agent or its key."""
        if coder:
            workers = await self._client.nthreads()
            await asyncio.gather(*(self._send(coder.root, address) for address in workers))
        order = msgspec.msgpack.encode(replace(self._order, job=worker.Require(coder)))
        answers = await self._client.run(worker.carry_out, order, on_error="return")
        problems = []
        for address, answer in answers.items():
            if isinstance(answer, BaseException):
                problems.append(f"the worker {address} cannot run trialbook: {describe(answer)}")
            elif refusal := msgspec.msgpack.decode(answer, type=worker.Outcome).refusal:
                problems.append(f"the worker {address}: {refusal}")
        if problems:
            raise UsageError(*problems)

    async def _submit(
        self, job: worker.Attempt | worker.Examine, parcels: tuple[str, ...]
    ) -> worker.Outcome:
        order = msgspec.msgpack.encode(replace(self._order, parcels=parcels, job=job))
        while True:
            outcome = msgspec.msgpack.decode(await self._result(order), type=worker.Outcome)
            if outcome.refusal:
                raise WorkspaceError(f"a worker could not run it: {outcome.refusal}")
            if not outcome.lacking:
                return outcome
            for name in outcome.lacking:
                await self._send(name, outcome.worker)

    async def _result(self, order: bytes) -> bytes:
        try:
            future = self._client.submit(worker.carry_out, order, pure=False)
            while True:
                with suppress(TimeoutError):
                    return bytes(await future.result(timeout=_LOOK_SECONDS))
                if not await self._client.nthreads():
                    raise RunStopped("the cluster has lost all its workers")
        except RunStopped:
            raise
        except (Exception, asyncio.CancelledError) as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            if self._client.status != "running" or isinstance(
                error, OSError | distributed.CancelledError
            ):
                raise RunStopped(f"the cluster is gone: {describe(error)}") from None
            raise WorkspaceError(f"on the cluster: {describe(error)}") from None

    async def _send(self, name: str, address: str) -> None:
        async def send() -> None:
            try:
                parcel = await asyncio.to_thread(_packed, self._parcels[name])
                sent = await self._client.run(
                    worker.receive, name, parcel, workers=[address], on_error="return"
                )
            finally:
                del self._sent[name, address]
            error = sent.get(address)
            if error and address in await self._client.nthreads() and not _is_lost(error):
                raise WorkspaceError(f"the worker {address} cannot store files: {describe(error)}")

        if (name, address) not in self._sent:
            self._sent[name, address] = asyncio.create_task(send())
        await asyncio.shield(self._sent[name, address])

    async def _tree(self, task: Task) -> str:
        cache = cache_folder()
        if (name := tree_folder(cache, task).name) not in self._parcels:
            self._parcels[name] = {".": await asyncio.to_thread(export_tree, cache, task)}
        return name

    def _travelling(self, coder: Coder) -> Coder:
        """The agent with its own files, those within the project, as a parcel."""
        if (key := digest(coder)) not in self._coders:
            root = Path(coder.root)
            line = coder.line.replace(f"{root}/", "./")
            named = [root / path for path in coder.paths]
            named += [root / line] if coder.preset and "/" in line else own_program(line, root)[1]
            contents = {
                str(p.relative_to(root)): p for p in named if root in p.parents and p.exists()
            }
            name = f"p-{digest(_packed(contents))}"
            self._parcels[name] = contents
            self._coders[key] = replace(coder, line=line, root=name)
        return self._coders[key]


def _packed(contents: Contents) -> bytes:
    """The files, and those in the folders, by their names in the parcel."""
    files = {}
    for name, top in contents.items():
        walk = os.walk(top, followlinks=True)
        inner = (Path(parent, each) for parent, _, names in walk for each in names)
        for path in filter(Path.is_file, (top, *inner)):
            files[str(name / path.relative_to(top))] = file_at(path)
    return msgspec.msgpack.encode(files, order="sorted")


def _is_lost(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno is None
