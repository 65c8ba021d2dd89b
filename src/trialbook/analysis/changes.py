"""What differs between the agents behind two sets of results, in plain words."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from sqlite3 import Connection
lazy from difflib import unified_diff

import msgspec

from trialbook.records.base import digest
from trialbook.records.errors import some_of
from trialbook.records.origin import Origin
from trialbook.store.runs import snapshot
lazy from trialbook.provenance.code import changed_files, text_at

_MOST_DIFFS = 20
_MOST_DIFF_LINES = 200
_MOST_LINES_TO_DIFF = 5_000  # difflib is quadratic at worst.
_TOLD_APART = {"model", "watch", "system", "system_file"}


class Change(msgspec.Struct, frozen=True):
    """`name` is model, version, settings, agent, code, or the name of a watched thing."""

    name: str
    summary: str
    diff: str | None = None


def recorded_changes(before: Origin, after: Origin) -> list[Change]:
    """The changes that can be told with no look at git or at a watched thing's content."""
    changes = [
        Change(name, f"was {old}, is now {new}")
        for name in ("model", "version")
        if (old := getattr(before, name)) and (new := getattr(after, name)) and old != new
    ]
    if not (before.hash and after.hash):  # Of imported results, nothing else is known.
        return changes
    # A chat agent's setting names its model.
    told = _TOLD_APART | ({"chat"} if before.model != after.model else set())
    if keys := [key for key in _differing(before.settings, after.settings) if key not in told]:
        changes.append(Change("settings", f"the agent's {some_of(keys)} changed"))
    for name in _differing(before.watched, after.watched):
        if name in before.watched and name in after.watched:
            parts = _differing(before.watched[name], after.watched[name])
            changes.append(Change(name, f"{some_of(parts)} changed"))
        else:
            changes.append(
                Change(name, f"only {'now' if name in after.watched else 'then'} recorded")
            )
    return changes


def all_changes(db: Connection, root: Path, before: Origin, after: Origin) -> list[Change]:
    changes = [
        msgspec.structs.replace(change, diff=_diff(db, root, before, after, change.name))
        for change in recorded_changes(before, after)
    ]
    code = _code_change(root, before, after)
    # The hash covers the settings, the model's label, and the address or the function's source.
    explained = (
        before.settings != after.settings
        or before.model != after.model
        or (code and "python" in after.settings)
    )
    if before.hash and after.hash and before.hash != after.hash and not explained:
        changes.append(Change("agent", "its address or its source changed"))
    return [*changes, code] if code else changes


def cause(changes: Sequence[Change]) -> str:
    if not changes:
        return "nothing that is recorded differs"
    if len(changes) == 1:
        return f"only one thing differs: {changes[0].name}"
    names = some_of(change.name for change in changes)
    return f"{len(changes)} things differ ({names}), so the cause cannot be told"


def _code_change(root: Path, before: Origin, after: Origin) -> Change | None:
    if not (before.commit and after.commit):
        return None
    commits = f"{before.commit[:7]}..{after.commit[:7]}"
    if (files := changed_files(root, before, after)) is None:
        return Change("code", f"may have changed in {commits}, which this clone does not hold")
    watched = {
        str(Path(part))
        for origin in (before, after)
        for parts in (*origin.watched.values(), [str(origin.settings.get("system_file"))])
        for part in parts
    }
    if not (others := [file for file in files if file not in watched]):
        return None
    places = [f"in {commits}"] if before.commit != after.commit else []
    if before.uncommitted or after.uncommitted:
        places.append("in uncommitted work")
    return Change("code", f"{some_of(others)} changed {' or '.join(places)}")


def _differing(before: Mapping[str, object], after: Mapping[str, object]) -> list[str]:
    return [key for key in {**before, **after} if before.get(key) != after.get(key)]


def _diff(db: Connection, root: Path, before: Origin, after: Origin, name: str) -> str | None:
    if name not in before.watched or name not in after.watched:
        return None
    lines: list[str] = []
    for part in _differing(before.watched[name], after.watched[name])[:_MOST_DIFFS]:
        old, new = (_lines(db, root, origin, name, part) for origin in (before, after))
        if old is not None and new is not None and max(len(old), len(new)) <= _MOST_LINES_TO_DIFF:
            lines += unified_diff(old, new, part, part, n=1, lineterm="")
    if (more := len(lines) - _MOST_DIFF_LINES) > 0:
        lines[_MOST_DIFF_LINES:] = [f"and {more:,} more lines"]
    return "\n".join(lines) or None


def _lines(db: Connection, root: Path, origin: Origin, name: str, part: str) -> list[str] | None:
    """A fresh checkout has no snapshot of a baseline's prompt, but git may have the file."""
    if (content_hash := origin.watched[name].get(part)) is None:
        return []
    if (text := snapshot(db, content_hash)) is None:
        committed = (t.replace("\r\n", "\n") for t in text_at(root, origin.commit, f"./{part}"))
        readable = (t.encode(errors="replace").decode() for t in committed)
        text = next((t for t in readable if digest(t) == content_hash), None)
    return None if text is None else text.splitlines()
