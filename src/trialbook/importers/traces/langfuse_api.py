"""Reading traces from a Langfuse server: by its v2 observations, or else by its v1 traces."""

import asyncio
import os
import re
from base64 import b64encode
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Sequence
from contextlib import aclosing
from time import time
from typing import Any, NamedTuple
from urllib.parse import quote

import aiohttp
from yarl import URL

from trialbook.agents.http import proxy_for
from trialbook.importers.traces import langfuse, loose
from trialbook.importers.traces.intake import Intake
from trialbook.importers.traces.loose import Fields
from trialbook.records.base import to_json
from trialbook.records.errors import (
    CallError,
    NotSetError,
    RateLimitedError,
    RunStopped,
    TrialbookError,
    UsageError,
)
from trialbook.records.limits import clip
from trialbook.records.outside_json import parse_json
from trialbook.redaction.secrets import Secrets, without_credentials
from trialbook.system.throttle import Throttle, retry_after
from trialbook.system.variables import Variables

Ids = AsyncGenerator[list[str]]

_SOURCE = "langfuse"
_FIELDS = "core,basic,io,metadata,model,usage,trace_context"
_PAGE = 100
_AT_ONCE = 4
_TIMEOUT_SECONDS = 120
_UNITS = {"m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


class Selection(NamedTuple):
    """Times are in seconds since 1970. A trace needs any one of the tags."""

    since: float | None
    until: float
    tags: Sequence[str]
    ids: Sequence[str]
    most: int | None


class _MissingError(TrialbookError):
    """The server has no such endpoint, or no such trace."""


def read_time(option: str, written: str | None) -> float | None:
    """An age such as `7d`, or an ISO date or time, in UTC unless it says otherwise."""
    if written is None:
        return None
    if age := re.fullmatch(r"(\d{1,6}) ?([mhdw])", written.strip().lower()):
        return max(0.0, time() - int(age[1]) * _UNITS[age[2]])
    if "-" not in written or (seconds := loose.epoch_seconds(written.strip())) is None:
        raise UsageError(f'{option} "{written}": write an age (36h, 7d) or a date (2026-08-05)')
    return seconds


class Langfuse:
    def __init__(self, address: str | None, secrets: Secrets) -> None:
        address = address or loose.first(os.environ, "LANGFUSE_BASE_URL", "LANGFUSE_HOST")
        if not address:
            raise NotSetError(
                "name the Langfuse server, or set LANGFUSE_BASE_URL "
                "(for the cloud, https://cloud.langfuse.com or your region's address)"
            )
        variables = Variables("Langfuse", secrets)
        url = without_credentials(variables.url(address, secret=False))
        self.address = re.sub(r"(/api/public|/project/.*)?/*$", "", url)
        keys = variables.expand("${LANGFUSE_PUBLIC_KEY}:${LANGFUSE_SECRET_KEY}")
        secrets.add(basic := b64encode(keys.encode(errors="replace")).decode())
        self._headers = {"Authorization": f"Basic {basic}"}
        self._secrets = secrets
        self._throttle = Throttle("Langfuse", _AT_ONCE)
        self._earliest = time()

    @property
    def link(self) -> str:
        return f"{self.address}/trace/{{id}}"

    async def read(self, chosen: Selection, intake: Intake, seen: Callable[[int], None]) -> None:
        """`seen` is told how many traces have been read."""
        async with aiohttp.ClientSession(
            headers=self._headers,
            timeout=aiohttp.ClientTimeout(total=_TIMEOUT_SECONDS, sock_connect=15),
            proxy=proxy_for(URL(self.address)),
        ) as self._session:
            self._intake, self._count, self._seen = intake, 0, seen
            try:
                await self._get("v2/observations", {"limit": 1})
                listing, fetch = self._roots(chosen), self._observations
            except _MissingError:
                listing, fetch = self._traces(chosen), self._trace
            try:
                await self._each(chosen, listing, fetch)
            except _MissingError as error:
                raise UsageError(f"{error}; is this the address of a Langfuse server?") from None
            if self._count and fetch == self._observations:
                await self._scores()

    async def _each(
        self,
        chosen: Selection,
        listing: Ids,
        fetch: Callable[[str], Awaitable[None]],
    ) -> None:
        async with aclosing(_one_page(chosen.ids) if chosen.ids else listing) as pages:
            async for page in pages:
                new = [each for each in page if self._intake.scratch.mark(f"fetched {each}")]
                wanted = new if chosen.most is None else new[: chosen.most - self._count]
                tasks = [asyncio.ensure_future(fetch(each)) for each in wanted]
                try:
                    for task in tasks:
                        await task
                        self._count += 1
                        self._seen(self._count)
                finally:
                    for task in tasks:
                        task.cancel()
                    await asyncio.gather(*tasks, return_exceptions=True)
                if self._count == chosen.most:
                    self._intake.notes.append(f"stopped at the newest {chosen.most:,} traces")
                    return

    async def _roots(self, chosen: Selection) -> Ids:
        query = {"fields": "core,basic,trace_context", "isRootObservation": "true"}
        query |= _window(chosen, "fromStartTime", "toStartTime")
        if chosen.tags:
            by_tag = {"type": "arrayOptions", "column": "tags", "operator": "any of"}
            query["filter"] = to_json([by_tag | {"value": chosen.tags}])
        async for rows in self._pages("v2/observations", query):
            # Servers before 4.0 ignore what they do not know, and send every observation.
            yield [
                str(row.get("traceId"))
                for row in rows
                if row.get("isRootObservation", not row.get("parentObservationId"))
            ]

    async def _observations(self, trace: str) -> None:
        found = False
        async for rows in self._pages("v2/observations", {"fields": _FIELDS, "traceId": trace}):
            for row in rows:
                span = langfuse.read_observation(
                    {"traceId": trace} | row, _SOURCE, self._intake.paths
                )
                self._earliest, found = min(self._earliest, span.start or self._earliest), True
                self._intake.add_span(span)
        if not found:
            self._intake.notes.append(f"the server has no trace {trace}")

    async def _traces(self, chosen: Selection) -> Ids:
        window = _window(chosen, "fromTimestamp", "toTimestamp")
        # Given several tags at once, v1 wants them all.
        for query in [window | {"tags": tag} for tag in chosen.tags] or [window]:
            async for rows in self._pages("traces", query):
                yield [str(row.get("id")) for row in rows]

    async def _trace(self, trace: str) -> None:
        try:
            record = await self._get(f"traces/{quote(trace, safe='')}", {})
        except _MissingError:
            self._intake.notes.append(f"the server has no trace {trace}")
            return
        for span in langfuse.read_trace(record, _SOURCE, self._intake.paths):
            self._intake.add_span(span)

    async def _scores(self) -> None:
        """Scores only order the drafts, so an import does without them if it must."""
        since = {"fromTimestamp": loose.timestamp(self._earliest)}
        for path, query in (("v3/scores", since | {"fields": "subject"}), ("v2/scores", since)):
            try:
                async for rows in self._pages(path, query):
                    for row in rows:
                        if (note := langfuse.read_score(row, _SOURCE)).low_scores:
                            self._intake.add_span(note)
                return
            except TrialbookError as error:
                cause = error
        self._intake.notes.append(f"scores were not read, so low ones do not come first: {cause}")

    async def _pages(self, path: str, query: dict[str, str]) -> AsyncIterator[list[Fields]]:
        """By cursor or by number. A page may be empty and still not be the last."""
        position: dict[str, Any] = {}
        cursors, number = set(), 1
        while True:
            page = await self._get(path, {**query, "limit": _PAGE, **position})
            if not isinstance(page.get("data"), list):
                raise _MissingError(f"{self.address} sent no list of {path}")
            yield loose.objects(page["data"])
            meta = loose.fields(page.get("meta"))
            if cursor := loose.name(meta.get("cursor")):
                if cursor in cursors:
                    self._intake.notes.append("the server repeated a page; traces may be missing")
                    return
                cursors.add(cursor)
                position = {"cursor": cursor}
            elif number < (loose.number(meta.get("totalPages")) or 0):
                position = {"page": (number := number + 1)}
            else:
                return

    async def _get(self, path: str, query: dict[str, Any]) -> Fields:
        url = URL(f"{self.address}/api/public/{path}").with_query(query)
        try:
            return await self._throttle.call(lambda: self._send(url))
        except (CallError, RunStopped) as error:
            raise TrialbookError(f"{error}; try again later, or with --max-traces") from None
        except aiohttp.ClientConnectorError as error:
            cause = error.os_error.strerror or error.os_error
            raise UsageError(f"cannot connect to Langfuse at {self.address}: {cause}") from None
        except (aiohttp.ClientError, TimeoutError) as error:
            cause = str(error) or f"no answer in {_TIMEOUT_SECONDS} s"
            raise TrialbookError(f"the connection to Langfuse broke: {cause}") from None

    async def _send(self, url: URL) -> Fields:
        async with self._session.get(url, allow_redirects=False) as response:
            status, body = response.status, (await response.read()).decode(errors="replace")
        if status < 300:
            try:
                return loose.fields(parse_json(body))
            except ValueError:
                raise UsageError(
                    f"{self.address} does not answer in JSON, as Langfuse does"
                ) from None
        said = f"{self.address} answered HTTP {status}: {clip(self._secrets.mask_text(body), 200)}"
        if status in (429, 502, 503, 504):
            raise RateLimitedError(said, retry_after(response.headers))
        if status in (401, 403):
            raise UsageError(
                f"{said}; check that LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY "
                "are one project's keys, on this server and in this region"
            )
        if status < 400:  # Following it would send the keys to an address that nobody named.
            raise UsageError(f"{self.address} has moved to {response.headers.get('Location')}")
        raise (_MissingError if status in (404, 501) else TrialbookError)(said)


async def _one_page(ids: Sequence[str]) -> Ids:
    yield list(ids)


def _window(chosen: Selection, since: str, until: str) -> dict[str, str]:
    """The end is always fixed, so that new traces do not shift the pages."""
    bounds = {since: chosen.since, until: chosen.until}
    return {name: loose.timestamp(at) for name, at in bounds.items() if at is not None}
