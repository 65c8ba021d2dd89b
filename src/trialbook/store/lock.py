"""One writer per run. The system drops the lock when its holder dies, so none goes stale."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from trialbook.records.errors import UsageError


@contextmanager
def run_lock(database: Path, run_id: str) -> Iterator[None]:
    real = database.resolve()
    path = real.with_name(f"{real.name}-{run_id}.lock")
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # A lock on a file that its last holder has just removed would keep nobody out.
            held = os.path.samestat(os.fstat(file.fileno()), path.stat())
        except (BlockingIOError, FileNotFoundError):
            held = False
        if not held:
            raise UsageError(f"run {run_id} is in use by another process; wait for it, or stop it")
        try:
            yield
        finally:
            path.unlink(missing_ok=True)
