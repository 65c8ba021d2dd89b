"""Reading other programs' JSON, in which any field may be missing or of another type."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from math import isfinite
from typing import Any

from trialbook.records.outside_json import parse_json

Fields = dict[str, Any]


def decoded(value: Any) -> Any:
    """JSON that was stored as text, once or several times over. Other text stays as it is."""
    while isinstance(value, str) and value.lstrip()[:1] in ("{", "[", '"'):
        try:
            value = parse_json(value)
        except ValueError:
            break
    return value


def fields(value: Any) -> Fields:
    value = decoded(value) if type(value) is str else value
    return value if type(value) is dict else {}


def objects(value: Any) -> list[Fields]:
    return [each for each in value if type(each) is dict] if type(value) is list else []


def first(record: Mapping[str, Any], *names: str) -> Any:
    for name in names:
        if name in record and (value := record[name]) is not None and value != "":
            return value
    return None


def name(value: Any) -> str | None:
    return str(value) if type(value) in (str, int) and value != "" else None


def number(value: Any) -> float | None:
    if value is not None:
        with suppress(TypeError, ValueError, OverflowError):
            if isfinite(read := float(value)):
                return read
    return None


def amount(value: Any) -> float | None:
    return read if (read := number(value)) is not None and read >= 0 else None


def epoch_seconds(value: Any) -> float | None:
    """From ISO 8601, or from a count of seconds, milli-, micro- or nanoseconds."""
    if isinstance(value, str) and not value.isdigit():
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(value)
            value = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    if (count := number(value)) is None or count < 0:
        return None
    while count > 1e11:
        count /= 1000
    return count


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"
