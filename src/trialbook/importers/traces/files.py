"""The records of a file of JSON or JSON Lines, read a piece at a time."""

import gzip
import zlib
from collections.abc import Iterator, Sequence
from itertools import starmap
from json import JSONDecodeError
from pathlib import Path
from typing import IO, Any

from trialbook.records.errors import UsageError
from trialbook.records.limits import MAX_NESTING
from trialbook.records.outside_json import TOO_DEEP, parse_json
from trialbook.suite.files import shown

MAX_RECORD_BYTES = 256_000_000
# A longer first line may be a whole document, and is streamed, `_HELD` items of a list at a time.
_WHOLE_BYTES = 4_000_000
_HELD = 20
_MARK = b"\xef\xbb\xbf"
_SUFFIXES = (".json", ".jsonl", ".ndjson", ".json.gz", ".jsonl.gz", ".ndjson.gz")
_LISTS = (
    *("resourceSpans", "resource_spans", "batches", "scopeSpans", "scope_spans", "spans"),
    *("instrumentationLibrarySpans", "resourceLogs", "scopeLogs", "logRecords"),
    *("data", "traces", "conversations"),
)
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


def read_records(path: Path) -> Iterator[tuple[int | None, Any]]:
    """Each record, with its line if it has one of its own. Raises UsageError on broken JSON."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            lines = _Lines(file)
            for line, value in _by_line(lines) if lines.hold_records() else _streamed(lines):
                for record in _unwrapped(value):
                    yield line, record
    except _BrokenError as error:
        raise UsageError(f"{shown(path)}:{lines.number}: {error}") from None
    except (EOFError, zlib.error):
        raise UsageError(f"{shown(path)}: the file is cut short; export it again") from None
    except OSError as error:
        raise UsageError(f"{shown(path)}: cannot be read: {error.strerror or error}") from None


class _BrokenError(Exception):
    pass


class _Lines:
    """A file that knows which line was read last."""

    def __init__(self, file: IO[bytes] | gzip.GzipFile) -> None:
        self._file = file
        self.rewind()

    def rewind(self) -> None:
        self._file.seek(0)
        self.number, self.ended, self._at_line_start = 0, False, True

    def read(self, size: int) -> bytes:
        if not size:
            return b""
        piece = self._file.readline(size)
        self.number += self._at_line_start and bool(piece)
        self._at_line_start, self.ended = piece.endswith(b"\n"), not piece
        return piece.removeprefix(_MARK)

    def hold_records(self) -> bool:
        """Whether the first line is a value of its own, as in JSON Lines."""
        while (line := self.read(_WHOLE_BYTES)) and not line.strip():
            pass
        self.rewind()
        try:
            return not line or parse_json(line.decode()) is not None
        except ValueError:
            return False


def _by_line(lines: _Lines) -> Iterator[tuple[int | None, Any]]:
    while line := lines.read(MAX_RECORD_BYTES):
        if len(line) == MAX_RECORD_BYTES:
            raise _BrokenError(f"a line is limited to {MAX_RECORD_BYTES // 10**6} MB")
        try:
            if line.strip():
                yield lines.number, parse_json(line.decode())
        except JSONDecodeError as error:
            raise _not_json(f"{error.msg} (column {error.colno})", b"\n" not in line) from None
        except ValueError as error:
            raise _not_json(error, at_end=False) from None


def _streamed(lines: _Lines) -> Iterator[tuple[int | None, Any]]:
    import ijson  # type: ignore[import-untyped]

    try:
        for piece in _pieces(ijson.basic_parse(lines, multiple_values=True, use_float=True)):
            yield None, piece
    except (ijson.JSONError, UnicodeDecodeError) as error:
        said = error.args[0]
        said = said.decode(errors="replace") if isinstance(said, bytes) else str(error)
        raise _not_json(said.partition("\n")[0], lines.ended) from None


def _pieces(events: Iterator[tuple[str, Any]]) -> Iterator[Any]:
    """Builds each document, but hands on its lists of records bit by bit as they fill."""
    around: list[tuple[Any, str | None]] = []  # The open values, and the key being read in each.
    inner: Any = None
    key = None
    for event, value in events:
        if event == "map_key":
            key = value
            continue
        if event in ("start_map", "start_array"):
            around.append((inner, key))
            inner, key = {} if event == "start_map" else [], None
            if len(around) > MAX_NESTING:
                raise _BrokenError(TOO_DEEP)
            continue
        if event in ("end_map", "end_array"):
            value, (inner, key) = inner, around.pop()
        if key is not None:
            inner[key] = value
        elif inner is None:
            yield value
        else:
            if len(inner) == _HELD and all(starmap(_leads_to_records, (*around[1:], (inner, key)))):
                for waiting in (*(outer for outer, _ in around), inner):
                    if isinstance(waiting, list):
                        yield from waiting
                        waiting.clear()
            inner.append(value)


def _leads_to_records(value: Any, key: str | None) -> bool:
    if isinstance(value, list):
        return not _is_messages(value)
    return key in (*_LISTS, *_ENVELOPES) and value.keys().isdisjoint(_OF_A_RECORD)


def _is_messages(items: list[Any]) -> bool:
    return bool(items) and isinstance(items[0], dict) and "role" in items[0]


def _not_json(cause: object, at_end: bool) -> _BrokenError:
    if at_end:
        return _BrokenError("the file ends in the middle of a record; export it again")
    if isinstance(cause, UnicodeDecodeError):
        return _BrokenError("not UTF-8; save it as UTF-8")
    return _BrokenError(f"not valid JSON: {cause}; traces are read from JSON or JSON Lines")


def _unwrapped(value: Any) -> Iterator[Any]:
    if isinstance(value, list) and _is_messages(value):
        yield {"messages": value}
    elif isinstance(value, list):
        for each in value:
            yield from _unwrapped(each)
    elif inside := _inside(value):
        yield from _unwrapped(inside)
    elif not (isinstance(value, dict) and value.keys() <= _OF_AN_EMPTY_PAGE):
        yield value


def _inside(value: Any) -> list[Any]:
    """What a wrapper holds; nothing if the value is a record."""
    if not isinstance(value, dict) or not value.keys().isdisjoint(_OF_A_RECORD):
        return []
    lists = [inner for key in _LISTS if isinstance(inner := value.get(key), list) and inner]
    return lists + [value[key] for key in _ENVELOPES if _inside(value.get(key))]
