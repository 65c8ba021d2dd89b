"""What a model API is to the rest of trialbook: one call, made once, with no retry."""

from typing import Any, Protocol

from trialbook.records.base import Record
from trialbook.records.case import Message
from trialbook.records.settings import ModelSettings
from trialbook.records.trial import Usage


class Endpoint(Record, frozen=True):
    """A model and how to reach it, with variables expanded. It holds a key: never store it."""

    provider: str
    model: str
    base_url: str
    api_key: str | None
    headers: dict[str, str]
    settings: ModelSettings


class Prompt(Record, frozen=True):
    messages: tuple[Message, ...]
    system: str | None = None
    schema: dict[str, Any] | None = None


class Completion(Record, frozen=True):
    """`unusable` says why the text is no whole answer. Its tokens are still paid for."""

    text: str
    model: str | None
    usage: Usage | None
    unusable: str | None = None


class Dialect(Protocol):
    """One provider's API. Each is a module, which imports its SDK."""

    def connect(self, endpoint: Endpoint) -> Any: ...

    def request(self, endpoint: Endpoint, prompt: Prompt) -> dict[str, Any]: ...

    def send(self, client: Any, request: dict[str, Any]) -> Any:
        """The SDK's streaming response, so that we can bound what is read."""

    def read(self, reply: Any) -> Completion: ...

    def is_spent_quota(self, status: int, error: dict[str, Any]) -> bool: ...
