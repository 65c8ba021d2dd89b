"""Reading files of labels as people type them."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from trialbook.records.base import to_json
from trialbook.records.errors import UsageError, some_of
from trialbook.records.label import Example, Pair
from trialbook.suite import values
from trialbook.suite.case_fields import Readers, read_fields, read_id
from trialbook.suite.cases import read_entries
from trialbook.suite.entries import Cell, field_name
from trialbook.suite.files import shown

_WORDS = {
    "pass": "pass", "passed": "pass", "y": "pass",
    "fail": "fail", "failed": "fail", "n": "fail",
    "a": "a", "b": "b",
}  # fmt: skip


class Labels(NamedTuple):
    examples: list[Example]
    pairs: list[Pair]
    notes: list[str]


class _Line(NamedTuple):
    """`is_sampled` marks what `review` wrote."""

    label: Example | Pair
    place: str
    is_sampled: bool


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
    lines: dict[Example | Pair, _Line] = {}
    for path in paths:
        entries = list(read_entries(path, key_column="human"))
        # A spreadsheet has no way to write an empty answer but to leave its cell empty.
        blank = {"output": ""} if any(_has_output_cell(each.fields) for each in entries) else {}
        name = shown(path)
        for number, fields, problem in entries:
            place = f"{name}:{number}"
            try:
                if problem:
                    raise UsageError(problem)
                read = read_fields(_without_extras(fields, ignored), _READERS)
                label = _label({"id": "", **read}, blank)
            except UsageError as error:
                problems += [f"{place}: {each}" for each in error.problems]
            else:
                is_sampled = "weight" in read and "case_id" in read
                named = replace(label, id=label.id or place)
                lines.setdefault(label, _Line(named, place, is_sampled))
    if problems := problems + _contradictions(lines.values()):
        raise UsageError(*problems)
    return Labels(
        _examples(lines.values()),
        [line.label for line in lines.values() if isinstance(line.label, Pair)],
        [f"fields that were not used: {some_of(sorted(ignored))}"] if ignored else [],
    )


def _examples(lines: Iterable[_Line]) -> list[Example]:
    """An answer that comes up in review week after week weighs more, but is no new evidence."""
    found: dict[Example, Example] = {}
    for line in lines:
        if not isinstance(example := line.label, Example):
            continue
        key = replace(example, id="", weight=0, note=None) if line.is_sampled else example
        if earlier := found.get(key):
            weight, note = earlier.weight + example.weight, example.note or earlier.note
            example = replace(example, weight=weight, note=note)
        found[key] = example
    return list(found.values())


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
    kind: type[Example | Pair]
    if "output_a" in read or "output_b" in read:
        kind, choices, needed = Pair, ("a", "b"), ["input", "output_a", "output_b"]
    else:
        kind, choices, needed = Example, ("pass", "fail"), ["output"]
        read = blank | read
        if "case_id" not in read:
            needed += ["input", "criterion"]
    problems = [f'no "{name}"' for name in needed if name not in read]
    if read.get("human") not in choices:
        problems.append(f'"human" must be {" or ".join(choices)}')
    if problems:
        raise UsageError(*problems)
    return kind(**{name: read[name] for name in kind.__struct_fields__ if name in read})


def _contradictions(lines: Iterable[_Line]) -> list[str]:
    firsts: dict[object, _Line] = {}
    problems = []
    for line in lines:
        first = firsts.setdefault(_question(line.label), line)
        if _opinion(line.label) != _opinion(first.label):
            problems.append(
                f"{line.place}: {_saying(line)}, but {_saying(first)} of the same answer at "
                f"{first.place}; correct or remove one"
            )
    return problems


def _question(label: Example | Pair) -> object:
    if isinstance(label, Pair):  # The same pair may stand the other way round.
        answers = frozenset((label.output_a, label.output_b))
        return label.input, answers, label.criterion, label.expected
    # The case stands in for what the label leaves out.
    case_id = None if label.input and label.criterion else label.case_id
    return case_id, label.input, label.output, label.criterion, label.expected


def _opinion(label: Example | Pair) -> str:
    if isinstance(label, Pair):
        return label.output_a if label.human == "a" else label.output_b
    return label.human


def _saying(line: _Line) -> str:
    name = "a label" if line.label.id == line.place else f'"{line.label.id}"'
    return f"{name} says {line.label.human}"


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
