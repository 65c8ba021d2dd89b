"""Running the user's alert command when a command ends in a failure, or in no decision."""

import io
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

import click

from trialbook.cli.common import print_error
from trialbook.cli.endings import Ending, ending_of
from trialbook.report.text import one_line

_SECONDS = 60
_STANDARD_ERROR = 2


@contextmanager
def alert_on_trouble(line: str) -> Iterator[None]:
    ending = Ending(0)
    try:
        with redirect_stdout(printed := io.TextIOWrapper(report := io.BytesIO(), "utf-8")):
            yield
    except BaseException as error:
        ending = ending_of(error)
        raise
    finally:
        printed.flush()
        text = report.getvalue().decode()
        if ending.code:
            problems = "".join(f"error: {one_line(each)}\n" for each in ending.problems)
            _alert(line, ending.code, text + problems)
        sys.stdout.write(text)


def _alert(line: str, code: int, report: str) -> None:
    """The report goes to the command's input, so that no part of it can become the command."""
    variables = {
        "TRIALBOOK_COMMAND": click.get_current_context().command_path,
        "TRIALBOOK_EXIT_CODE": str(code),
        "TRIALBOOK_OUTCOME": "failed" if code == 1 else "no decision",
    }
    try:
        # Not in a group of its own that ends with it: a mail program delivers in the background.
        subprocess.run(
            line,
            shell=True,
            input=report.encode(errors="replace"),
            stdout=_STANDARD_ERROR,
            env=os.environ | variables,
            timeout=_SECONDS,
            check=True,
        )
    except subprocess.CalledProcessError as error:
        print_error(f"error: the alert command ended with exit code {error.returncode}")
    except subprocess.TimeoutExpired:
        print_error(f"error: the alert command did not end within {_SECONDS} s")
