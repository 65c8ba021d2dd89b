"""What all records share: immutability, a stable hash and one spelling of time."""

from datetime import UTC, datetime
from hashlib import blake2b

import msgspec

_canonical = msgspec.json.Encoder(order="sorted")


class Record(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """Defaults are left out when encoded, so a new optional field changes no stored hash."""


class Table(Record, frozen=True, forbid_unknown_fields=True):
    """Settings. A misspelt key is refused, since ignoring it would change results in silence."""


def digest(value: object) -> str:
    """A hash of bytes, or of any JSON value or record whatever the order of its keys."""
    content = value if isinstance(value, bytes) else _canonical.encode(value)
    return blake2b(content, digest_size=12).hexdigest()


def to_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def now() -> str:
    """UTC to the millisecond, in a form that sorts as text and that SQLite's dates read."""
    return datetime.now(UTC).isoformat(timespec="milliseconds")[:-6] + "Z"
