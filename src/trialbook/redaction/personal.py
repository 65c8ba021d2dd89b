"""Replaces personal data in what is written for git.

A Redactor serves one case, label or log entry. Within it a value always gets the same stand-in,
so that a check which names the value still holds for the input which names it.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import regex

from trialbook.records.outside_json import parse_json
from trialbook.records.redaction import RedactionSettings
from trialbook.records.settings import as_tuple
from trialbook.redaction.escapes import Unescaped
from trialbook.redaction.labels import announced, describes_a_person, kind_held, kind_of_field
from trialbook.redaction.recognisers import LETTER, recognisers
from trialbook.redaction.stand_ins import stand_in

_TOKEN = regex.compile(rf"[{LETTER}]+|\S")
_WORD_GOES_ON = regex.compile(rf"(?<=[{LETTER}])[{LETTER}]")
_FEW = 50
_SHORTEST_LABELLED = len("Ms Li")
_NAME_WORD = regex.compile(r"\w[\w'\u2019]*\w")
_NOBODY = re.compile(
    r"user|assistant|system|tool|agent|default|anonymous|unknown|guest|test|admin|customer|none"
    r"|all|bot|web|app|api|email|phone|sms|chat|human|premium|standard"
    r"|null|true|false|string|n/a|mrs?|ms|dr|the|and|van|von|der|[\W_]*|\[masked\]|\$?\{.*\}|<.*>",
    re.I,
)
# Names that are also words are replaced only with their capital.
_ALSO_A_WORD = re.compile(
    r"[a-z]{2}|will|may|mark|bill|grant|rose|pat|sue|rob|art|hope|joy|max|page|price|long|young"
    r"|white|black|brown|green|king|day|love|read|best|case|card|cash|chase|park|hall|field|can"
)


class _Value(NamedTuple):
    kind: str
    identity: str


class Redactor:
    def __init__(self, settings: RedactionSettings) -> None:
        self.replaced: Counter[str] = Counter()
        """How many different values of each kind were replaced."""
        self._settings = settings
        self._recognisers = recognisers(settings)
        self._signs = {each.sign for each in self._recognisers}
        self._kept = {value.lower() for value in settings.keep}
        self._stand_ins: dict[_Value, str] = {}
        self._issued: Counter[str] = Counter()
        self._recognised: dict[str, list[tuple[int, int, _Value]]] = {}
        self._spellings: dict[str, _Value] = {}
        self._lengths: dict[str, set[int]] = {}

    def redact(self, value: Any) -> Any:
        """Text, or any JSON data, with stand-ins. Give it the whole case in one call, since a
        value may be recognisable in one place only."""
        if not self._settings.enabled:
            return value
        for text in _texts(value):
            self._recognise(text)
        self.learn(value)
        return self._replace(value)

    def learn(self, value: Any, field: str = "", parent: str = "") -> None:
        """Notes the values that are labelled as private, in something that need not itself be
        written, like a tool's result."""
        if not value or not self._settings.enabled:
            return
        if isinstance(value, dict):
            owner = "user" if "name" in value and describes_a_person(value) else field
            for key, item in value.items():
                self.learn(item, str(key), owner if key == "name" else field)
        elif isinstance(value, list | tuple):
            for item in value:
                self.learn(item, field, parent)
        elif isinstance(value, str):
            if (data := _as_data(value)) is not None:
                self.learn(data, field, parent)
            elif field and (kind := kind_held(value, field, parent)):
                self.know(kind, value)
            elif len(value) >= _SHORTEST_LABELLED:
                for kind, labelled in announced(Unescaped(value).text):
                    self.know(kind, labelled)
        elif type(value) is int and (kind := kind_of_field(field, parent)):
            self.know(kind, str(value))

    def know(self, kind: str, value: str) -> None:
        """Marks a value as private, such as the `user` id or the `name` that a trace carries."""
        if kind in self._settings.skip or value.lower() in self._kept:
            return
        is_name = kind == "name" and "@" not in value
        words = _NAME_WORD.findall(value) if is_name else [value.strip()]
        for word in words:
            if len(word) >= (2 if kind == "name" else 3) and not _NOBODY.fullmatch(word):
                self._remember(word, self._spellings.get(word.lower(), _Value(kind, word.lower())))

    def _recognise(self, text: str) -> None:
        if text in self._recognised:
            return
        found = self._recognised[text] = []
        plain = Unescaped(text)
        rest, lowered = plain.text, plain.text.lower()
        signs = {sign for sign in self._signs if sign.search(lowered)}
        for kind, sign, find in self._recognisers if signs else ():
            if sign not in signs or not (spans := list(find(rest))):
                continue
            rest = _spliced(rest, [(a, b, "\0" * (b - a)) for a, b, _ in spans])
            for start, end, identity in spans:
                found.append((*plain.span(start, end), value := _Value(kind, identity)))
                self._remember(plain.text[start:end], value)

    def _remember(self, spelling: str, value: _Value) -> None:
        if first := _TOKEN.match(spelling):
            self._spellings[spelling.lower()] = value
            self._lengths.setdefault(first[0].lower(), set()).add(len(spelling))

    def _replace(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._replace_text(value)
        if isinstance(value, dict):
            return {self._replace(key): self._replace(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._replace(item) for item in value]
        if type(value) is int and str(value) in self._spellings:
            return self._stand_in(self._spellings[str(value)], str(value))
        return value

    def _replace_text(self, text: str) -> str:
        spans = [*self._recognised.get(text, ()), *self._known_in(text)]
        # As written too, since the `\n` of `C:\nancy` is no line break.
        if self._spellings and (plain := Unescaped(text)).text != text:
            spans += [(*plain.span(a, b), value) for a, b, value in self._known_in(plain.text)]
        if not spans:
            return text
        changes: list[tuple[int, int, str]] = []
        for start, end, value in sorted(spans, key=lambda span: (span[0], -span[1])):
            if not changes or start >= changes[-1][1]:
                changes.append((start, end, self._stand_in(value, text[start:end])))
            elif end > changes[-1][1]:  # Of two values that overlap, neither may leave a part.
                changes[-1] = (changes[-1][0], end, changes[-1][2])
        return _spliced(text, changes)

    def _known_in(self, text: str) -> Iterator[tuple[int, int, _Value]]:
        for start, length in self._candidates(text):
            written = text[start : start + length]
            value = self._spellings.get(written.lower())
            if (
                value
                and not _WORD_GOES_ON.match(text, start)
                and not _WORD_GOES_ON.match(text, start + length)
                and not (value.kind == "name" and _ALSO_A_WORD.fullmatch(written))
            ):
                yield start, start + len(written), value

    def _candidates(self, text: str) -> Iterator[tuple[int, int]]:
        """Where a known value may start, and its length. Many values are looked up by their first
        word, so that time does not grow with their number."""
        if len(self._spellings) < _FEW and len(lowered := text.lower()) == len(text):
            for spelling in self._spellings:
                start = -1
                while (start := lowered.find(spelling, start + 1)) >= 0:
                    yield start, len(spelling)
            return
        for token in _TOKEN.finditer(text):
            for length in self._lengths.get(token[0].lower(), ()):
                yield token.start(), length

    def _stand_in(self, value: _Value, written: str) -> str:
        if written.lower() in self._kept:
            return written
        if value not in self._stand_ins:
            self._stand_ins[value] = self._new_stand_in(value, written)
            if self._stand_ins[value] != written:
                self.replaced[value.kind] += 1
        return self._stand_ins[value]

    def _new_stand_in(self, value: _Value, written: str) -> str:
        own = self._settings.patterns.get(value.kind)
        offered = as_tuple(own.use) if own else ()
        if written in offered:
            return written
        for each in offered:
            if each not in self._stand_ins.values() and each.lower() not in self._spellings:
                return each
        self._issued[value.kind] += 1
        return stand_in(value.kind, self._issued[value.kind], written)


def hidden(value: Any, name: str) -> Any:
    """Data that is already redacted, with one more name replaced. Its stand-ins stay."""
    redactor = Redactor(RedactionSettings())
    taken = (int(n) for text in _texts(value) for n in re.findall(r"\bName(\d{1,6})\b", text))
    redactor._issued["name"] = max(taken, default=0)
    redactor.know("name", name)
    return redactor._replace(value)


def describe_replaced(replaced: Mapping[str, int]) -> str:
    """Such as `2 email, 1 phone`; empty when nothing was replaced."""
    return ", ".join(f"{count} {kind}" for kind, count in sorted(replaced.items()))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.items() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif type(value) is int and 10**13 <= value < 10**19:  # Long enough for a card's number.
        yield str(value)


def _as_data(text: str) -> Any:
    if text.lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            return parse_json(text)
    return None


def _spliced(text: str, changes: list[tuple[int, int, str]]) -> str:
    pieces: list[str] = []
    position = 0
    for start, end, new in changes:
        pieces += text[position:start], new
        position = end
    return "".join([*pieces, text[position:]])
