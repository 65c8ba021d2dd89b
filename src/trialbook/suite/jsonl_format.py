"""JSON Lines: one object a line."""

from collections.abc import Iterator
from json import JSONDecodeError

from trialbook.records.outside_json import parse_json
from trialbook.suite.entries import Entry, unfenced


def read_jsonl(text: str) -> Iterator[Entry]:
    # Not splitlines(): it also breaks at U+2028 and the like, which JSON strings may hold.
    for number, line in enumerate(unfenced(text).split("\n"), 1):
        # Files joined with `cat` keep their byte-order marks.
        content = line.strip().removeprefix("\ufeff")
        if not content or content.startswith(("#", "//")):
            continue
        if content in ("[", "{"):
            yield Entry(number, problem="put each object on one line of its own, or use YAML")
            return
        try:
            yield Entry(number, parse_json(content, strict=True))
        except JSONDecodeError as error:
            yield Entry(number, problem=f"not valid JSON: {error.msg} (column {error.colno})")
        except ValueError as error:
            yield Entry(number, problem=str(error))
