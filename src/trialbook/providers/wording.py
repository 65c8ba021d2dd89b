"""Handing a model text that is not to be trusted, and reading its JSON back."""

import re
from typing import Any

from trialbook.records.base import digest
from trialbook.records.outside_json import parse_json

_FENCED = re.compile(r"```(?:json)?(.*)```", re.S | re.I)


def code_for(*texts: str | None) -> str:
    """No text can hold its own hash, so none can close a block whose tags end in it."""
    return digest(texts)[:16]


def block(name: str, code: str, text: str) -> str:
    return f"<{name}-{code}>\n{text}\n</{name}-{code}>"


def only_json(text: str) -> Any:
    """The whole text must be one JSON value, in at most one code fence. Raises ValueError."""
    fenced = _FENCED.fullmatch(text.strip())
    return parse_json(fenced[1] if fenced else text, strict=True)
