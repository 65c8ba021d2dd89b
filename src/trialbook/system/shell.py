"""Shell lines that cannot outlive their time limit, their turn, or trialbook itself."""

import asyncio
import os
import signal
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from functools import cache
from pathlib import Path

from trialbook.records.errors import CallError
from trialbook.records.limits import MAX_REPLY_BYTES, reply_too_large
from trialbook.system.git import environment_without_git

_KEPT_ERROR_BYTES = 20_000
# Output is read this long after the group is dead, in case a process left the group with a pipe.
_DRAIN_SECONDS = 1.0
# The watcher reads a pipe that only trialbook holds open. Its end means that trialbook has
# died, even by `kill -9`, and then the watcher ends the whole process group.
_WATCHED = '(trap "" TERM; read _ </dev/fd/$1; kill -KILL 0) >/dev/null 2>&1 & exec /bin/sh -c "$2"'


@cache
def _lifeline() -> int:
    return os.pipe()[0]


class Process(asyncio.SubprocessProtocol):
    """A running shell line, with its output so far and the end of its error output."""

    def __init__(self) -> None:
        self.stdout = bytearray()
        self.stderr = bytearray()
        self.exit_code: int | None = None
        self.flooded = False
        self.ended = asyncio.Event()
        self.drained = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.SubprocessTransport)
        self._transport = transport

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self.stderr += data
            del self.stderr[:-_KEPT_ERROR_BYTES]
        elif len(self.stdout) + len(data) <= MAX_REPLY_BYTES:
            self.stdout += data
        else:
            self.flooded = True
            self.signal(signal.SIGKILL)

    def process_exited(self) -> None:
        self.exit_code = self._transport.get_returncode()
        self.ended.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()

    def signal(self, number: int) -> None:
        # macOS answers EPERM for a group that holds only zombies.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._transport.get_pid(), number)

    def failure(self) -> str:
        """The exit code and the last lines printed, which usually name the cause."""
        lines = (self.stderr or self.stdout).decode(errors="replace").strip().splitlines()
        return f"exit code {self.exit_code}" + (f": {' | '.join(lines[-3:])}" if lines else "")


@asynccontextmanager
async def started(
    line: str,
    cwd: Path,
    *,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    only: Mapping[str, str] | None = None,
    process: Process | None = None,
) -> AsyncIterator[Process]:
    """Runs a shell line in a process group of its own, which is killed on leaving.

    `env` adds to our own variables; `only` takes their place.
    """
    protocol = process or Process()
    spawning = asyncio.get_running_loop().subprocess_exec(
        lambda: protocol,
        *("/bin/sh", "-c", _WATCHED, "trialbook", str(_lifeline()), line),
        cwd=cwd,
        env={**environment_without_git(), **(env or {})} if only is None else only,
        pass_fds=[_lifeline()],
        start_new_session=True,
    )
    spawn = asyncio.ensure_future(spawning)
    try:
        transport, process = await asyncio.shield(spawn)
    except asyncio.CancelledError:
        # Cancelled halfway, asyncio would end only the shell, and wait for all that it began.
        transport, process = await spawn
        process.signal(signal.SIGKILL)
        transport.close()
        raise
    try:
        feed = transport.get_pipe_transport(0)
        assert isinstance(feed, asyncio.WriteTransport)
        if not feed.is_closing():
            feed.write(stdin)
            feed.close()
        yield process
    finally:
        process.signal(signal.SIGKILL)
        try:
            await wait_at_most(process.drained, _DRAIN_SECONDS)
        finally:
            transport.close()


async def output_of(
    line: str, cwd: Path, seconds: float, env: Mapping[str, str] | None = None
) -> str:
    """What a shell line prints. It must succeed within the time given."""
    try:
        async with asyncio.timeout(seconds), started(line, cwd, env=env) as process:
            await process.ended.wait()
    except TimeoutError:
        raise CallError(f"no end within {seconds:g} s") from None
    if process.flooded:
        raise reply_too_large()
    if process.exit_code != 0:
        raise CallError(process.failure())
    return process.stdout.decode(errors="replace")


async def wait_at_most(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
