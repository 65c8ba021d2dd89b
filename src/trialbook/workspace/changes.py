"""Which files differ from the starting state, trusting nothing in the workspace's own `.git`."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path, PurePosixPath

from trialbook.workspace.cache import make_readable
from trialbook.workspace.files import is_whiteout, status_of
from trialbook.workspace.git import joined_paths, own_git, split_paths
from trialbook.workspace.places import Place
from trialbook.workspace.states import State

_CACHES = {
    "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox",
    ".nox", ".venv", ".coverage", "node_modules", ".eslintcache", ".gradle", ".DS_Store",
}  # fmt: skip
_CACHE_ENDINGS = (".pyc", ".egg-info", ".tsbuildinfo")
_CACHE_MARKS = frozenset(("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"))


def touched_paths(state: State, place: Place) -> list[str]:
    """Files that may differ, less caches and what the starting `.gitignore` ignores."""
    found = set(_Walk(state, place).folder("", whole=place.below is None))
    if place.below is None:
        found -= set(state.moving)
    askable = cache(partial(_askable, state))
    untracked = [path for path in found - state.tracked if askable(path.rpartition("/")[0])]
    if untracked:
        # The leading "./" keeps a name that starts with a colon from being read as a pattern.
        asked = joined_paths(f"./{path}" for path in untracked)
        arguments = ("check-ignore", "--no-index", "-z", "--stdin")
        ignored = own_git(state.repository, *arguments, tree=state.tree, stdin=asked, ok=1)
        found -= {path[2:] for path in split_paths(ignored)}
    return sorted(found)


def _askable(state: State, folder: str) -> bool:
    """Git refuses to look behind a link."""
    path = PurePosixPath(folder)
    return not any((state.tree / each).is_symlink() for each in (path, *path.parents))


class _Walk:
    def __init__(self, state: State, place: Place) -> None:
        self._state = state
        self._top = place.folder / "workspace"
        self._is_copy = place.below is None

    def folder(self, prefix: str, *, whole: bool) -> Iterator[str]:
        """If `whole`, the folder shows nothing from below, so what it lacks was deleted."""
        own, start = _listing(self._top, prefix), None
        if prefix and _CACHE_MARKS & own.keys() and prefix[:-1] not in self._state.tracked:
            return
        if whole:
            start = _listing(self._state.tree, prefix)
            for name in start.keys() - own.keys():
                yield from self._at_start(prefix + name)
        for name, status in own.items():
            if self._is_left_out(path := prefix + name):
                continue
            before = status_of(self._state.tree, path) if start is None else start.get(name)
            if stat.S_ISDIR(status.st_mode):
                if before and not stat.S_ISDIR(before.st_mode):
                    yield path
                make_readable(self._top / path, status)
                yield from self.folder(f"{path}/", whole=whole or _is_opaque(self._top / path))
            elif not (self._is_copy and before and _signature(before) == _signature(status)):
                yield from self._at_start(path)
                if not is_whiteout(status):
                    yield path

    def _at_start(self, path: str) -> Iterator[str]:
        """The starting state's files at or under a path."""
        if self._is_left_out(path) or (status := status_of(self._state.tree, path)) is None:
            return
        if not stat.S_ISDIR(status.st_mode):
            yield path
            return
        for name in _listing(self._state.tree, f"{path}/"):
            yield from self._at_start(f"{path}/{name}")

    def _is_left_out(self, path: str) -> bool:
        name = path.rpartition("/")[2]
        is_cache = name in _CACHES or name.endswith(_CACHE_ENDINGS)
        return name.lower() == ".git" or (is_cache and path not in self._state.tracked)


def _listing(top: Path, prefix: str) -> dict[str, os.stat_result]:
    if prefix and not ((status := status_of(top, prefix[:-1])) and stat.S_ISDIR(status.st_mode)):
        return {}
    with os.scandir(top / prefix) as entries:
        return {entry.name: entry.stat(follow_symlinks=False) for entry in entries}


def _signature(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_mode, status.st_size, status.st_mtime_ns


def _is_opaque(folder: Path) -> bool:
    """How an overlay marks a folder that was deleted and made anew."""
    with suppress(OSError):
        return os.getxattr(folder, "user.overlay.opaque") == b"y"
    return False
