"""The folder that holds starting states and running trials, outside the user's repository."""

import asyncio
import fcntl
import os
import shutil
import stat
import subprocess
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from trialbook.records.errors import UsageError

_KEPT_SECONDS = 14 * 24 * 3600
# A folder this young may not have been locked by its maker yet.
_YOUNG_SECONDS = 10


def cache_folder() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "trialbook"
    folder = Path(os.environ.get("TRIALBOOK_CACHE") or usual).resolve() / "workspaces"
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(
            f"cannot make {folder}: {error.strerror}; name another folder in TRIALBOOK_CACHE"
        ) from None
    return folder


@asynccontextmanager
async def trial_folder(cache: Path) -> AsyncIterator[Path]:
    """A new folder, whose path is as long as a state's, so that one can stand for the other."""
    (folder := _passing_name(cache)).mkdir()
    async with held(folder):
        try:
            yield folder
        finally:
            await asyncio.to_thread(remove, folder)


@asynccontextmanager
async def held(folder: Path) -> AsyncIterator[None]:
    """Keeps other tasks and processes out of a folder until the block, or the process, ends."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        while not _lock(descriptor):
            await asyncio.sleep(0.05)
        yield
    finally:
        os.close(descriptor)


def sweep(cache: Path) -> None:
    """Removes the trials of processes that were killed, and states that are no longer used."""
    for folder in cache.iterdir():
        with suppress(OSError):
            kept = _YOUNG_SECONDS if folder.name.startswith("t-") else _KEPT_SECONDS
            if time.time() - folder.stat().st_mtime > kept:
                descriptor = os.open(folder, os.O_RDONLY)
                if _lock(descriptor):
                    evict(folder)
                os.close(descriptor)


def evict(folder: Path) -> None:
    """Removes a folder of the cache, so that it is never found in part."""
    with suppress(FileNotFoundError):
        remove(folder.rename(_passing_name(folder.parent)))


def remove(path: Path) -> None:
    """Removes a file or a tree, whatever permissions were left on it. It follows no link."""
    if path.is_symlink() or not path.is_dir():
        return path.unlink(missing_ok=True)
    try:
        shutil.rmtree(path)
    except OSError, RecursionError:
        for command in (("chmod", "-R", "u+rwX"), ("rm", "-rf")):
            subprocess.run([*command, path], capture_output=True, check=False)


def make_readable(path: Path, status: os.stat_result) -> None:
    """An agent's files are ours, so a permission that it took away can be given back."""
    needed = stat.S_IRWXU if stat.S_ISDIR(status.st_mode) else stat.S_IRUSR
    if status.st_mode & needed != needed:
        path.chmod(stat.S_IMODE(status.st_mode) | needed)


def _passing_name(cache: Path) -> Path:
    return cache / f"t-{os.urandom(12).hex()}"


def _lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
