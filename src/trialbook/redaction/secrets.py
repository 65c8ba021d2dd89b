"""Masks the secrets that trialbook was handed, wherever they turn up again."""

import re
from base64 import b64encode
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import msgspec

from trialbook.records.base import to_json
from trialbook.records.limits import MAX_REASON_CHARS, clip
from trialbook.records.outside_json import whole_characters

MASK = "[masked]"
# Shorter values are placeholders ("none", "test"), and masking them would garble replies.
_SHORTEST_SECRET = 8
_URL_PASSWORD = re.compile(r"(://[^\s/:@\"\\]{0,256}:)[^\s/@\"\\]{1,1024}@")
_SECRET_NAME = re.compile(
    r"auth(?!ors?(?![a-z]))|key(?!word)|token|secret|passw|cookie|credential|^sig|^code$", re.I
)
REFERENCE = re.compile(r"\$\{[^}]*\}|\$(input|messages|session_id)\b")
# What stands around a variable in `Bearer ${KEY}` and `session=${KEY}`.
_WRAPPING = re.compile(r"^[\w-]+ |[\w-]+=|\W")


def names_a_secret(name: str) -> bool:
    """Whether a header, parameter or variable of this name usually holds a secret."""
    return bool(_SECRET_NAME.search(name))


def is_typed_secret(name: str, value: str) -> bool:
    """Whether a setting holds a secret itself, and not only variables that name one."""
    typed = REFERENCE.sub("", value)
    return names_a_secret(name) and bool(typed if typed == value else _WRAPPING.sub("", typed))


def without_credentials(url: str) -> str:
    """The address with no user, password or secret parameter."""
    parts = urlsplit(url)
    query = "&".join(p for p in parts.query.split("&") if not names_a_secret(p.partition("=")[0]))
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query=query).geturl()


class Secrets:
    def __init__(self) -> None:
        self._values: list[str] = []
        self._encoded: list[str] = []

    def __bool__(self) -> bool:
        return bool(self._values)

    def add(self, value: str) -> None:
        """Of a web address only the credentials are secret: replies may well link to it."""
        if re.match(r"https?://[^\s\[\]]+$", value):
            self._add_credentials(value)
        elif len(value) >= _SHORTEST_SECRET:
            spellings = {value, quote(value, safe=""), to_json(value)[1:-1]}
            self._values = sorted({*self._values, *spellings}, key=len, reverse=True)
            self._encoded = [to_json(each)[1:-1] for each in self._values]

    def add_header(self, name: str, value: str) -> None:
        if names_a_secret(name) and value.strip():
            self.add(value.split()[-1])

    def _add_credentials(self, url: str) -> None:
        parts = urlsplit(url)
        if parts.username is not None:
            user, password = unquote(parts.username), unquote(parts.password or "")
            self.add(password or user)
            self.add(b64encode(f"{user}:{password}".encode()).decode())
        for name, value in parse_qsl(parts.query):
            if names_a_secret(name):
                self.add(value)

    def mask_text(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, MASK)
        return _URL_PASSWORD.sub(rf"\1{MASK}@", text) if "@" in text else text

    def tidy(self, text: str, most: int = MAX_REASON_CHARS) -> str:
        """A message fit to store. It is masked first, since half a secret is not recognised."""
        return clip(self.mask_text(whole_characters(text)), most)

    def mask[T](self, record: T) -> T:
        """The record with secrets masked in all its text; the same object if it holds none."""
        encoded = to_json(record)
        if not self.found_in(encoded) and not ("@" in encoded and _URL_PASSWORD.search(encoded)):
            return record
        return msgspec.convert(self._mask_all(msgspec.to_builtins(record)), type(record))

    def found_in(self, encoded: str) -> bool:
        """Whether JSON text holds one of the known values."""
        return bool(self._encoded) and any(value in encoded for value in self._encoded)

    def _mask_all(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.mask_text(value)
        if isinstance(value, dict):
            return {self.mask_text(key): self._mask_all(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._mask_all(item) for item in value]
        return value
