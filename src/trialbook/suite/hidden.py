"""A task's hidden files, which are laid into the workspace only after the agent has ended."""

import os
from pathlib import Path

from trialbook.records.base import digest
from trialbook.records.errors import UsageError
from trialbook.records.limits import MAX_HIDDEN_BYTES
from trialbook.records.task import File
from trialbook.suite.files import shown

_LITTER = ("__pycache__", ".pytest_cache", ".DS_Store", ".git")


def read_hidden(folder: Path) -> dict[str, File]:
    """By their paths from the top of the repository. A link stands for what it leads to."""
    top, files, size = folder / "hidden", {}, 0
    try:
        for parent, folders, names in os.walk(top, followlinks=True):
            folders[:] = (name for name in folders if name not in _LITTER)
            for path in (Path(parent, name) for name in names if name not in _LITTER):
                if (size := size + path.stat().st_size) > MAX_HIDDEN_BYTES:
                    limit = MAX_HIDDEN_BYTES // 10**6
                    raise UsageError(f"{shown(top)}: larger than the limit of {limit} MB")
                files[path.relative_to(top).as_posix()] = file_at(path)
    except OSError as error:
        raise UsageError(f"{error.filename}: cannot be read: {error.strerror}") from None
    return dict(sorted(files.items()))


def file_at(path: Path) -> File:
    return File(path.read_bytes(), "100755" if path.stat().st_mode & 0o100 else "100644")


def hashes_of(files: dict[str, File]) -> dict[str, str]:
    return {path: digest(file.mode.encode() + file.content) for path, file in files.items()}
