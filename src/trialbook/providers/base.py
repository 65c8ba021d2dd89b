"""What a model API is to the rest of trialbook: one call, made once, with no retry."""

from collections.abc import AsyncIterable, Collection, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Protocol, Self

from trialbook.records.base import Record
from trialbook.records.case import Message
from trialbook.records.errors import CallError, RejectedError
from trialbook.records.settings import ModelSettings
from trialbook.records.trial import Usage

# Some 512 tokens, the shortest start that any model caches. Marking a start that is too short
# for its model costs nothing.
_SHORTEST_CACHED = 2000


class Endpoint(Record, frozen=True):
    """A model and how to reach it, with variables expanded. It holds a key: never store it."""

    provider: str
    model: str
    base_url: str
    api_key: str | None
    headers: dict[str, str]
    settings: ModelSettings


class Prompt(Record, frozen=True):
    """`cache_after` holds offsets into a lone message's text, up to which other prompts will be
    the same. It is None where caching is left to the provider."""

    messages: tuple[Message, ...]
    system: str | None = None
    schema: dict[str, Any] | None = None
    cache_after: tuple[int, ...] | None = None

    @classmethod
    def of_blocks(
        cls, system: str, blocks: Sequence[str], schema: dict[str, Any], reused: Collection[int]
    ) -> Self:
        """`reused` says after how many blocks other prompts part ways with this one."""
        text = "\n\n".join(blocks)
        shortest = _SHORTEST_CACHED - len(system)
        ends = (len("\n\n".join(blocks[:count])) for count in sorted(reused))
        marks = tuple(end for end in ends if end >= shortest)
        message = {"role": "user", "content": text}
        return cls((message,), system, schema, marks if len(text) >= shortest else None)

    def marked(self, mark: Mapping[str, Any]) -> Sequence[Message]:
        """The messages, with the provider's mark on each part that ends a start to be cached."""
        if not self.cache_after:
            return self.messages
        (message,) = self.messages
        text = message["content"]
        parts = []
        for start, end in pairwise(sorted({0, *self.cache_after, len(text)})):
            parts.append({"type": "text", "text": text[start:end]})
            if end in self.cache_after:
                parts[-1].update(mark)
        return [{**message, "content": parts}]


class Completion(Record, frozen=True):
    """`unusable` says why the text is no whole answer. Its tokens are still paid for."""

    text: str
    model: str | None
    usage: Usage | None
    unusable: str | None = None


class BatchResults(NamedTuple):
    """`cut_short` says why the batch as a whole went unfinished, if asking again is no cure."""

    answers: Mapping[str, Completion | CallError]
    cut_short: str | None = None


class NotFoundError(RejectedError):
    """The server has no such thing, or no such API."""


class Dialect(Protocol):
    """One provider's API. Each is a module, which imports its SDK."""

    def connect(self, endpoint: Endpoint) -> Any: ...

    def request(self, endpoint: Endpoint, prompt: Prompt) -> dict[str, Any]: ...

    def send(self, client: Any, request: dict[str, Any]) -> Any:
        """The SDK's streaming response, so that we can bound what is read."""

    def read(self, reply: Any) -> Completion: ...

    def is_spent_quota(self, status: int, error: dict[str, Any]) -> bool: ...

    def batches(self, client: Any) -> AsyncIterable[Any]:
        """The account's batches, newest first."""

    def may_be(self, listed: Any, token: str, size: int) -> bool:
        """Whether a listed batch can be the one that was submitted with this token."""

    async def submit(self, client: Any, token: str, requests: Mapping[str, Any]) -> str:
        """Takes requests by their ids, and returns the id of the batch."""

    async def results(self, client: Any, batch_id: str) -> BatchResults | None:
        """By the requests' ids. None until the batch has ended."""
