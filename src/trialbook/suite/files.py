"""Reading a user's text file."""

from pathlib import Path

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
