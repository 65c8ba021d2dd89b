"""The records of a file of JSON or JSON Lines, read a piece at a time."""

import gzip
import re
import zlib
from collections.abc import Iterator, Sequence
from json import JSONDecodeError
from pathlib import Path
from typing import IO, Any

from trialbook.importers.traces.loose import fields
from trialbook.records.errors import UsageError
from trialbook.records.outside_json import parse_json
from trialbook.suite.files import shown

MAX_RECORD_BYTES = 256_000_000
# A larger document is not held whole, but read span by span.
_WHOLE_BYTES = 4_000_000
_MARK = b"\xef\xbb\xbf"
_SUFFIXES = (".json", ".jsonl", ".ndjson", ".json.gz", ".jsonl.gz", ".ndjson.gz")
_LISTS = (
    *("resourceSpans", "resource_spans", "batches", "scopeSpans", "scope_spans", "spans"),
    *("instrumentationLibrarySpans", "resourceLogs", "scopeLogs", "logRecords"),
    *("data", "traces", "conversations"),
)
_NO_WRAPPER = ("id", "messages", "steps", "observations")
_PLACE = re.compile(rf"(item\.?)?(((result|trace)\.)?({'|'.join(_LISTS)})\.item\.?)*")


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

    def is_small(self) -> bool:
        self._file.seek(_WHOLE_BYTES)
        small = not self._file.read(1)
        self.rewind()
        return small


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
        place = ""
        if not lines.is_small():
            place = _place_of_records(ijson.parse(lines))
            lines.rewind()
        for value in ijson.items(lines, place, multiple_values=True, use_float=True):
            yield None, value
    except (ijson.JSONError, UnicodeDecodeError) as error:
        said = error.args[0]
        said = said.decode(errors="replace") if isinstance(said, bytes) else str(error)
        raise _not_json(said.partition("\n")[0], lines.ended) from None


def _place_of_records(events: Iterator[tuple[str, str, Any]]) -> str:
    """The innermost of the known lists that the document opens with."""
    place = ""
    for prefix, event, value in events:
        if event == "start_map" and _PLACE.fullmatch(prefix):
            place = prefix
        elif prefix == place and (event == "end_map" or value in _NO_WRAPPER):
            break
    return place


def _not_json(cause: object, at_end: bool) -> _BrokenError:
    if at_end:
        return _BrokenError("the file ends in the middle of a record; export it again")
    if isinstance(cause, UnicodeDecodeError):
        return _BrokenError("not UTF-8; save it as UTF-8")
    return _BrokenError(f"not valid JSON: {cause}; traces are read from JSON or JSON Lines")


def _unwrapped(value: Any) -> Iterator[Any]:
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, list) and value and isinstance(value[0], dict) and "role" in value[0]:
            yield {"messages": value}
        elif isinstance(value, list):
            waiting += reversed(value)
        elif not isinstance(value, dict) or any(key in value for key in _NO_WRAPPER):
            yield value
        elif lists := [value[key] for key in _LISTS if isinstance(value.get(key), list)]:
            waiting += lists
        elif "resourceSpans" in (inner := fields(value.get("result") or value.get("trace"))):
            waiting.append(inner)
        elif not value.keys() <= {"resource", "scope", "schemaUrl"}:
            yield value
