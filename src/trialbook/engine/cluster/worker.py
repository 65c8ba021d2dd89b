"""What runs on a worker. Orders and results travel as plain records."""

import asyncio
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from msgspec.structs import replace
lazy from distributed import get_worker

from trialbook import __version__
from trialbook.agents.coding.attempt import Attempted
from trialbook.agents.coding.base import Coder
from trialbook.engine.workshop import Workshop
from trialbook.records.base import Record
from trialbook.records.errors import UsageError
from trialbook.records.settings import SandboxSettings
from trialbook.records.task import File, SandboxKind, Task, Work
from trialbook.records.verdict import Verdict
from trialbook.system.variables import provider_secrets
from trialbook.workspace.cache import cache_folder
from trialbook.workspace.files import lay_into
from trialbook.workspace.trees import publish


class Attempt(Record, frozen=True, tag=True):
    task: Task
    prompt: str
    coder: Coder
    trial_id: str
    seconds: float


class Examine(Record, frozen=True, tag=True):
    task: Task
    prompt: str
    work: Work
    hidden: dict[str, File]


class Require(Record, frozen=True, tag=True):
    coder: Coder | None


class Order(Record, frozen=True):
    """`parcels` are the folders of the cache that it needs. A coder's `root` names one of them."""

    client: str
    version: str
    kind: SandboxKind
    settings: SandboxSettings
    parcels: tuple[str, ...]
    job: Attempt | Examine | Require


class Outcome(Record, frozen=True):
    """With `lacking`, nothing was run: the worker must first be sent those parcels."""

    attempted: Attempted | None = None
    verdict: Verdict | None = None
    refusal: str | None = None
    lacking: tuple[str, ...] = ()
    worker: str = ""


class _Client:
    """What a worker holds for one trialbook command."""

    def __init__(self, order: Order) -> None:
        self.secrets = provider_secrets()
        # The root is hidden from sandboxes, and a service starts in "/", which holds all programs.
        root = Path.home() if Path.cwd() == Path("/") else Path.cwd()
        self.workshop = Workshop(order.kind, order.settings, root, [], self.secrets)
        self.running: set[asyncio.Task[Outcome]] = set()

    async def do(self, job: Attempt | Examine | Require) -> Outcome:
        """Keys come from this machine's environment, so only here can they be masked."""
        workshop, mask = self.workshop, self.secrets.mask
        if isinstance(job, Examine):
            return Outcome(
                verdict=mask(await workshop.examine(job.task, job.prompt, job.work, job.hidden))
            )
        if job.coder is None:
            return Outcome()
        coder = replace(job.coder, root=str(cache_folder() / job.coder.root))
        if isinstance(job, Require):
            await workshop.require(coder)
            return Outcome()
        made = await workshop.attempt(coder, job.task, job.prompt, job.trial_id, job.seconds)
        work = made.work and made.work.masked_by(self.secrets.mask_text)
        return Outcome(replace(mask(replace(made, work=None)), work=work))


_clients: dict[str, _Client] = {}


async def carry_out(encoded: bytes) -> bytes:
    order = msgspec.msgpack.decode(encoded, type=Order)
    try:
        outcome = await _carry_out(order)
    except UsageError as error:
        outcome = Outcome(refusal=str(error))
    return msgspec.msgpack.encode(outcome)


async def _carry_out(order: Order) -> Outcome:
    if order.version != __version__:
        raise UsageError(f"it has trialbook {__version__}, and this machine has {order.version}")
    cache = cache_folder()
    if lacking := tuple(name for name in order.parcels if not (cache / name).is_dir()):
        return Outcome(lacking=lacking, worker=get_worker().address)
    for name in order.parcels:
        os.utime(cache / name)
    if order.client not in _clients:
        _clients[order.client] = _Client(order)
    client = _clients[order.client]
    client.running.add(task := asyncio.create_task(client.do(order.job)))
    task.add_done_callback(client.running.discard)
    try:
        return await task
    except asyncio.CancelledError:
        return Outcome(refusal="it is shutting down") if order.client in _clients else Outcome()


async def receive(name: str, parcel: bytes) -> None:
    def unpack() -> None:
        with TemporaryDirectory(dir=cache_folder(), prefix="x-") as scratch:
            (folder := Path(scratch, name)).mkdir()
            lay_into(folder, None, msgspec.msgpack.decode(parcel, type=dict[str, File]))
            publish(folder, cache_folder() / name)

    await asyncio.to_thread(unpack)


async def dismiss(client_id: str) -> None:
    """Ends all that still runs for a command. Dask itself lets a cancelled task run on."""
    if client := _clients.pop(client_id, None):
        for task in (running := list(client.running)):
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)
        await client.workshop.close()
