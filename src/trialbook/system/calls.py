"""The bounds on every call to an agent or a model: its time, and the size of its answer."""

import asyncio
from collections.abc import AsyncIterable, Awaitable
from time import monotonic
from typing import Any

from trialbook.records.errors import CallError
from trialbook.records.limits import MAX_REPLY_BYTES, reply_too_large
from trialbook.records.outside_json import parse_json


async def within[T](seconds: float, call: Awaitable[T]) -> T:
    deadline = monotonic() + seconds
    try:
        async with asyncio.timeout(seconds):
            result = await call
        # Code that blocks the event loop, or swallows its cancellation, answers late instead.
        if monotonic() <= deadline:
            return result
    except TimeoutError:
        pass
    raise CallError(f"timed out after {seconds:g} s")


async def read_body(chunks: AsyncIterable[bytes]) -> str:
    body = bytearray()
    async for chunk in chunks:
        body += chunk
        if len(body) > MAX_REPLY_BYTES:
            raise reply_too_large()
    return body.decode(errors="replace").removeprefix("\ufeff")


def body_as_json(body: str) -> Any:
    try:
        return parse_json(body)
    except ValueError as error:
        raise CallError(f"the reply is not JSON ({error}): {body}") from None
