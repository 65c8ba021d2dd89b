"""`schema`."""

from typing import Any

import msgspec

from trialbook.records.errors import UsageError, unknown
from trialbook.suite.schemas import all_schemas


def schema(kind: str) -> dict[str, Any]:
    """The JSON Schema of `cases`, of a `task` or of the `settings`."""
    schemas = all_schemas()
    if kind not in schemas:
        raise UsageError(unknown("schema", kind, schemas))
    return dict(msgspec.json.decode(msgspec.json.encode(schemas[kind])))
