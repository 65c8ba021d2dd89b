"""Slowing down when a server says so."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from math import isfinite
from time import monotonic, time
lazy from email.utils import parsedate_to_datetime

from trialbook.records.errors import RateLimitedError, RejectedError, RunStopped

# With no Retry-After the pauses are 1, 2, 4 … 32 s, which outlasts a per-minute limit.
_PAUSES_WITHOUT_PROGRESS = 6
_TRIES_PER_CALL = 10
_LONGEST_PAUSE = 120.0


class Throttle:
    """Pauses all calls to one server on a rate limit, halves their number, and slowly recovers."""

    def __init__(self, server: str, concurrency: int) -> None:
        self._server = server
        self._most = concurrency
        self._allowed = float(concurrency)
        self._active = 0
        self._paused_until = 0.0
        self._pauses = 0
        self._slowed_at = 0.0
        self._given_up: str | None = None
        self._freed = asyncio.Event()

    async def call[T](self, send: Callable[[], Awaitable[T]]) -> T:
        for _ in range(_TRIES_PER_CALL):
            await self._wait_for_turn()
            sent_at = monotonic()
            self._active += 1
            try:
                result = await send()
            except RateLimitedError as error:
                refusal = str(error)
                self._slow_down(error, sent_at)
            else:
                self._pauses = 0
                self._allowed = min(self._most, self._allowed + 1 / self._allowed)
                return result
            finally:
                self._active -= 1
                self._freed.set()
        raise RejectedError(f"rate limited {_TRIES_PER_CALL} times: {refusal}")

    async def _wait_for_turn(self) -> None:
        while not self._given_up:
            if (pause := self._paused_until - monotonic()) > 0:
                await asyncio.sleep(pause)
            elif self._active + 1 > self._allowed:
                self._freed.clear()
                await self._freed.wait()
            else:
                return
        raise RunStopped(self._given_up)

    def _slow_down(self, error: RateLimitedError, sent_at: float) -> None:
        # Calls that were already on their way when a pause began tell nothing new.
        if sent_at >= self._slowed_at:
            self._slowed_at = monotonic()
            self._pauses += 1
            self._allowed = max(1.0, self._allowed / 2)
        pause = 2.0 ** (self._pauses - 1) if error.retry_after is None else error.retry_after
        if pause > _LONGEST_PAUSE:
            self._given_up = f"{self._server} asks us to wait {pause:.0f} s: {error}"
        elif self._pauses > _PAUSES_WITHOUT_PROGRESS:
            self._given_up = f"{self._server} is still rate limited after waiting: {error}"
        else:
            self._paused_until = max(self._paused_until, monotonic() + pause)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Seconds to wait, from `retry-after-ms` or from `Retry-After` as seconds or a date."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with suppress(ValueError):
            if isfinite(seconds := float(headers.get(name, "")) * unit):
                return max(0.0, seconds)
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time())
    return None
