"""Adding cases to a suite file, in its own format. What the file holds stays as it was typed."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
lazy from tempfile import TemporaryDirectory

import msgspec
lazy from ruamel.yaml import YAML

from trialbook.records.case import Case
from trialbook.records.errors import UsageError
from trialbook.suite.case_fields import PLAIN_TOOL_NAME, read_case
from trialbook.suite.cases import SUFFIXES, read_entries, suite_files
from trialbook.suite.entries import Entry
from trialbook.suite.files import read_text, shown, write_text
lazy from trialbook.suite.csv_format import find_header

Fields = dict[str, Any]
_FILLERS = (
    "a an the i my me you your is are am was be to of for in on at and it this that can could "
    "would do does hi hello hey please thanks thank just like with"
)
FILLERS = frozenset(_FILLERS.split())


def default_suite_file(root: Path) -> Path:
    return case_files(root / "evals")[0]


def case_files(suite: Path) -> list[Path]:
    """The files of cases at a path. With none there yet, the file that would hold them."""
    if suite.suffix and not suite.is_dir():
        return [suite]
    found = suite_files(suite, ["cases"]) if suite.is_dir() else []
    found.sort(key=lambda path: SUFFIXES.index(path.suffix.lower()))
    return found or [suite / "cases.jsonl"]


def readable_id(text: str, key: str) -> str:
    """The text's first words and the start of a hash. Redact the text first."""
    tokens = (token.strip(".,;:!?\"'()*") for token in text[:1000].lower().split())
    words = [word for word in tokens if word.isalpha() and word not in FILLERS]
    return f"{'-'.join(words[:5])[:40].rstrip('-') or 'case'}-{key[:6]}"


def append_cases(path: Path, cases: Sequence[Case | Mapping[str, Any]]) -> None:
    """Adds all the cases, or raises UsageError and leaves the file untouched."""
    new = [read_case(_plain(case)) for case in cases]
    before = list(existing_entries(path))
    ids = {case.id for case in cases_of(before, path)}
    for case in new:
        if case.id in ids:
            raise UsageError(f'{shown(path)}: the id "{case.id}" is already used')
        ids.add(case.id)
    if not new:
        return
    rows = [case_fields(case) for case in new]
    # Bytes, since reading as text would drop a byte-order mark and change the line ends.
    old = path.read_bytes().decode() if path.exists() else ""
    line_end = "\r\n" if "\r\n" in old else "\n"
    if old.lstrip("\ufeff") and not old.endswith("\n"):
        old += line_end
    if path.suffix.lower() in (".csv", ".tsv"):
        text = _with_rows(old, rows, path, line_end)
    elif path.suffix.lower() in (".yaml", ".yml"):
        text = old + _yaml(rows, read_text(path) if old else "", before).replace("\n", line_end)
    else:
        text = old + "".join(json.dumps(row, ensure_ascii=False) + line_end for row in rows)
    _prove_readable(path, text, len(before), rows)
    write_text(path, text)


def existing_entries(path: Path) -> Iterator[Entry]:
    """None for a file that is yet to be made. A name that no suite could have is refused."""
    is_new = not path.exists() and path.suffix.lower() in SUFFIXES
    return iter(()) if is_new else read_entries(path)


def cases_of(entries: Iterable[Entry], path: Path) -> Iterator[Case]:
    for line, fields, problem in entries:
        try:
            if problem:
                raise UsageError(problem)
            yield read_case(fields)
        except UsageError as error:
            raise UsageError(*(f"{shown(path)}:{line}: {p}" for p in error.problems)) from None


def _plain(case: Case | Mapping[str, Any]) -> Any:
    return msgspec.json.decode(msgspec.json.encode(case))


def case_fields(case: Case) -> Fields:
    """A case as a person would type it, with its metadata out of the way at the end."""
    fields: Fields = _plain(case)
    return dict(sorted(with_calls_as_typed(fields).items(), key=lambda each: each[0] == "metadata"))


def with_calls_as_typed(fields: Fields) -> Fields:
    """A tool's name stands alone only where it cannot be taken for a list of names."""
    keys = fields.keys() & {"must_call", "must_not_call"}
    return fields | {key: [_shortest(call) for call in fields[key]] for key in keys}


def _shortest(call: str | Fields) -> Any:
    call = {"name": call} if isinstance(call, str) else call
    is_plain = "arguments" not in call and PLAIN_TOOL_NAME.fullmatch(call["name"])
    return call["name"] if is_plain else call


def as_yaml(rows: list[Fields], documents: bool = False) -> str:
    """A list, or a document for each."""
    yaml, written = YAML(typ="safe", pure=True), io.StringIO()
    yaml.default_flow_style, yaml.width, yaml.explicit_start = False, 100_000, documents
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump_all(rows if documents else [rows], written)
    return written.getvalue()


def _yaml(rows: list[Fields], old: str, before: Sequence[Entry]) -> str:
    lines = old.split("\n")[: before[-1].line] if before else []
    # The last case starts on a line with its list's dash, or just below a dash that stands alone.
    dash = re.search(r"^( *)-(?: +\S.*|\s*\n.*)\Z", "\n".join(lines[-2:]), re.M)
    written = as_yaml(rows, documents=bool(before) and not dash)
    return re.sub(r"(?m)^(?=.)", dash[1], written) if dash else written


def _with_rows(old: str, rows: list[Fields], path: Path, line_end: str) -> str:
    """Columns that the header lacks are added at its end."""
    if not old.strip():
        old = ("id\ttags" if path.suffix.lower() == ".tsv" else "id,tags") + line_end
    lines = io.StringIO(old, newline="").readlines()
    at, (separator, names, _) = next(
        (index, header)
        for index, line in enumerate(lines)
        if (header := find_header(line.removeprefix("\ufeff"), "id"))
    )
    added = [key for key in dict.fromkeys(key for row in rows for key in row) if key not in names]
    lines[at] = separator.join([lines[at].rstrip("\r\n"), *added]) + line_end
    written = io.StringIO()
    writer = csv.writer(written, delimiter=separator, lineterminator=line_end)
    for row in map(dict, rows):
        writer.writerow([_cell(row.pop(name)) if name in row else "" for name in names + added])
    return "".join(lines) + written.getvalue()


def _cell(value: Any) -> str:
    if not isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    # A spreadsheet would run it as a formula.
    return f" {value}" if value.startswith(("=", "+", "-", "@")) else value


def _prove_readable(path: Path, text: str, old: int, rows: list[Fields]) -> None:
    with TemporaryDirectory() as folder:
        write_text(trial := Path(folder, path.name), text)
        entries = list(read_entries(trial))
    if len(entries) != old + len(rows) or any(entry.problem for entry in entries):
        raise UsageError(
            f"{shown(path)}: cases cannot be added to its layout; "
            "write it as a plain list, or add them to cases.jsonl beside it"
        )
    for row, read in zip(rows, map(case_fields, cases_of(entries[old:], path)), strict=True):
        # A space before the judge's reference changes nothing.
        if changed := [name for name in row if row[name] != read.get(name) and name != "expected"]:
            raise UsageError(
                f'{shown(path)}: cannot hold the "{changed[0]}" of {row["id"]} as it is; '
                "add the case to cases.jsonl beside it"
            )
