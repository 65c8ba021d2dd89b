"""Reading what a model API sends, which may be anything."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from trialbook.providers.base import Completion
from trialbook.records.errors import CallError
from trialbook.records.outside_json import parse_json


def read_completion(read: Callable[[Any], Completion], reply: Any) -> Completion | CallError:
    with suppress(LookupError, TypeError, AttributeError):
        completion = read(reply)
        if isinstance(completion.text, str) and isinstance(completion.model, str | None):
            return completion
    return CallError(f"the reply is not what this API sends: {reply}")


def has_ended(status: str, at_work: tuple[str, ...], ended: tuple[str, ...]) -> bool:
    """A status that is neither would be waited on for ever."""
    if status not in at_work + ended:
        raise CallError(f"the batch has an unknown status: {status}")
    return status in ended


def result_lines(content: bytes) -> Iterator[tuple[str, dict[str, Any]]]:
    """A batch's results, with their ids. A line that cannot be read is a missing result."""
    for line in content.splitlines():
        with suppress(ValueError, LookupError, TypeError):
            result = parse_json(line.decode(errors="replace"))
            yield str(result["custom_id"]), result


def part_of(value: Any, *path: str) -> dict[str, Any]:
    """The object at a path, or an empty one."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}
