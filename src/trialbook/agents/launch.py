"""Starting an agent's server, waiting until it is up, and stopping it."""

import asyncio
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from time import monotonic
from typing import NamedTuple
from urllib.parse import urlsplit

lazy import aiohttp

from trialbook.records.errors import UsageError
from trialbook.system.shell import Process, started, wait_at_most

_POLL_SECONDS = 0.02
_STOP_SECONDS = 5.0


class Launch(NamedTuple):
    """With no `ready` to ask, the agent is up once the port of its `url` is open."""

    line: str
    url: str | None
    ready: str | None
    seconds: float


@asynccontextmanager
async def launched(launch: Launch, folder: Path, env: dict[str, str]) -> AsyncIterator[None]:
    if launch.url and await _listens(launch.url):
        address = urlsplit(launch.url).netloc.rpartition("@")[2]
        raise UsageError(
            f"something already listens at {address}, and it would be tested in place of the "
            "agent that `start` launches; stop it, or remove `start`"
        )
    # A server's log is kept only in part, which is what happens to error output.
    async with started(f"exec >&2; {launch.line}", folder, env=env) as process:
        await _wait_until_up(launch, process)
        try:
            yield
        finally:
            process.signal(signal.SIGTERM)
            await wait_at_most(process.drained, _STOP_SECONDS)


async def _wait_until_up(launch: Launch, process: Process) -> None:
    deadline = monotonic() + launch.seconds
    while not await _is_up(launch):
        # Exit code 0 is fine: the line may have put the server in the background.
        if process.exit_code:
            await wait_at_most(process.drained, 0.2)
            raise UsageError(f"the agent's `start` command failed with {process.failure()}")
        if monotonic() > deadline:
            raise UsageError(
                f"the agent was not up {launch.seconds:g} s after `start`; "
                "check its address and `ready`, or raise `start_timeout`"
            )
        await asyncio.sleep(_POLL_SECONDS)


async def _is_up(launch: Launch) -> bool:
    if launch.ready is None:
        return launch.url is None or await _listens(launch.url)
    try:
        limit = aiohttp.ClientTimeout(total=min(5.0, launch.seconds))
        async with aiohttp.request(
            "GET", launch.ready, timeout=limit, allow_redirects=False
        ) as got:
            return got.ok
    except aiohttp.ClientError, TimeoutError:
        return False


async def _listens(url: str) -> bool:
    parts = urlsplit(url)
    port = parts.port or (443 if parts.scheme == "https" else 80)
    try:
        _, writer = await asyncio.wait_for(asyncio.open_connection(parts.hostname, port), 2)
    except OSError:
        return False
    writer.close()
    return True
