"""JSON Schemas for editors, made from the readers of the fields and the records of the settings."""

from typing import Any

import msgspec

from trialbook.records.settings import Settings
from trialbook.suite import values
from trialbook.suite.case_fields import CASE_READERS, Readers, read_id
from trialbook.suite.task_fields import LIMIT_READERS, TASK_READERS

Schema = dict[str, Any]

_DRAFT = "http://json-schema.org/draft-07/schema#"  # The newest that all the usual editors know.
# An editor takes `12.50` and `true` for what they look like, where we keep them as typed.
_TEXT: Schema = {"type": ["string", "number", "boolean"]}
_COUNT: Schema = {"type": "integer", "minimum": 0}


def _one_or_list(item: Schema) -> Schema:
    return {"if": {"type": "array"}, "then": {"items": item}, "else": item}


def _object(properties: Schema, *required: str) -> Schema:
    closed = {"type": "object", "properties": properties, "additionalProperties": False}
    return closed | ({"required": list(required)} if required else {})


def _text_or(table: Schema) -> Schema:
    return {"if": {"type": "object"}, "then": table, "else": _TEXT}


_TEXTS = _one_or_list(_TEXT)
_CALLS = _one_or_list(_text_or(_object({"name": _TEXT, "arguments": {"type": "object"}}, "name")))
_BY_READER: dict[Any, Schema] = {
    **dict.fromkeys((read_id, values.text, values.filled, values.name), _TEXT),
    **dict.fromkeys((values.phrases, values.names), _TEXTS),
    values.data: {},
    values.flag: {"type": "boolean"},
    values.count: _COUNT,
    values.amount: {"type": "number", "minimum": 0},
}
# The fields that have a reader of their own.
_BY_FIELD: dict[str, Schema] = {
    **dict.fromkeys(("must_match", "must_not_match", "must_cite", "rubric"), _TEXTS),
    **dict.fromkeys(("setup", "check", "junit", "may_skip", "protected", "allowed_paths"), _TEXTS),
    **{name: {"type": ["boolean", "object"]} for name in ("must_be_json", "must_contain_json")},
    "input": _one_or_list(_text_or({"required": ["role"]})),
    "must_call": _CALLS,
    "must_not_call": _CALLS,
    "max_tool_calls": _COUNT | {"type": ["integer", "null"]},
    "must_include": _TEXTS,
    "must_not_include": _TEXTS,
    "must_include_any": _one_or_list(_TEXTS),
    "expected": {},
    "workdir": _TEXT,
    "services": _one_or_list(_text_or(_object({"start": _TEXT, "ready": _TEXT}, "start"))),
    "timeout": {"type": ["number", "string"]},
    "expect": {"enum": ["refuse", "clarify"]},
}


def _properties(readers: Readers) -> Schema:
    def schema_of(name: str) -> Schema:
        if name == "limits":
            return _object(_properties(LIMIT_READERS))
        return _BY_FIELD[name] if name in _BY_FIELD else _BY_READER[readers[name]]

    return {name: schema_of(name) for name in readers}


def _cases() -> Schema:
    given = [{"required": [name]} for name in ("input", "turns", "user")]
    case = {"$ref": "#/definitions/case"}
    wrapped = _object({"cases": {"type": "array", "items": case}})
    return {
        "if": {"type": "object", "required": ["cases"]},
        "then": wrapped,
        "else": _one_or_list(case),
        "definitions": {"case": _object(_properties(CASE_READERS), "id") | {"oneOf": given}},
    }


def _settings() -> Schema:
    _, tables = msgspec.json.schema_components([Settings], ref_template="#/definitions/{name}")
    top = tables.pop(Settings.__name__)
    shared = {k: v for k, v in _properties(TASK_READERS).items() if k not in ("id", "prompt")}
    top["properties"]["tasks"] = _object(shared)
    return {**top, "definitions": tables}


def all_schemas() -> dict[str, Schema]:
    made = {
        "cases": _cases(),
        "task": _object(_properties(TASK_READERS), "prompt"),
        "settings": _settings(),
    }
    return {
        kind: {"$schema": _DRAFT, **schema, "title": f"trialbook {kind}"}
        for kind, schema in made.items()
    }
