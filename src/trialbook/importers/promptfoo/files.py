"""A configuration and the files that it names, read as data."""

import glob
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from trialbook.importers.promptfoo.losses import NoCounterpartError
from trialbook.records.errors import UsageError
from trialbook.records.limits import MAX_NESTING
from trialbook.records.outside_json import TOO_DEEP, parse_json
from trialbook.suite.cases import read_entries
from trialbook.suite.entries import Entry, as_data
from trialbook.suite.files import read_text, shown
from trialbook.suite.yaml_format import read_yaml

FILE = "file://"
MAX_REFERRED_VALUES = 2_000_000

_CODE = re.compile(r"\.([cm]?[jt]s|py|rb|go|sh)(:[\w.:]+)?$", re.I)
_NOT_TEXT = re.compile(r"\.(xlsx?|pdf|png|jpe?g|gif|webp|bmp|svg|mp[34]|wav|webm|mov)(#.*)?$", re.I)
_REMOTE = re.compile(r"(?!file:)[a-z]+://|package:|exec:")


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def is_file_reference(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(FILE)


def paths_of(reference: str, folder: Path) -> list[Path]:
    """The files that a path or a glob names."""
    name = reference.removeprefix(FILE)
    if _REMOTE.match(reference):
        raise NoCounterpartError(f"{reference} is not a local file, and is not fetched")
    if _CODE.search(name):
        raise NoCounterpartError(f"{name} is code, and is not run")
    if _NOT_TEXT.search(name):
        advice = "; save the sheet as CSV" if ".xls" in name.lower() else ""
        raise NoCounterpartError(f"{name} is not text{advice}")
    if (folder / name).is_file():
        return [folder / name]
    matches = sorted(glob.glob(name, root_dir=folder, recursive=True))  # noqa: PTH207
    if not (found := [folder / each for each in matches if (folder / each).is_file()]):
        raise UsageError(f"{shown(folder / name)}: the configuration names it, but it is not there")
    return found


def read_data(path: Path) -> list[Entry]:
    """The items of a YAML, JSON or JSONL file."""
    if path.suffix.lower() == ".json":
        try:
            entries = [Entry(1, item) for item in listed(parse_json(read_text(path), strict=True))]
        except ValueError as error:
            entries = [Entry(getattr(error, "lineno", 1), problem=f"not valid JSON: {error}")]
    else:
        entries = list(read_entries(path))
    if problems := [f"{shown(path)}:{e.line}: {e.problem}" for e in entries if e.problem]:
        raise UsageError(*problems)
    return [Entry(entry.line, as_data(entry.fields)) for entry in entries]


def read_value(reference: str, folder: Path) -> Any:
    """One file as a value: the data of YAML or JSON, and else its trimmed text."""
    path, *others = paths_of(reference, folder)
    if others:
        raise NoCounterpartError(f"{reference} names several files")
    if path.suffix.lower() not in (".json", ".yaml", ".yml"):
        return read_text(path).strip()
    items = [entry.fields for entry in read_data(path)]
    is_list = re.match(r"(\s*(#.*|---)?\n)*\s*(\[|-\s)", read_text(path))
    return items[0] if len(items) == 1 and not is_list else items


def parse_yaml(text: str) -> list[Any]:
    entries = list(read_yaml(text))
    if problem := next((entry.problem for entry in entries if entry.problem), None):
        raise NoCounterpartError(problem)
    return [as_data(entry.fields) for entry in entries]


class References:
    """Fills in `$ref`. One that leads nowhere stays, as those within a JSON Schema must."""

    def __init__(self, root: Any, path: Path) -> None:
        self._root, self._path = root, path
        self._steps = 0

    def filled(self, value: Any, depth: int = 0, referred: bool = False) -> Any:
        self._steps += referred
        if depth > MAX_NESTING or self._steps > MAX_REFERRED_VALUES:
            cause = TOO_DEEP if depth > MAX_NESTING else "too large"
            raise UsageError(f"{shown(self._path)}: with each $ref filled in, it is {cause}")
        if isinstance(value, list):
            return [self.filled(item, depth + 1, referred) for item in value]
        if not isinstance(value, dict):
            return value
        if isinstance(ref := value.get("$ref"), str) and (found := self._target(ref)) is not None:
            own = {key: item for key, item in value.items() if key != "$ref"}
            return self.filled(found | own if isinstance(found, dict) else found, depth + 1, True)
        return {key: self.filled(item, depth + 1, referred) for key, item in value.items()}

    def _target(self, reference: str) -> Any:
        file, _, pointer = reference.partition("#")
        if not (file or pointer):
            return None
        try:
            found = read_value(file, self._path.parent) if file else self._root
            for step in pointer.split("/")[1:]:
                key = unquote(step).replace("~1", "/").replace("~0", "~")
                found = found[int(key) if isinstance(found, list) else key]
        except LookupError, TypeError, ValueError:
            return None
        return found
