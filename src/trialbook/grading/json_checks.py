"""Whether a reply is JSON, or holds a JSON object, that fits a schema."""

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec
lazy from jsonschema import exceptions, validators
lazy from referencing import Registry

from trialbook.records.errors import describe
from trialbook.records.outside_json import parse_json
from trialbook.records.trial import Problem

MAX_EMBEDDED_OBJECTS = 1_000

Schema = bool | dict[str, Any]
Findings = Iterator[str | Problem]

_OBJECT_START = re.compile(r'\{\s*["}]')


def whole_json_findings(schema: Schema, text: str) -> Findings:
    try:
        msgspec.json.decode(text, type=msgspec.Raw)  # Python's reader lets NaN through.
        value = parse_json(text)
    except (ValueError, RecursionError) as error:
        yield f"not JSON: {str(error).removeprefix('JSON is malformed: ')}"
        return
    if isinstance(schema, dict):
        yield from _schema_findings(schema, value)


def embedded_json_findings(schema: Schema, text: str) -> Findings:
    """One outermost object must fit. A whole part of a broken object does not count."""
    findings: list[str | Problem] = []
    position = 0
    for _ in range(MAX_EMBEDDED_OBJECTS):
        if not (start := _OBJECT_START.search(text, position)):
            yield from findings or ["no JSON object in the reply"]
            return
        try:
            _, position = json.JSONDecoder().raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            position = max(start.end(), getattr(error, "pos", len(text)))
            continue
        if not (found := list(whole_json_findings(schema, text[start.start() : position]))):
            return
        findings = findings or found
    yield f"no fitting JSON object among the first {MAX_EMBEDDED_OBJECTS:,}"


def _schema_findings(schema: dict[str, Any], value: Any) -> Findings:
    # An empty registry keeps a remote $ref from being fetched.
    kind = validators.validator_for(schema)
    validator = kind(schema, registry=Registry(), format_checker=kind.FORMAT_CHECKER)
    try:
        if error := exceptions.best_match(validator.iter_errors(value)):
            yield f"JSON does not fit the schema at {error.json_path}: {error.message}"
    except Exception as error:  # A schema can be valid and still refer to nothing, or to itself.
        yield Problem("harness", f"the schema cannot be applied: {describe(error)}")
