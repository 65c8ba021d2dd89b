"""`demo`, `init` and `check`."""

from typing import Any

import click

from trialbook.cli import common
lazy from trialbook.api import checking
lazy from trialbook.demo.starter import write_starter
lazy from trialbook.demo.tour import tour
lazy from trialbook.report.check import check_lines


@click.command()
@click.argument("folder", metavar="[DIR]", required=False)
def demo(folder: str | None) -> None:
    """Run a sample project end to end, with no key.

    It is made in DIR, or in a new temporary folder, and stays there for you to explore.
    """
    for lines in tour(folder):
        common.print_lines(lines)


@click.command()
def init() -> None:
    """Write the files for a new project in this folder."""
    common.print_lines(write_starter())


@click.command()
@common.agent_option
@common.selecting
@click.option("--call", is_flag=True, help="Put the first case to the agent, and show its reply.")
@click.option(
    "--tasks",
    is_flag=True,
    help="Prove that each task fails untouched and passes with its solution.",
)
@common.sandbox_option
@common.json_option
def check(as_json: bool, **arguments: Any) -> None:
    """Validate the settings and the cases, calling nothing."""
    with common.output_aside(as_json):
        result = checking.check(**arguments)
    if as_json:
        common.print_json(result)
    else:
        common.print_lines(check_lines(result))
    raise click.exceptions.Exit(result.exit_code)


COMMANDS = (demo, init, check)
