"""A model behind its SDK, with the SDK's failures turned into ours."""

import asyncio
import gc
import importlib
from collections.abc import Awaitable, Callable
from typing import Any, cast

lazy from aiohttp import ClientConnectorError

from trialbook.providers.base import Completion, Dialect, Endpoint, NotFoundError, Prompt
from trialbook.providers.prices import Prices
from trialbook.providers.replies import read_completion
from trialbook.records.errors import (
    CallError,
    KeyRefusedError,
    RateLimitedError,
    RejectedError,
    RunStopped,
    UnreachableError,
    describe,
)
from trialbook.records.trial import Usage
from trialbook.system.calls import body_as_json, read_body
from trialbook.system.python import load_in_background
from trialbook.system.throttle import retry_after


class Model:
    def __init__(self, endpoint: Endpoint, prices: Prices) -> None:
        self.endpoint = endpoint
        self.name = f"{endpoint.provider}:{endpoint.model}"
        self._prices = prices
        self._connection: asyncio.Future[tuple[Dialect, Any]] | None = None

    def start_connecting(self) -> asyncio.Future[tuple[Dialect, Any]]:
        """The SDKs take up to a second to import, which can pass while the agent is at work."""
        if self._connection is None:
            self._connection = load_in_background(self._connect)
        return self._connection

    async def connected(self) -> tuple[Dialect, Any]:
        return await asyncio.shield(self.start_connecting())

    async def request(self, prompt: Prompt) -> dict[str, Any]:
        dialect, _ = await self.connected()
        return dialect.request(self.endpoint, prompt)

    async def complete(self, prompt: Prompt) -> Completion:
        async def send(dialect: Dialect, client: Any) -> Completion | CallError:
            async with dialect.send(client, dialect.request(self.endpoint, prompt)) as response:
                body = await read_body(response.iter_bytes())
            return read_completion(dialect.read, body_as_json(body))

        if isinstance(answer := await self.call(send), CallError):
            raise answer
        return answer

    async def call[T](self, use: Callable[[Dialect, Any], Awaitable[T]]) -> T:
        dialect, client = await self.connected()
        try:
            return await use(dialect, client)
        except CallError:
            raise
        except Exception as error:
            raise self._translated(dialect, error) from error

    async def cost(self, completion: Completion, *, batch: bool = False) -> float | None:
        """By the name in the settings, if that has a price, else by the name in the reply."""
        usage, url = completion.usage, self.endpoint.base_url
        if (cost := await self.price(usage, batch=batch)) is None:
            return await self._prices.cost(usage, completion.model, url, batch=batch)
        return cost

    async def price(self, usage: Usage | None, *, batch: bool = False) -> float | None:
        endpoint = self.endpoint
        return await self._prices.cost(usage, endpoint.model, endpoint.base_url, batch=batch)

    async def has_price(self) -> bool:
        return await self._prices.knows(self.endpoint.model, self.endpoint.base_url)

    async def close(self) -> None:
        if self._connection and self._connection.done():
            _, client = self._connection.result()
            await client.close()

    def _connect(self) -> tuple[Dialect, Any]:
        # Collections during the import find nothing, and take a third of its time.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            module = importlib.import_module(f"trialbook.providers.{self.endpoint.provider}_api")
            dialect = cast("Dialect", module)
            return dialect, dialect.connect(self.endpoint)
        finally:
            if was_collecting:
                gc.enable()

    def _translated(self, dialect: Dialect, error: Any) -> Exception:
        """Both SDKs give their status errors the same attributes."""
        status = getattr(error, "status_code", None)
        if status is None:
            return _transport_error(error)
        body = error.body if isinstance(error.body, dict) else {"message": error.body}
        detail = body["error"] if isinstance(body.get("error"), dict) else body
        message = f"HTTP {status}: {detail.get('message') or error.body}"
        wait = retry_after(error.response.headers)
        if status == 402 or dialect.is_spent_quota(status, detail):
            code = detail.get("code") or detail.get("type")
            return RunStopped(f"the quota for {self.name} is spent ({code}, {message})")
        if status in (401, 403):
            return KeyRefusedError(message)
        if status in (404, 405, 501):
            return NotFoundError(message)
        if status in (429, 529) or (status == 503 and wait is not None):
            return RateLimitedError(message, wait)
        if status in (408, 409) or status >= 500:
            return CallError(message)
        return RejectedError(message)


def _transport_error(error: BaseException) -> CallError:
    """By aiohttp's own error: the SDKs also call it a failure to connect when the server hangs
    up on a request that it may have processed."""
    while error.__cause__ and not isinstance(error, ClientConnectorError):
        error = error.__cause__
    if isinstance(error, ClientConnectorError):
        return UnreachableError(describe(error))
    return CallError(describe(error))
