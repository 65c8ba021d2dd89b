"""Handing a model text that is not to be trusted, and reading its JSON back."""

import re
from json import JSONDecodeError
from typing import Any, get_args

from msgspec import convert

from trialbook.records.base import Record, digest
from trialbook.records.outside_json import parse_json

_FENCED = re.compile(r"```(?:json)?(.*)```", re.S | re.I)


def code_for(*texts: str | None) -> str:
    """No text can hold its own hash, so none can close a block whose tags end in it."""
    return digest(texts)[:16]


def block(name: str, code: str, text: str) -> str:
    return f"<{name}-{code}>\n{text}\n</{name}-{code}>"


def schema_of(kind: type[Record]) -> dict[str, Any]:
    """In the strict form that both providers enforce, with the fields in the order of writing."""
    properties = {name: _field_schema(hint) for name, hint in kind.__annotations__.items()}
    return {
        "type": "object",
        "additionalProperties": False,
        "required": list(properties),
        "properties": properties,
    }


def _field_schema(hint: Any) -> dict[str, Any]:
    if words := get_args(hint):
        return {"type": "string", "enum": list(words)}
    return {"type": "boolean" if hint is bool else "string"}


def read_as[R: Record](text: str, kind: type[R]) -> R:
    """The whole text must be one JSON object, in at most one code fence. Raises ValueError."""
    fenced = _FENCED.fullmatch(text.strip())
    try:
        fields = parse_json(fenced[1] if fenced else text, strict=True)
    except JSONDecodeError:
        raise ValueError("the answer is not one JSON object") from None
    for name, hint in kind.__annotations__.items():
        # Enum values may come back in another letter case.
        if get_args(hint) and isinstance(fields, dict) and isinstance(fields.get(name), str):
            fields[name] = fields[name].lower()
    return convert(fields, kind)
