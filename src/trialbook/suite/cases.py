"""Loading a suite. All its problems are reported at once, before any call is made."""

import json
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from trialbook.records.case import Case, PlannedCase, plan_case
from trialbook.records.errors import UsageError, describe, unknown
from trialbook.records.outside_json import parse_json
from trialbook.suite.case_fields import read_case
from trialbook.suite.entries import Entry
from trialbook.suite.files import read_text, shown
from trialbook.suite.jsonl_format import read_jsonl
from trialbook.system.python import load_function, source_hash

Source = str | PathLike[str] | Mapping[str, Any] | Case

_SUFFIXES = (".jsonl", ".yaml", ".yml", ".csv", ".tsv")


def load_cases(sources: Sequence[Source], root: Path) -> list[PlannedCase]:
    """Reads files, folders and cases made in Python; with none given, the project's evals/."""
    problems: list[str] = []
    cases = []
    first_seen: dict[str, tuple[str, int]] = {}
    check_sources: dict[str, str] = {}
    for file, (line, fields, problem) in _entries(sources or [root / "evals"], problems):
        try:
            if problem:
                raise UsageError(problem)
            case = read_case(fields)
            if case.id in first_seen:
                earlier = "{}:{}".format(*first_seen[case.id])
                raise UsageError(f'the id "{case.id}" is already used at {earlier}')
            first_seen[case.id] = (file, line)
            for reference in case.check_with:
                if reference not in check_sources:
                    check_sources[reference] = source_hash(load_function(reference, root))
            cases.append(plan_case(case, [check_sources[each] for each in case.check_with]))
        except UsageError as error:
            problems += [f"{file}:{line}: {each}" for each in error.problems]
    if problems:
        raise UsageError(*problems)
    return cases


def select(
    cases: Sequence[PlannedCase], tags: Sequence[str], ids: Sequence[str]
) -> list[PlannedCase]:
    """The cases with one of the tags and one of the ids, where either is given."""
    if not tags and not ids:
        return list(cases)
    known_tags = {tag for each in cases for tag in each.case.tags}
    known_ids = {each.case.id for each in cases}
    problems = [unknown("tag", tag, known_tags) for tag in tags if tag not in known_tags]
    problems += [unknown("case", id_, known_ids) for id_ in ids if id_ not in known_ids]
    wanted_tags, wanted_ids = set(tags), set(ids) or known_ids
    chosen = [
        each
        for each in cases
        if each.case.id in wanted_ids and (not tags or wanted_tags.intersection(each.case.tags))
    ]
    if problems or not chosen:
        raise UsageError(*problems or ["no case has both one of these tags and one of these ids"])
    return chosen


def read_entries(path: Path) -> Iterator[Entry]:
    """The objects of a JSONL, YAML or CSV file."""
    suffix = path.suffix.lower()
    if suffix not in _SUFFIXES:
        raise UsageError(f"{shown(path)}: the name must end in one of {', '.join(_SUFFIXES)}")
    if suffix in (".yaml", ".yml"):
        from trialbook.suite.yaml_format import read_yaml

        return read_yaml(read_text(path))
    if suffix in (".csv", ".tsv"):
        from trialbook.suite.csv_format import read_csv

        return read_csv(read_text(path))
    return read_jsonl(read_text(path))


def _entries(sources: Sequence[Source], problems: list[str]) -> Iterator[tuple[str, Entry]]:
    for number, source in enumerate(sources, 1):
        if not isinstance(source, str | PathLike):
            yield "suite", _made_in_python(number, source)
            continue
        path = Path(source).absolute()
        files = _case_files(path) if path.is_dir() else [path]
        if not path.exists() or not files:
            problems.append(
                f"{shown(path)}: no cases there; name a file of cases, "
                "or run `trialbook init` to make evals/cases.jsonl"
            )
            continue
        for file in files:
            name, entry = shown(file), None
            try:
                for entry in read_entries(file):
                    yield name, entry
            except UsageError as error:
                problems += error.problems
            else:
                if entry is None:
                    problems.append(f"{name}: holds no cases")


def _case_files(folder: Path) -> list[Path]:
    return [
        path
        for path in sorted(folder.iterdir())
        if path.stem.lower() == "cases" and path.suffix.lower() in _SUFFIXES
    ]


def _made_in_python(number: int, source: object) -> Entry:
    try:
        plain = dict(source) if isinstance(source, Mapping) else source
        return Entry(number, parse_json(json.dumps(plain, default=msgspec.to_builtins)))
    except (TypeError, ValueError, RecursionError) as error:
        return Entry(number, problem=f"a case must be JSON data: {describe(error)}")
