"""A model behind its SDK, with the SDK's failures turned into ours."""

import asyncio
import gc
import importlib
from typing import Any, cast

from trialbook.providers.base import Completion, Dialect, Endpoint, Prompt
from trialbook.providers.prices import Prices
from trialbook.records.errors import (
    CallError,
    KeyRefusedError,
    RateLimitedError,
    RejectedError,
    RunStopped,
    UnreachableError,
    describe,
)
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

    async def complete(self, prompt: Prompt) -> Completion:
        dialect, client = await self.connected()
        try:
            async with dialect.send(client, dialect.request(self.endpoint, prompt)) as response:
                body = await read_body(response.iter_bytes())
        except CallError:
            raise
        except Exception as error:
            raise self._translated(dialect, error) from error
        return read_completion(dialect, body_as_json(body))

    async def cost(self, completion: Completion) -> float | None:
        """By the name in the settings, if that has a price, else by the name in the reply."""
        for name in (self.endpoint.model, completion.model):
            cost = await self._prices.cost(completion.usage, name, self.endpoint.base_url)
            if cost is not None:
                return cost
        return None

    async def has_price(self) -> bool:
        return await self._prices.knows(self.endpoint.model, self.endpoint.base_url)

    async def close(self) -> None:
        if self._connection and self._connection.done():
            await self._connection.result()[1].close()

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
            cause = error.__cause__ or error
            unreachable = type(cause).__name__ in ("ConnectError", "ConnectTimeout")
            return (UnreachableError if unreachable else CallError)(describe(cause))
        body = error.body if isinstance(error.body, dict) else {"message": error.body}
        detail = body["error"] if isinstance(body.get("error"), dict) else body
        message = f"HTTP {status}: {detail.get('message') or error.body}"
        wait = retry_after(error.response.headers)
        if status == 402 or dialect.is_spent_quota(status, detail):
            code = detail.get("code") or detail.get("type")
            return RunStopped(f"the quota for {self.name} is spent ({code}, {message})")
        if status in (401, 403):
            return KeyRefusedError(message)
        if status in (429, 529) or (status == 503 and wait is not None):
            return RateLimitedError(message, wait)
        return (CallError if status in (408, 409) or status >= 500 else RejectedError)(message)


def read_completion(dialect: Dialect, reply: Any) -> Completion:
    try:
        completion = dialect.read(reply)
        if isinstance(completion.text, str) and isinstance(completion.model, str | None):
            return completion
    except (LookupError, TypeError, AttributeError):
        pass
    raise CallError(f"the reply is not what this API sends: {reply}")
