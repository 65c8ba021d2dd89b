"""`--input-path`, `--output-path` and `--id-path`: where an application keeps these."""

from collections.abc import Callable
from typing import Any

lazy import jmespath

from trialbook.importers.traces.loose import Fields, decoded, fields, first, name
from trialbook.importers.traces.messages import Said, as_text, read_messages
from trialbook.records.errors import UsageError

_CASE_IDS = ("case_id", "trialbook.case_id")


class Paths:
    """A path is JMESPath, tried on a record's input or output and then on the whole record."""

    def __init__(
        self, input: str | None = None, output: str | None = None, id: str | None = None
    ) -> None:
        self.input = _compiled("--input-path", input)
        self.output = _compiled("--output-path", output)
        self._id = _compiled("--id-path", id)

    def asked(self, record: Fields) -> list[Said]:
        return _said(self.input, record, "input", "user")

    def answered(self, record: Fields) -> list[Said]:
        return _said(self.output, record, "output", "assistant")

    def case_id(self, record: Fields) -> str | None:
        if self._id:
            return name(_search(self._id, record, "metadata"))
        return name(first(record, *_CASE_IDS) or first(fields(record.get("metadata")), *_CASE_IDS))


def _compiled(option: str, path: str | None) -> Callable[[Any], Any] | None:
    if not path:
        return None
    try:
        return jmespath.compile(path.removeprefix("$.").removeprefix(".")).search
    except ValueError as error:
        raise UsageError(f"{option} is not JMESPath, such as request.text: {error}") from None


def _said(path: Callable[[Any], Any] | None, record: Fields, side: str, role: str) -> list[Said]:
    found = _search(path, record, side) if path else None
    if isinstance(found, list) and (messages := read_messages(found, role)):
        return messages
    return [Said(role, text)] if (text := as_text(found)) else []


def _search(path: Callable[[Any], Any], record: Fields, side: str) -> Any:
    whole = record | {key: decoded(record.get(key)) for key in ("input", "output", "metadata")}
    for place in (whole[side], whole):
        try:
            if place is not None and (found := path(place)) is not None and found is not whole:
                return found
        except ValueError, TypeError:  # A function met a record of another shape.
            continue
    return None
