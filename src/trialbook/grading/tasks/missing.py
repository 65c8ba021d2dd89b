"""A check that cannot start is the task's fault, not the agent's."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from trialbook.records.errors import WorkspaceError
from trialbook.records.task import CommandRun

_NOT_FOUND = re.compile(
    r"""(?mx)
      ^(?:\S*(?:sh|step-\d+)|make\S*):\ (?:(?:line\ )?\d+:\ )?(\S+):
        \ (?:(?:command\ )?not\ found|No\ such\ file|cannot\ execute|Permission\ denied
          |\S+\ bad\ interpreter)
    | ^sh:\ \d+:\ cannot\ open\ (\S+):
    | ^\S*python[\d.]*:\ (?:No\ module\ named\ |can't\ open\ file\ '.*/)([^\s']+)
    | (?:Missing\ script:\ "|No\ rule\ to\ make\ target\ ')([^\s"']+)["']\.?(?:\ +Stop\.)?$
    """
)


def lacks_program(name: str) -> WorkspaceError:
    return WorkspaceError(
        f"the task's check needs {name}, which is not there or cannot be run; "
        "install it, add it to `setup`, or make it executable"
    )


def mentions(text: str, name: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text))


def absent_program(failed: CommandRun, checks: str, prompt: str, changed: Iterable[str]) -> str:
    """What the text of `checks` runs and is not there, unless the agent was to write it, or has
    removed it."""
    if (found := _NOT_FOUND.search(failed.output)) is None:
        return ""
    name = next(filter(None, found.groups()))
    program = PurePosixPath(name).name
    stem = program.partition(".")[0]
    is_the_work = stem not in ("pytest", "mypy") and any(
        mentions(text, stem) for text in (prompt, *changed)
    )
    return name if mentions(checks, program) and not is_the_work else ""
