"""Reading and writing a user's text files."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from trialbook.records.errors import UsageError
from trialbook.records.limits import MAX_SUITE_BYTES


def shown(path: Path) -> str:
    """A path as the user would type it here."""
    here = Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_SUITE_BYTES:
            limit = MAX_SUITE_BYTES // 10**6
            raise UsageError(f"{shown(path)}: larger than the limit of {limit} MB; split it")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(
            f'{shown(path)}:{line}: not UTF-8; save it as UTF-8 ("CSV UTF-8" in a spreadsheet)'
        ) from None
    except OSError as error:
        raise UsageError(f"{shown(path)}: cannot be read: {error.strerror}") from None


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """A file to write, which takes the path's place only once it is whole."""
    target = path.resolve()
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        if path.exists() and not path.is_file():  # Such as /dev/stdout.
            with path.open("w", encoding="utf-8", newline="") as file:
                yield file
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("w", encoding="utf-8", newline="") as file:
            yield file
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    except OSError as error:
        raise UsageError(f"{shown(path)}: cannot be written: {error.strerror}") from None
    finally:
        with suppress(OSError):
            partial.unlink()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text)
