"""YAML: a list of objects, the same under one key, or one object a document.

Values are built from the parser's events, since loading would lose each object's line and turn
the phrase `12.50` into 12.5.
"""

import re
from collections.abc import Iterator
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from trialbook.records.limits import MAX_NESTING, MAX_SUITE_BYTES
from trialbook.records.outside_json import TOO_DEEP, unique_keys, whole_characters
from trialbook.suite.entries import Bare, Entry, no_break_hint, unfenced

_NULLS = ("", "~", "null", "Null", "NULL")
# What a value weighs beyond its text, so that aliases of empty things count too.
_BYTES_PER_VALUE = 32
_USUAL_CAUSES = "indent with spaces, and quote text that holds a colon or starts with a symbol"
_NUMBER_SIGN = re.compile(r"[ \t]{1,80}(#\d\w*)")
_LINE_BREAK = re.compile("[\n\x85\u2028\u2029]")


def read_yaml(text: str) -> Iterator[Entry]:
    entries = list(_entries(unfenced(text), pure=False))
    # The C parser is many times faster, but refuses a colon or question mark within [ ] and { }.
    if entries and _USUAL_CAUSES in (entries[-1].problem or ""):
        return _entries(unfenced(text), pure=True)
    return iter(entries)


def _entries(text: str, *, pure: bool) -> Iterator[Entry]:
    builder = _Builder(text, pure=pure)
    try:
        for document in builder.documents():
            wrapped = isinstance(document, dict) and list(document) == ["cases"]
            items = document["cases"] if wrapped else document
            for item in items if isinstance(items, list) else [items]:
                if item is not None:
                    yield Entry(builder.lines.get(id(item), 1), item)
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else builder.line
        hint = no_break_hint(text, line) or _USUAL_CAUSES
        yield Entry(line, problem=f"not valid YAML: {error.problem}; {hint}")
    except (YAMLError, ValueError, OverflowError, AssertionError) as error:  # ruamel raises all.
        yield Entry(builder.line, problem=f"not valid YAML: {str(error).splitlines()[0]}")


class _Builder:
    def __init__(self, text: str, *, pure: bool) -> None:
        self.line = 1
        self.lines: dict[int, int] = {}
        self._events: Iterator[Any] = YAML(typ="safe", pure=pure).parse(text)
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._size = 0
        self._deepest = 0
        self._text_lines = _LINE_BREAK.split(text) if _NUMBER_SIGN.search(text) else []

    def documents(self) -> Iterator[Any]:
        for event in self._events:
            if isinstance(event, events.NodeEvent):
                yield self._value(event, 0)

    def _value(self, event: Any, depth: int) -> Any:
        self.line = line = event.start_mark.line + 1
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise ValueError(f"*{event.anchor} names no anchor; quote text that starts with *")
            value, size, height = self._anchors[event.anchor]
            self._count(size, depth + height)
            return value
        size_before, deepest_before, self._deepest = self._size, self._deepest, depth
        self._count(_BYTES_PER_VALUE, depth)
        if event.tag and not str(event.tag).startswith("tag:yaml.org"):
            raise ValueError(f"the tag {event.tag} means nothing here; quote text starting with !")
        if isinstance(event, events.ScalarEvent):
            self._size += len(event.value)
            value = _scalar(event)
            if self._text_lines and not event.style:
                self._refuse_cut_text(event.end_mark)
        else:
            value = self._children(depth)
            if isinstance(event, events.MappingStartEvent):
                self.line = line
                value = _mapping(value[::2], value[1::2])
            self.lines[id(value)] = line
        if event.anchor:
            self._anchors[event.anchor] = (value, self._size - size_before, self._deepest - depth)
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _children(self, depth: int) -> list[Any]:
        children = []
        while not isinstance(event := next(self._events), events.CollectionEndEvent):
            children.append(self._value(event, depth + 1))
        return children

    def _refuse_cut_text(self, end: Any) -> None:
        """To YAML, `Where is order #41822?` ends before the number."""
        line = "".join(self._text_lines[end.line : end.line + 1])
        if cut := _NUMBER_SIGN.match(line, end.column):
            raise ValueError(
                f'"{cut[1]}" would start a comment; put the text in quotes, or a space after the #'
            )

    def _count(self, size: int, depth: int) -> None:
        self._size += size
        self._deepest = max(self._deepest, depth)
        if depth > MAX_NESTING:
            raise ValueError(TOO_DEEP)
        if self._size > MAX_SUITE_BYTES:
            raise ValueError(f"it expands past the limit of {MAX_SUITE_BYTES // 10**6} MB")


def _scalar(event: Any) -> str | None:
    if event.style or str(event.tag).endswith(":str"):
        return whole_characters(event.value)
    return None if event.value in _NULLS else Bare(event.value)


def _mapping(keys: list[Any], values: list[Any]) -> dict[str, Any]:
    if any(isinstance(key, dict | list) for key in keys):
        raise ValueError("a key is not text; quote text that starts with { or [")
    own = unique_keys([(str(key), value) for key, value in zip(keys, values, strict=True)])
    merged = own.pop("<<", [])
    for inherited in merged if isinstance(merged, list) else [merged]:
        if not isinstance(inherited, dict):
            raise ValueError("<< must merge a mapping")
        own = inherited | own
    return own
