"""The records of a file of JSON or JSON Lines, read a piece at a time."""

import gzip
import zlib
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import Any

from trialbook.importers.traces.json_stream import TOO_LONG, JsonStream
from trialbook.records.errors import UsageError
from trialbook.records.limits import MAX_NESTING
from trialbook.records.outside_json import TOO_DEEP
from trialbook.suite.files import shown

_SUFFIXES = (".json", ".jsonl", ".ndjson", ".json.gz", ".jsonl.gz", ".ndjson.gz")
_LISTS = (
    "resourceSpans", "resource_spans", "batches", "scopeSpans", "scope_spans", "spans",
    "instrumentationLibrarySpans", "resourceLogs", "scopeLogs", "logRecords",
    "data", "traces", "conversations",
)  # fmt: skip
_ENVELOPES = ("result", "trace", "data")
_OF_A_RECORD = ("id", "messages", "steps", "observations", "input", "question", "prompt")
_OF_AN_EMPTY_PAGE = {*_LISTS, "resource", "scope", "schemaUrl", "meta"}


def trace_files(sources: Sequence[Path]) -> Iterator[Path]:
    for source in sources:
        if not source.is_dir():
            yield source
        elif files := sorted(p for p in source.rglob("*") if p.name.lower().endswith(_SUFFIXES)):
            yield from files
        else:
            raise UsageError(f"{shown(source)}: holds no .json or .jsonl file")


def read_records(path: Path) -> Iterator[Any]:
    """Raises UsageError if the file cannot be read to its end."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            stream = JsonStream(file, shown(path))
            while stream.peek():
                rest = yield from _early_records(stream, depth=0)
                yield from _unwrapped(rest)
    except EOFError, zlib.error:
        raise UsageError(f"{shown(path)}: the file is cut short; export it again") from None
    except OSError as error:
        raise UsageError(f"{shown(path)}: cannot be read: {error.strerror or error}") from None


def _early_records(stream: JsonStream, depth: int) -> Generator[Any, None, Any]:
    """Reads the next value and returns it. One that is too long to hold yields its records on the
    way, and is returned with only the last of each list."""
    if (value := stream.short_value()) is not TOO_LONG:
        return value
    if depth > MAX_NESTING:
        raise stream.error(TOO_DEEP)
    if stream.peek() == "[":
        items: list[Any] = []
        for _ in stream.items():
            if items and not _is_messages(items):
                yield from _unwrapped(items.pop())
            item = yield from _early_records(stream, depth + 1)
            items.append(item)
        return items
    if stream.peek() == "{":
        fields: dict[str, Any] = {}
        for key in stream.keys():  # noqa: SIM118
            if key in _LISTS + _ENVELOPES and _is_wrapper(fields):
                fields[key] = yield from _early_records(stream, depth + 1)
            else:
                fields[key] = stream.value()
        return fields
    return stream.value()


def _unwrapped(value: Any) -> Iterator[Any]:
    if isinstance(value, list) and _is_messages(value):
        yield {"messages": value}
    elif isinstance(value, list):
        for each in value:
            yield from _unwrapped(each)
    elif inside := _inside(value):
        for each in inside:
            yield from _unwrapped(each)
    elif not (isinstance(value, dict) and value.keys() <= _OF_AN_EMPTY_PAGE):
        yield value


def _inside(value: Any) -> list[Any]:
    """What a wrapper holds; nothing if the value is a record."""
    if not _is_wrapper(value):
        return []
    lists = [inner for key in _LISTS if isinstance(inner := value.get(key), list) and inner]
    return lists + [value[key] for key in _ENVELOPES if key in value and _inside(value[key])]


def _is_wrapper(value: Any) -> bool:
    return isinstance(value, dict) and value.keys().isdisjoint(_OF_A_RECORD)


def _is_messages(items: list[Any]) -> bool:
    return bool(items) and isinstance(items[0], dict) and "role" in items[0]
