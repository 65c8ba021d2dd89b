"""The `trialbook` command."""

import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any

import click

from trialbook import __version__
from trialbook.cli import (
    deciding,
    exchanging,
    installing,
    judging,
    promptfoo,
    reading,
    running,
    serving,
    starting,
    tasks,
    traces,
    upkeep,
)
from trialbook.cli.common import INTERRUPTED
lazy from trialbook.cli.completing import add_completions
lazy from trialbook.cli.endings import ending_of
lazy from trialbook.records.errors import TrialbookError
lazy from trialbook.records.limits import clip
lazy from trialbook.report.text import one_line

_MOST_PROBLEMS = 200


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            click.echo("interrupted", err=True)
            ctx.exit(INTERRUPTED)
        except BrokenPipeError:
            raise
        except (TrialbookError, OSError) as error:
            code, problems = ending_of(error)
            _explain(problems)
            ctx.exit(code)


def _explain(problems: Sequence[str]) -> None:
    for problem in problems[:_MOST_PROBLEMS]:
        click.echo(f"error: {one_line(clip(problem, 2000))}", err=True)
    if len(problems) > _MOST_PROBLEMS:
        click.echo(f"error: and {len(problems) - _MOST_PROBLEMS:,} more", err=True)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="trialbook")
def cli() -> None:
    """Find out whether your AI agent works, how reliably, and which change broke it.

    Exit codes: 0 passed; 1 failed; 2 wrong usage, settings or suite; 3 no failure, but no
    decision either; 130 interrupted.
    """


@click.group("import")
def import_() -> None:
    """Bring in results, traces, or another tool's tests."""


for command in (*exchanging.IMPORTERS, *traces.IMPORTERS, *promptfoo.IMPORTERS, *tasks.IMPORTERS):
    import_.add_command(command)

for command in (
    *starting.COMMANDS,
    *running.COMMANDS,
    *reading.COMMANDS,
    *deciding.COMMANDS,
    *judging.COMMANDS,
    import_,
    *traces.COMMANDS,
    *tasks.COMMANDS,
    *exchanging.COMMANDS,
    *upkeep.COMMANDS,
    *serving.COMMANDS,
    *installing.COMMANDS,
):
    cli.add_command(command)


def main() -> None:
    if installing.COMPLETION_VARIABLE in os.environ:
        add_completions(cli)
    # Imports and results make many objects and little garbage.
    gc.set_threshold(50_000, 20, 20)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # A CI job's cancellation ends a run as Ctrl-C does, also in a shell's background job.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    for argument in sys.argv[1:]:
        # Python keeps bytes that it cannot decode as these, which no record can hold.
        if any("\udc80" <= character <= "\udcff" for character in argument):
            _explain([f"an argument is not UTF-8, or the locale is not: {argument}"])
            sys.exit(2)
    try:
        cli(prog_name="trialbook")
    finally:
        gc.freeze()  # Spares the exit a last collection over every imported module.
