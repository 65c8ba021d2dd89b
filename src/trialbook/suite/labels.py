"""The labels file: read as people type it, and added to without touching what they typed."""

import json
from collections.abc import Container, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from trialbook.records.base import to_json
from trialbook.records.errors import UsageError, some_of
from trialbook.records.label import Example, Pair
from trialbook.suite import values
from trialbook.suite.case_fields import Readers, read_fields, read_id
from trialbook.suite.cases import read_entries
from trialbook.suite.entries import Cell, field_name
from trialbook.suite.files import read_text, shown, write_text
from trialbook.suite.jsonl_format import read_jsonl

_WORDS = {
    **dict.fromkeys(("pass", "passed", "y"), "pass"),
    **dict.fromkeys(("fail", "failed", "n"), "fail"),
    **{side: side for side in "ab"},
}


class Labels(NamedTuple):
    examples: list[Example]
    pairs: list[Pair]
    notes: list[str]


def labels_file(root: Path) -> Path:
    return root / "evals" / "labels.jsonl"


def usual_label_files(root: Path) -> list[Path]:
    """`review` writes the first, and a team may keep a spreadsheet beside it."""
    usual = (
        labels_file(root).with_suffix(f".{end}") for end in ("jsonl", "csv", "tsv", "yaml", "yml")
    )
    return [path for path in usual if path.is_file()]


def load_labels(paths: Sequence[Path]) -> Labels:
    """All problems are reported at once. A line that is there twice counts once."""
    problems: list[str] = []
    ignored: set[str] = set()
    places: dict[Example | Pair, str] = {}
    sampled: set[Example | Pair] = set()
    for path in paths:
        entries = list(read_entries(path, key_column="human"))
        # A spreadsheet has no way to write an empty answer but to leave its cell empty.
        blank = {"output": ""} if any(_has_output_cell(each.fields) for each in entries) else {}
        name = shown(path)
        for line, fields, problem in entries:
            try:
                if problem:
                    raise UsageError(problem)
                read = read_fields(_without_extras(fields, ignored), _READERS)
                label = _label({"id": f"{name}:{line}", **read}, blank)
                places.setdefault(label, f"{name}:{line}")
                if "weight" in read and "case_id" in read:
                    sampled.add(label)
            except UsageError as error:
                problems += [f"{name}:{line}: {each}" for each in error.problems]
    if problems := problems + _contradictions(places):
        raise UsageError(*problems)
    return Labels(
        _merged([each for each in places if isinstance(each, Example)], sampled),
        [each for each in places if isinstance(each, Pair)],
        [f"fields that were not used: {some_of(sorted(ignored))}"] if ignored else [],
    )


def replace_lines(path: Path, line_id: str, example: Example | None) -> None:
    """Removes the lines with this id, and appends the example."""
    # Checked as text, then taken as bytes, to keep a byte-order mark and the line ends.
    old = path.read_bytes().decode() if path.exists() and read_text(path) else ""
    lines = [line for line in old.split("\n") if line_id not in line or not _has_id(line, line_id)]
    text = "\n".join(lines)
    if example:
        line_end = "\r\n" if "\r\n" in old else "\n"
        text += line_end if text and not text.endswith("\n") else ""
        text += json.dumps(msgspec.to_builtins(example), ensure_ascii=False) + line_end
    if text != old:
        write_text(path, text)


def _merged(examples: Sequence[Example], sampled: Container[object]) -> list[Example]:
    """An answer that comes up in review week after week weighs more, but is no new evidence."""
    found: dict[Example, Example] = {}
    for each in examples:
        key = replace(each, id="", weight=0, note=None) if each in sampled else each
        if earlier := found.get(key):
            each = replace(
                each, weight=earlier.weight + each.weight, note=each.note or earlier.note
            )
        found[key] = each
    return list(found.values())


def _has_id(line: str, line_id: str) -> bool:
    return any(
        isinstance(each.fields, dict) and each.fields.get("id") == line_id
        for each in read_jsonl(line)
    )


def _has_output_cell(fields: Any) -> bool:
    return isinstance(fields, dict) and type(fields.get("output")) is Cell


def _without_extras(fields: Any, ignored: set[str]) -> Any:
    """Sheets have columns of their own. One that looks like a misspelling stays, to be refused."""
    if not isinstance(fields, dict):
        return fields
    ignored.update(
        name
        for name in fields.keys() - _READERS.keys() - ignored
        if not get_close_matches(field_name(name), _READERS, cutoff=0.8)
    )
    return {name: value for name, value in fields.items() if name not in ignored}


def _label(read: dict[str, Any], blank: dict[str, str]) -> Example | Pair:
    is_pair = "output_a" in read or "output_b" in read
    choices = ("a", "b") if is_pair else ("pass", "fail")
    needed = ["input", "output_a", "output_b"] if is_pair else ["output"]
    if not is_pair:
        read = blank | read
        needed += [] if "case_id" in read else ["input", "criterion"]
    problems = [f'no "{name}"' for name in needed if name not in read]
    if read.get("human") not in choices:
        problems.append('"human" must be {} or {}'.format(*choices))
    if problems:
        raise UsageError(*problems)
    return msgspec.convert(read, Pair) if is_pair else msgspec.convert(read, Example)


def _contradictions(places: dict[Example | Pair, str]) -> list[str]:
    firsts: dict[object, tuple[str | None, Example | Pair]] = {}
    problems = []
    for label, place in places.items():
        if isinstance(label, Pair):  # The same pair may stand the other way round.
            answer: object = frozenset((label.output_a, label.output_b))
            said = label.output_a if label.human == "a" else label.output_b
        else:
            answer, said = (label.output, None if label.criterion else label.case_id), label.human
        case = label.input or getattr(label, "case_id", None)
        question = case, answer, label.criterion, label.expected
        said_first, first = firsts.setdefault(question, (said, label))
        if said != said_first:
            problems.append(
                f'{place}: "{label.id}" says {label.human}, but "{first.id}" at {places[first]} '
                f"says {first.human} of the same answer; correct or remove one"
            )
    return problems


def _human(value: Any) -> str:
    if (truth := values.truth(value)) is not None:
        return "pass" if truth else "fail"
    if (word := str(value).strip().lower()) not in _WORDS:
        raise ValueError(
            f"must be pass or fail (or yes/no, true/false, 1/0), not {values.kind_of(value)}"
        )
    return _WORDS[word]


def _content(value: Any) -> str:
    return str(value) if isinstance(value, str) else to_json(values.data(value))


def _weight(value: Any) -> float:
    if (weight := values.amount(value)) < 1e-6:
        raise ValueError("must be above 0; to leave a label out, remove its line")
    return weight


_READERS: Readers = {
    "id": read_id,
    "case_id": read_id,
    "input": _content,
    "output": _content,
    "output_a": _content,
    "output_b": _content,
    "criterion": values.name,
    "expected": _content,
    "human": _human,
    "weight": _weight,
    "note": _content,
}
