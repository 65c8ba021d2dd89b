"""A provider's batches. Neither API takes an idempotency key, so a submission whose answer was
lost is never simply repeated: the provider's list is searched for it first."""

import os
from collections.abc import Awaitable, Callable, Mapping
from time import time
from typing import Any

from msgspec.structs import replace

from trialbook.providers.asking import Asker
from trialbook.providers.base import BatchResults, Dialect, NotFoundError
from trialbook.records.batch import Batch
from trialbook.records.errors import CallError, RunStopped

# Well below both providers' limits, since a batch and its results are held in memory.
MOST_REQUESTS = 10_000
MOST_BYTES = 50_000_000
_CALL_SECONDS = 600.0
# How long a submission may take to show in the provider's list.
_SETTLING_SECONDS = 120.0
_RESULTS_KEPT_SECONDS = 29 * 24 * 3600


class NeverArrivedError(Exception):
    """The provider does not have a batch whose submission was not confirmed."""


class BatchApi:
    def __init__(self, asker: Asker) -> None:
        self._asker = asker
        self._other_peoples: set[tuple[str, str]] = set()

    async def exists(self) -> bool:
        """Local servers copy the providers' chat API, but not their batches."""
        try:
            await self._newest_id()
        except NotFoundError:
            return False
        return True

    async def intend(self, keys: tuple[str, ...]) -> Batch:
        """What must be stored before `submit`, for `results` to find the batch without its id."""
        return Batch(os.urandom(8).hex(), keys, await self._newest_id(), time())

    async def submit(self, batch: Batch, requests: Mapping[str, dict[str, Any]]) -> Batch:
        marked = {_request_id(batch, key): request for key, request in requests.items()}
        batch_id = await self._call(lambda api, client: api.submit(client, batch.token, marked))
        return replace(batch, id=batch_id)

    async def results(self, batch: Batch) -> BatchResults | None:
        """By key. None while the batch is at work. Raises NeverArrivedError."""
        if batch.id is None:
            return await self._search(batch)
        try:
            return _by_key(batch, await self._fetch(batch.id))
        except NotFoundError as error:
            if time() > batch.sent_at + _RESULTS_KEPT_SECONDS:
                return BatchResults({})
            raise RunStopped(
                f"batch {batch.id} is not known to this key ({error}); use the key that "
                "submitted it, or `trialbook grade` to judge without it"
            ) from None

    async def _search(self, batch: Batch) -> BatchResults | None:
        """Anthropic shows whose a batch is only by its results, so a likely one is waited for."""

        async def likely_ids(api: Dialect, client: Any) -> list[str]:
            found = []
            async for listed in api.batches(client):
                if listed.id == batch.newest_before:
                    break
                if api.may_be(listed, batch.token, len(batch.keys)):
                    found.append(listed.id)
            return found

        may_yet_show = time() < batch.sent_at + _SETTLING_SECONDS
        for batch_id in await self._call(likely_ids):
            if (batch.token, batch_id) in self._other_peoples:
                continue
            results = _by_key(batch, await self._fetch(batch_id))
            if results is None:
                may_yet_show = True
            elif results.answers:
                return results
            else:
                self._other_peoples.add((batch.token, batch_id))
        if may_yet_show:
            return None
        raise NeverArrivedError

    async def _newest_id(self) -> str | None:
        try:
            return await self._call(_first_listed)
        except CallError:  # One passing fault should not end a night's run.
            return await self._call(_first_listed)

    async def _fetch(self, batch_id: str) -> BatchResults | None:
        return await self._call(lambda api, client: api.results(client, batch_id))

    async def _call[T](self, use: Callable[[Dialect, Any], Awaitable[T]]) -> T:
        return await self._asker.call(lambda: self._asker.model.call(use), _CALL_SECONDS)


async def _first_listed(api: Dialect, client: Any) -> str | None:
    async for listed in api.batches(client):
        return str(listed.id)
    return None


def _by_key(batch: Batch, results: BatchResults | None) -> BatchResults | None:
    if results is None:
        return None
    keys = {_request_id(batch, key): key for key in batch.keys}
    ours = {keys[name]: answer for name, answer in results.answers.items() if name in keys}
    return BatchResults(ours, results.cut_short)


def _request_id(batch: Batch, key: str) -> str:
    return f"{batch.token}-{key}"
