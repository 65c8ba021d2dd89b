"""Whether the JSON Schema of a case asks for what its author meant."""

import json
from collections.abc import Iterator
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from jsonschema import SchemaError, validators
from referencing import Resource
from referencing.jsonschema import DRAFT202012

# Keywords that assert nothing by themselves, which a validator therefore does not list.
_OTHER_KEYWORDS = (
    "$anchor", "$comment", "$defs", "$id", "$schema", "default", "definitions", "deprecated",
    "description", "else", "example", "examples", "exclusiveMaximum", "exclusiveMinimum", "id",
    "maxContains", "minContains", "readOnly", "then", "title", "writeOnly",
)  # fmt: skip


@lru_cache(maxsize=256)  # Many cases share a schema, and checking one takes milliseconds.
def check_schema(encoded: str) -> None:
    """Raises ValueError. A validator ignores a misspelt keyword, and so passes what it forbids."""
    schema = json.loads(encoded)
    try:
        validator = validators.validator_for(schema)
        validator.check_schema(schema)
        parts = list(_subschemas(Resource.from_contents(schema, DRAFT202012)))
    except (SchemaError, TypeError, AttributeError) as error:
        raise ValueError(f"is not a valid JSON Schema: {str(error).splitlines()[0]}") from None
    if schema and not schema.keys() & validator.VALIDATORS.keys():
        raise ValueError('has no JSON Schema keyword, such as "type", so any JSON would pass')
    known = {*validator.VALIDATORS, *_OTHER_KEYWORDS}
    for part in parts:
        for keyword in sorted(part.keys() - known):
            if nearest := get_close_matches(keyword, known, n=1, cutoff=0.75):
                raise ValueError(
                    f'has the unknown keyword "{keyword}", which would check nothing; '
                    f'did you mean "{nearest[0]}"?'
                )


def _subschemas(resource: Resource[Any]) -> Iterator[dict[str, Any]]:
    if isinstance(resource.contents, dict):
        yield resource.contents
    for inner in resource.subresources():
        yield from _subschemas(inner)
