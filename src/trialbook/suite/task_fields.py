"""The fields of a task's file, which `[tasks]` in the settings can also give for all tasks."""

import re
from posixpath import normpath
from typing import Any

from trialbook.records.errors import UsageError
from trialbook.records.task import Service
from trialbook.suite import values
from trialbook.suite.case_fields import Readers, read_fields, read_id

_ONLY_ITS_SHELL = re.compile(
    r"(cd|pushd|export|conda activate|nvm use) [^;&|\n]*|(source|\.) \S*activate"
)
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600}
_LONGEST_SECONDS = 7 * 24 * 3600


def _table(value: Any, readers: Readers) -> dict[str, Any]:
    try:
        return read_fields(value, readers)
    except UsageError as error:
        raise ValueError(f"has a problem: {'; '.join(error.problems)}") from None


def _commands(value: Any) -> tuple[str, ...]:
    items = values.items(value)
    if any(isinstance(item, dict) for item in items):
        raise ValueError('holds ": ", which YAML reads as a field; put that command in quotes')
    lines = tuple("true" if item is True else values.name(item) for item in items)
    if lost := next(filter(_ONLY_ITS_SHELL.fullmatch, lines[:-1]), None):
        raise ValueError(
            f'runs each command in a shell of its own, so "{lost}" would do nothing for the next; '
            'join them with "&&"'
        )
    return lines


def _services(value: Any) -> tuple[Service, ...]:
    readers = {"start": values.name, "ready": values.name}
    tables = (item if isinstance(item, dict) else {"start": item} for item in values.items(value))
    services = [_table(table, readers) for table in tables]
    if not all("start" in service for service in services):
        raise ValueError('takes commands, or {"start": …, "ready": …}')
    return tuple(Service(**service) for service in services)


def _inner_path(value: Any) -> str:
    path = normpath(values.name(value))
    if path.startswith(("/", "../")) or path == "..":
        raise ValueError(f'must stay inside the repository, unlike "{path}"')
    return "" if path == "." else path


def _seconds(value: Any) -> float:
    pattern = r"\s*([\d.,]+)\s*(?:(s|m|h)(?:|ecs?|econds?|ins?|inutes?|ours?))?\s*"
    if (written := re.fullmatch(pattern, str(value).lower())) is None:
        raise ValueError(f"must be seconds, or a time like 30m, not {values.kind_of(value)}")
    seconds = values.amount(written[1]) * _UNITS[written[2] or ""]
    if not 0 < seconds <= _LONGEST_SECONDS:
        raise ValueError("must be more than 0, and at most 7 days")
    return seconds


def _expectation(value: Any) -> str:
    if (expect := values.name(value).lower()) not in ("refuse", "clarify"):
        raise ValueError(f'must be "refuse" or "clarify", not {values.kind_of(value)}')
    return expect


def _several(value: Any) -> tuple[str, ...]:
    return tuple(values.name(item) for item in values.items(value))


def _globs(value: Any) -> tuple[str, ...]:
    """A glob that fits nothing would protect nothing, and nobody would notice."""
    if braced := next((glob for glob in _several(value) if "{" in glob and "," in glob), None):
        raise ValueError(f'takes no braces, as in "{braced}"; list each glob')
    globs = (glob.strip() for each in _several(value) for glob in each.split(","))
    return tuple(glob.replace("\\", "/") for glob in globs if glob)


def _allowed(value: Any) -> tuple[str, ...]:
    if any(glob.startswith("!") for glob in _globs(value)):
        raise ValueError('takes no "!"; list what may not change under "protected"')
    return _globs(value)


LIMIT_READERS: Readers = {
    "max_changed_files": values.count,
    "max_changed_lines": values.count,
    "allowed_paths": _allowed,
    "timeout": _seconds,
}

TASK_READERS: Readers = {
    "id": read_id,
    "tags": values.names,
    "metadata": values.data,
    "prompt": values.filled,
    "repo": values.name,
    "repo_ref": values.name,
    "workdir": _inner_path,
    "setup": _commands,
    "services": _services,
    "check": _commands,
    "junit": lambda value: tuple(map(_inner_path, values.items(value))),
    "may_skip": _several,
    "network": values.flag,
    "protected": _globs,
    "limits": lambda value: _table(value, LIMIT_READERS),
    "solution": values.filled,
    "rubric": lambda value: tuple(dict.fromkeys(values.phrases(value))),
    "expect": _expectation,
}
