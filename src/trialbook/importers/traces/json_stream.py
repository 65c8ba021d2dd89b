"""JSON values one after another, with only a window of the file in memory.

Python's own parser reads each value. A streaming parser such as ijson is slower, and refuses what
real exports hold: NaN, whole numbers beyond 64 bits, and half a surrogate pair.
"""

import codecs
import re
from collections.abc import Iterator
from io import BufferedIOBase
from json import JSONDecodeError
from typing import Any

from trialbook.records.errors import UsageError
from trialbook.records.outside_json import parse_json_at

MAX_RECORD_CHARS = 256_000_000
TOO_LONG = object()

_WINDOW = 500_000
# Files that were joined may each start with a byte-order mark.
_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
_CUT_TOKEN = re.compile(r"[\w\\.+-]*\s*\Z")
_ENDS_EARLY = "the file ends in the middle of a record; export it again"


class JsonStream:
    """Its methods raise UsageError, with `name` and the line, if the text is not JSON."""

    def __init__(self, file: BufferedIOBase, name: str) -> None:
        self._file, self._name = file, name
        self._decoder = codecs.getincrementaldecoder("utf-8")()
        self._text = ""
        self._at = 0
        self._first_line = 1
        self._holds_the_end = False

    def peek(self) -> str:
        """The next character other than white space; empty at the end."""
        while True:
            if len(self._text) - self._at < _WINDOW and not self._holds_the_end:
                self._read(_WINDOW)
            start = self._at
            self._at = _SPACE.match(self._text, start).end()  # type: ignore[union-attr]
            if self._at == start:
                return self._text[start : start + 1]

    def short_value(self) -> Any:
        """The next value, or TOO_LONG if it runs past the window, in which case it stays unread."""
        self.peek()
        try:
            value, self._at = parse_json_at(self._text, self._at)
        except JSONDecodeError as error:
            is_cut = error.msg.startswith("Unterminated") or _CUT_TOKEN.match(self._text, error.pos)
            if is_cut and not self._holds_the_end:
                return TOO_LONG
            self._at = error.pos
            raise self.error(_ENDS_EARLY) if is_cut else self._not_json(error.msg) from None
        except ValueError as error:
            raise self.error(str(error)) from None
        return value

    def value(self) -> Any:
        while (value := self.short_value()) is TOO_LONG:
            if (held := len(self._text) - self._at) > MAX_RECORD_CHARS:
                raise self.error(f"a record is limited to {MAX_RECORD_CHARS // 10**6} MB")
            self._read(held)
        return value

    def items(self, opening: str = "[", closing: str = "]") -> Iterator[None]:
        """Stops before each item of a list, for the caller to read it."""
        self._take(opening)
        if self.peek() != closing:
            yield
        while self._take("," + closing) == ",":
            yield

    def keys(self) -> Iterator[str]:
        """Stops before each value of an object, for the caller to read it."""
        for _ in self.items("{", "}"):
            if not isinstance(key := self.value(), str):
                raise self._not_json("Expecting a name in double quotes")
            self._take(":")
            yield key

    def error(self, problem: str) -> UsageError:
        line = self._first_line + self._text.count("\n", 0, self._at)
        return UsageError(f"{self._name}:{line}: {problem}")

    def _not_json(self, cause: str) -> UsageError:
        return self.error(f"not valid JSON: {cause}; traces are read from JSON or JSON Lines")

    def _take(self, allowed: str) -> str:
        if not (found := self.peek()):
            raise self.error(_ENDS_EARLY)
        if found not in allowed:
            raise self._not_json(f"Expecting {' or '.join(map(repr, allowed))}")
        self._at += 1
        return found

    def _read(self, size: int) -> None:
        self._first_line += self._text.count("\n", 0, self._at)
        self._text, self._at = self._text[self._at :], 0
        piece = self._file.read(size)
        self._holds_the_end = not piece
        try:
            # Bytes of a character that the end of the file cuts are dropped with their record.
            self._text += self._decoder.decode(piece)
        except UnicodeDecodeError as error:
            self._text += error.object[: error.start].decode()
            self._at = len(self._text)
            raise self.error("not UTF-8; save it as UTF-8") from None
