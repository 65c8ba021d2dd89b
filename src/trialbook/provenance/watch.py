"""Snapshots of what can change an agent with no change to its code."""

import glob
import hashlib
from collections.abc import Mapping
from pathlib import Path

from trialbook.records.errors import CallError, UsageError
from trialbook.records.limits import MAX_WATCHED_BYTES
from trialbook.records.settings import Watch, as_tuple
from trialbook.system.shell import output_of
from trialbook.system.variables import Variables
lazy from trialbook.provenance.mcp_tools import list_tools

Parts = dict[str, str]

_SECONDS = 30.0


async def take_snapshots(
    watched: Mapping[str, Watch], root: Path, variables: Variables
) -> dict[str, Parts]:
    """The text of each part of each watched thing. A failure is never recorded as "nothing"."""
    snapshots, problems = {}, []
    for name, watch in watched.items():
        try:
            snapshots[name] = await _snapshot(watch, root, variables)
        except (CallError, OSError) as error:
            problems.append(variables.secrets.mask_text(f"watch.{name}: {error}"))
    if problems:
        raise UsageError(*problems)
    return snapshots


async def _snapshot(watch: Watch, root: Path, variables: Variables) -> Parts:
    if watch.command is not None:
        line = variables.shell_line(watch.command)
        return {"output": (await output_of(line, root, _SECONDS, variables.own)).strip()}
    if watch.mcp is not None:
        return await list_tools(watch, root, variables, _SECONDS)
    parts: Parts = {}
    for pattern in as_tuple(watch.files):
        within = f"{pattern}/**" if (root / pattern).is_dir() else pattern
        found = glob.glob(within, root_dir=root, recursive=True)  # noqa: PTH207
        if not (files := [name for name in sorted(found) if (root / name).is_file()]):
            raise CallError(f'no file matches "{pattern}" in {root}')
        parts |= {Path(name).as_posix(): _content(root / name) for name in files}
    return parts


def _content(path: Path) -> str:
    """A file's text, or its hash where the text would be of no use in a diff."""
    with path.open("rb") as file:
        start = file.read(MAX_WATCHED_BYTES + 1)
        if len(start) <= MAX_WATCHED_BYTES and b"\0" not in start:
            return start.decode(errors="backslashreplace").replace("\r\n", "\n")
        file.seek(0)
        return f"sha256 {hashlib.file_digest(file, 'sha256').hexdigest()}"
