"""Loading a suite. All its problems are reported at once, before any call is made."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from trialbook.records.case import Case, PlannedCase, plan_case
from trialbook.records.errors import UsageError, describe, unknown
from trialbook.records.outside_json import parse_json
from trialbook.records.task import KINDS, Kind
from trialbook.suite.case_fields import read_case
from trialbook.suite.entries import Entry
from trialbook.suite.files import read_text, shown
from trialbook.suite.jsonl_format import read_jsonl
from trialbook.system.python import load_function, source_hash
lazy from trialbook.suite.csv_format import read_csv
lazy from trialbook.suite.tasks import TaskReader
lazy from trialbook.suite.yaml_format import read_yaml

Source = str | PathLike[str] | Mapping[str, Any] | Case

_YAML = (".yaml", ".yml")
SUFFIXES = (".jsonl", ".yaml", ".yml", ".csv", ".tsv")


def load_cases(
    sources: Sequence[Source], root: Path, kinds: Collection[Kind] = KINDS
) -> list[PlannedCase]:
    """Reads files, folders and cases made in Python; with none given, the project's evals/.

    Of a folder, only the files of these `kinds` are read.
    """
    problems: list[str] = []
    cases = []
    first_seen: dict[str, tuple[str, int]] = {}
    check_sources: dict[str, str] = {}
    tasks = None
    for path, file, entry in _entries(sources or [root / "evals"], kinds, problems):
        line, fields, problem = entry
        is_task = _is_task(path, fields)
        if is_task and tasks is None:
            tasks = TaskReader(root)
        try:
            if problem:
                raise UsageError(problem)
            if is_task and tasks:
                case = tasks.read(fields, path or root / "evals" / "tasks" / "task.yaml")
            else:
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


def read_entries(path: Path, key_column: str = "id") -> Iterator[Entry]:
    """The objects of a JSONL, YAML or CSV file."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise UsageError(f"{shown(path)}: the name must end in one of {', '.join(SUFFIXES)}")
    if suffix in _YAML:
        return read_yaml(read_text(path))
    if suffix in (".csv", ".tsv"):
        return read_csv(read_text(path), key_column)
    return read_jsonl(read_text(path))


def _entries(
    sources: Sequence[Source], kinds: Collection[Kind], problems: list[str]
) -> Iterator[tuple[Path | None, str, Entry]]:
    for number, source in enumerate(sources, 1):
        if not isinstance(source, str | PathLike):
            yield None, "suite", _made_in_python(number, source)
            continue
        path = Path(source).absolute()
        files = suite_files(path, kinds) if path.is_dir() else [path]
        if not path.exists() or not files:
            problems.append(f"{shown(path)}: {_nothing_there(path, kinds)}")
            continue
        for file in files:
            name, entry = shown(file), None
            try:
                for entry in read_entries(file):
                    yield file, name, entry
            except UsageError as error:
                problems += error.problems
            else:
                if entry is None:
                    problems.append(f"{name}: holds no cases")


def suite_files(folder: Path, kinds: Collection[Kind] = KINDS) -> list[Path]:
    """The files of cases and of tasks in a folder, or else in its evals/."""
    found = []
    if "cases" in kinds:
        named = (path for path in sorted(folder.iterdir()) if path.stem.lower() == "cases")
        found += [path for path in named if path.suffix.lower() in SUFFIXES]
    if "tasks" in kinds:
        tasks = folder if folder.name == "tasks" else folder / "tasks"
        found += [path for path in sorted(tasks.glob("*")) if path.suffix.lower() in _YAML]
    inner = folder / "evals"
    return found or (suite_files(inner, kinds) if inner.is_dir() else [])


def _nothing_there(path: Path, kinds: Collection[Kind]) -> str:
    if not path.exists():
        return "no cases there, as it does not exist; name a file of cases, or run `trialbook init`"
    if not suite_files(path):
        return (
            "no cases there; of a folder, only cases.jsonl, cases.yaml, cases.csv and "
            "tasks/ID.yaml are read. Name any other file, or make one with `trialbook init`"
        )
    if "tasks" in kinds:
        return "only chat cases there, and a coding agent's preset takes tasks (tasks/ID.yaml)"
    return (
        "only coding tasks there, which need --agent cmd:LINE, claude-code, codex or mini-swe-agent"
    )


def _is_task(path: Path | None, fields: Any) -> bool:
    if path and _is_task_file(path):
        return True
    return isinstance(fields, dict) and (
        "repo_ref" in fields or ("check" in fields and "prompt" in fields)
    )


@lru_cache(maxsize=1)
def _is_task_file(path: Path) -> bool:
    return path.suffix.lower() in _YAML and path.parent.name == "tasks"


def _made_in_python(number: int, source: object) -> Entry:
    try:
        plain = dict(source) if isinstance(source, Mapping) else source
        return Entry(number, parse_json(json.dumps(plain, default=msgspec.to_builtins)))
    except (TypeError, ValueError, RecursionError) as error:
        return Entry(number, problem=f"a case must be JSON data: {describe(error)}")
