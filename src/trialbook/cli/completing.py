"""What the Tab key offers: case ids, tags, agents and runs. It runs none of the user's code."""

import os
import shlex
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

import click
from click.shell_completion import CompletionItem

from trialbook.cli.installing import COMPLETION_VARIABLE
from trialbook.records.errors import TrialbookError
lazy from trialbook.store.database import open_database
lazy from trialbook.store.runs import newest_runs
lazy from trialbook.suite import values
lazy from trialbook.suite.cases import read_entries, suite_files
lazy from trialbook.suite.entries import field_name
lazy from trialbook.suite.project import database_path, find_project, find_root

Names = Callable[[click.Context], Iterable[str]]

_MOST_RUNS = 50


def add_completions(command: click.Command) -> None:
    """Goes by each parameter's name, so that a new command completes as the others do."""
    for parameter in command.params:
        if names := _NAMES.get(parameter.name or ""):
            parameter.shell_complete = partial(_offer, names)  # type: ignore[method-assign]
        elif (parameter.metavar or parameter.name or "").strip("[].").upper() in _PATHS:
            parameter.shell_complete = _files  # type: ignore[method-assign]
    for inner in getattr(command, "commands", {}).values():
        add_completions(inner)


def _files(ctx: click.Context, incomplete: str) -> list[CompletionItem[str]]:
    return [CompletionItem(incomplete, type="file")]


def _offer(names: Names, ctx: click.Context, incomplete: str) -> list[CompletionItem[str]]:
    found: dict[str, None] = {}
    # The command itself will say what is wrong.
    with suppress(TrialbookError, OSError, ValueError):
        for name in names(ctx):
            if name.startswith(incomplete) and name.isprintable():
                found[name] = None
    # zsh and fish quote what they insert, and bash does not.
    in_bash = os.environ[COMPLETION_VARIABLE].startswith("bash")
    return [CompletionItem(shlex.quote(name) if in_bash else name) for name in found]


def _field(name: str, ctx: click.Context) -> Iterator[str]:
    """From the entries as written: loading the cases would import their checks."""
    for source in map(Path, ctx.params.get("suite") or [find_root() / "evals"]):
        for file in suite_files(source) if source.is_dir() else [source]:
            for entry in read_entries(file):
                fields = entry.fields if isinstance(entry.fields, dict) else {}
                for written, value in fields.items():
                    if written == name or field_name(written) == name:
                        yield from [values.name(value)] if name == "id" else values.names(value)


def _agents(ctx: click.Context) -> Iterable[str]:
    return find_project().settings.agents


def _runs(ctx: click.Context) -> Iterator[str]:
    yield "latest"
    with open_database(database_path(find_root(), ctx.params.get("db"))) as db:
        yield from [stored.run.id for stored in islice(newest_runs(db), _MOST_RUNS)]


_NAMES: dict[str, Names] = {
    **dict.fromkeys(("case", "cases"), partial(_field, "id")),
    "tags": partial(_field, "tags"),
    **dict.fromkeys(("agent", "agents", "live"), _agents),
    **dict.fromkeys(("run", "runs", "a", "b"), _runs),
}
_PATHS = ("FILE", "DIR", "PATH", "SUITE", "SOURCE", "LABELS")
