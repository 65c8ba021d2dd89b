"""Files that we write for other programs. One that we did not write is never replaced."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from trialbook.records.errors import UsageError
from trialbook.suite.files import shown
from trialbook.system.git import repository_of

# By absolute path, for hooks and timers load no profile. -P keeps the project's own modules
# from taking the place of ours.
TRIALBOOK = (sys.executable, "-P", "-m", "trialbook")


class Installed(NamedTuple):
    written: list[Path] = []
    removed: list[Path] = []
    advice: list[str] = []

    def lines(self) -> list[str]:
        return [
            *(f"wrote {shown(path)}" for path in self.written),
            *(f"removed {shown(path)}" for path in self.removed),
            *self.advice,
        ]


def signature(kind: str, project: object) -> str:
    return f"# Written by `trialbook install {kind}` for {str(project)!a}, which may rewrite it."


def is_ours(path: Path, signed: str) -> bool:
    return path.is_file() and signed.encode() in path.read_bytes().splitlines()[:3]


def is_foreign(path: Path, signed: str) -> bool:
    return (path.exists() or path.is_symlink()) and not is_ours(path, signed)


def remove_ours(paths: Iterable[Path], signed: str) -> list[Path]:
    ours = [path for path in paths if is_ours(path, signed)]
    for path in ours:
        path.unlink()
    return ours


def repository_for(root: Path) -> Path:
    if (top := repository_of(root)) is None:
        raise UsageError(f"{root} is in no git repository; run `git init` first")
    return top


def flags(**options: str | bool | Iterable[str] | None) -> list[str]:
    """Command-line options, each as one word, so that no value can be taken for an option."""
    words = []
    for name, given in options.items():
        flag = f"--{name.replace('_', '-')}"
        if given is True:
            words.append(flag)
        elif given:
            words += (f"{flag}={value}" for value in ([given] if isinstance(given, str) else given))
    return words
