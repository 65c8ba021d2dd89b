"""What an exception that leaves a command means: its exit code, and what went wrong."""

from collections.abc import Sequence
from typing import NamedTuple

import click

from trialbook.cli.common import INTERRUPTED
from trialbook.records.errors import TrialbookError, UsageError, describe


class Ending(NamedTuple):
    code: int
    problems: Sequence[str] = ()


def ending_of(error: BaseException) -> Ending:
    match error:
        case click.exceptions.Exit() if error.exit_code != INTERRUPTED:
            return Ending(error.exit_code)
        case click.exceptions.Exit() | KeyboardInterrupt():
            return Ending(INTERRUPTED, ["interrupted"])
        case UsageError():
            return Ending(2, error.problems)
        case click.ClickException():
            return Ending(error.exit_code, [error.message])
        case TrialbookError() | OSError():
            return Ending(3, [str(error)])
    return Ending(3, [describe(error)])
