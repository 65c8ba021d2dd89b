"""One writer per run. The system drops the lock when its holder dies, so none goes stale."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO
from weakref import WeakSet

from trialbook.records.errors import UsageError

_open_locks: WeakSet[TextIO] = WeakSet()


def _drop_inherited_locks() -> None:
    """A Python agent's forked workers can outlive a killed run, and must not hold up `resume`."""
    for file in _open_locks:
        file.close()


os.register_at_fork(after_in_child=_drop_inherited_locks)


@contextmanager
def run_lock(database: Path, run_id: str) -> Iterator[None]:
    real = database.resolve()
    path = real.with_name(f"{real.name}-{run_id}.lock")
    try:
        file = path.open("a")
    except OSError as error:
        raise UsageError(
            f"cannot write beside {real}: {error.strerror}; name another database with --db"
        ) from None
    with file:
        _open_locks.add(file)
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # A lock on a file that its last holder has just removed would keep nobody out.
            held = os.path.samestat(os.fstat(file.fileno()), path.stat())
        except BlockingIOError, FileNotFoundError:
            held = False
        if not held:
            raise UsageError(f"run {run_id} is in use by another process; wait for it, or stop it")
        try:
            yield
        finally:
            path.unlink(missing_ok=True)
