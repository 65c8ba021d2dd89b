"""Listening, on loopback only."""

import asyncio
import errno
import os
import secrets
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiohttp import web

from trialbook.records.errors import UsageError
from trialbook.store.database import open_database
from trialbook.suite.project import database_path, find_root
from trialbook.web.site import Site
lazy from trialbook.api.arguments import Database

_LOOPBACK = "127.0.0.1"


@asynccontextmanager
async def serving(port: int = 0, *, db: Database = None) -> AsyncIterator[str]:
    """Serves the app while the block lasts, and gives its address. Port 0 takes a free one."""
    database = database_path(find_root(), db)
    with open_database(database):
        pass  # A missing or foreign file is reported now, not on the first page.
    site = Site(database, secrets.token_hex(16))
    with _listen(port) as listener:
        runner = web.AppRunner(site.application(), access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            yield f"http://{_LOOPBACK}:{listener.getsockname()[1]}{site.address()}"
        finally:
            await runner.cleanup()


def serve(port: int, announce: Callable[[str], None], *, db: Database = None) -> None:
    """Serves until interrupted."""

    async def forever() -> None:
        async with serving(port, db=db) as address:
            announce(address)
            await asyncio.Event().wait()

    asyncio.run(forever())


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((_LOOPBACK, port))
    except OSError as error:
        cause = "it is in use" if error.errno == errno.EADDRINUSE else os.strerror(error.errno or 0)
        raise UsageError(
            f"cannot listen on port {port}: {cause}; name another with --port, or 0 for a free one"
        ) from None
