"""Every test of a configuration: from files and scenarios, with defaults and lists applied."""

import re
from collections.abc import Iterator
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

from trialbook.importers.promptfoo.files import (
    FILE,
    References,
    is_file_reference,
    listed,
    paths_of,
    read_data,
    read_value,
)
from trialbook.importers.promptfoo.losses import Account, NoCounterpartError
from trialbook.importers.promptfoo.sheet import read_sheet
from trialbook.importers.promptfoo.templates import Renderer
from trialbook.records.base import to_json
from trialbook.records.errors import UsageError
from trialbook.records.limits import MAX_NESTING
from trialbook.suite.files import read_text, shown
from trialbook.suite.values import kind_of

MAX_CASES = 200_000

_MERGED_BY_KEY = ("vars", "options", "metadata")
_RESOLVING_ROUNDS = 5


class Test(NamedTuple):
    place: str
    fields: dict[str, Any]


class TestReader:
    def __init__(self, config: dict[str, Any], path: Path, account: Account) -> None:
        self._config, self._path, self._account = config, path, account

    def tests(self) -> list[Test]:
        config, name = self._config, self._path.name
        defaults = self._read(config.get("defaultTest"), "defaultTest")
        if (unread := config.get("defaultTest")) and not defaults:
            # Its assertions are unknown, so every case lacks them.
            defaults = [Test(name, {"assert": [{"type": "defaultTest", "value": unread}]})]
        tests = self._read(config.get("tests"), "tests")
        if not config.get("tests") and not config.get("scenarios"):
            tests = [Test(name, {})]
        for place, scenario in self._items(config.get("scenarios"), "scenarios", self._path, 0):
            rows = self._read(scenario.get("config") or {}, f"{place}.config")
            own = self._read(scenario.get("tests") or {}, f"{place}.tests")
            refuse_too_many(len(tests) + len(rows) * len(own))
            tests += [
                Test(test.place, _over(row.fields, test.fields)) for row in rows for test in own
            ]
        for default in defaults:
            tests = [Test(place, _with_default(default.fields, test)) for place, test in tests]
        return tests

    def _read(self, value: Any, key: str) -> list[Test]:
        return [self._checked(test) for test in self._items(value, key, self._path, 0)]

    def _items(self, value: Any, key: str, within: Path, depth: int) -> Iterator[Test]:
        for number, item in enumerate(listed(value), 1):
            place = f"{key}[{number}]" if isinstance(value, list) else key
            if isinstance(item, dict) and isinstance(item.get("path"), str):
                item = item["path"]
            if isinstance(item, dict):
                yield Test(place, self._with_variables(item, within.parent))
            elif not isinstance(item, str):
                raise UsageError(f"{place}: expected an object or a path, not {kind_of(item)}")
            elif depth > MAX_NESTING // 10:
                raise UsageError(f"{place}: the files of tests name each other without end")
            else:
                try:
                    for path in paths_of(item, self._path.parent):
                        yield from self._from_file(path, depth + 1)
                except NoCounterpartError as error:
                    self._account.skipped += 1
                    self._account.note(place, f"not imported: {error}")

    def _from_file(self, path: Path, depth: int) -> Iterator[Test]:
        is_sheet = path.suffix.lower() in (".csv", ".tsv")
        references, name = References(self._config, self._path), shown(path)
        entries = list(read_sheet(path)) if is_sheet else read_data(path)
        if not entries:
            raise UsageError(f"{name}: holds no tests")
        for line, fields, _ in entries:
            fields = fields if is_sheet else references.filled(fields)
            yield from self._items(fields, f"{name}:{line}", path, depth)

    def _with_variables(self, test: dict[str, Any], folder: Path) -> dict[str, Any]:
        """`vars` may be the paths of files that hold them."""
        if not isinstance(paths := test.get("vars"), str | list):
            return test
        variables: dict[str, Any] = {}
        for reference in listed(paths):
            for path in paths_of(str(reference), folder):
                for entry in read_data(path):
                    variables |= entry.fields if isinstance(entry.fields, dict) else {}
        return test | {"vars": variables}

    def _checked(self, test: Test) -> Test:
        fields = {key: value for key, value in test.fields.items() if value is not None}
        for key in _MERGED_BY_KEY:
            if not isinstance(fields.get(key, {}), dict):
                raise UsageError(f'{test.place}: "{key}" must be an object')
        return Test(test.place, fields | {"assert": listed(fields.get("assert"))})


def _over(lower: dict[str, Any], upper: dict[str, Any]) -> dict[str, Any]:
    joined = {key: lower.get(key, {}) | upper.get(key, {}) for key in _MERGED_BY_KEY}
    return lower | upper | joined | {"assert": lower.get("assert", []) + upper.get("assert", [])}


def _with_default(default: dict[str, Any], test: dict[str, Any]) -> dict[str, Any]:
    inherited = {key: value for key, value in default.items() if key != "description"}
    if test.get("options", {}).get("disableDefaultAsserts"):
        inherited["assert"] = []
    return _over(inherited, test)


def refuse_too_many(cases: int) -> None:
    if cases > MAX_CASES:
        raise UsageError(f"the configuration makes over {MAX_CASES:,} cases; import it in parts")


def variable_sets(test: dict[str, Any], folder: Path) -> list[dict[str, Any]]:
    """A list of texts, or a glob of files, makes one test for each item."""
    expands = not test.get("options", {}).get("disableVarExpansion")
    choices = {}
    for name, value in test.get("vars", {}).items():
        if is_file_reference(value) or str(value).startswith("package:"):
            value = [f"{FILE}{path}" for path in paths_of(value, folder)]
        elif not (expands and isinstance(value, list) and value and isinstance(value[0], str)):
            value = [value]
        choices[name] = [_loaded(each, folder) for each in value]
    refuse_too_many(prod(map(len, choices.values())))
    return [_resolved(dict(zip(choices, row, strict=True))) for row in product(*choices.values())]


def _loaded(value: Any, folder: Path) -> Any:
    if not is_file_reference(value):
        return value.removesuffix("\n") if isinstance(value, str) else value
    if value.lower().endswith((".yaml", ".yml")):
        return to_json(read_value(value, folder))
    return read_text(paths_of(value, folder)[0]).strip()


def _resolved(variables: dict[str, Any]) -> dict[str, Any]:
    """A variable may be a template over the others. One that is not stays as it is."""
    for _ in range(_RESOLVING_ROUNDS):
        before = variables
        variables = {name: _filled(name, value, before) for name, value in before.items()}
        if variables == before:
            break
    return variables


def _filled(own_name: str, value: Any, variables: dict[str, Any]) -> Any:
    if not isinstance(value, str) or "{{" not in value:
        return value
    renderer = Renderer({name: each for name, each in variables.items() if name != own_name})
    try:
        filled = renderer.text(value)
    except NoCounterpartError:
        if re.search(r"\{\{\s*env\.", value):
            raise
        return value
    return value if renderer.unset else filled
