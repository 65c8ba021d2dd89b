"""`--junit`, `--markdown`, GitHub's step summary and `--alert`, for any command that decides."""

import os
from collections.abc import Callable
from functools import wraps
from typing import Any

import click

lazy from trialbook.cli.alert import alert_on_trouble
lazy from trialbook.cli.outlets import Publishable, writing_reports

Command = Callable[..., Any]

STEP_SUMMARY = "GITHUB_STEP_SUMMARY"
RESULTS = "trialbook.results"


def publishing(command: Command) -> Command:
    """Adds the options. The command hands its result to `publish`."""

    @click.option("--junit", metavar="FILE", help="Also write the result as JUnit XML.")
    @click.option("--markdown", metavar="FILE", help="Also write it for a pull request comment.")
    @wraps(command)
    def with_files(junit: str | None, markdown: str | None, **arguments: Any) -> Any:
        if junit is None and markdown is None and not os.environ.get(STEP_SUMMARY):
            return command(**arguments)
        with writing_reports(junit, markdown, arguments.get("db")):
            return command(**arguments)

    return with_files


def publish(*results: Publishable) -> None:
    click.get_current_context().meta.setdefault(RESULTS, []).extend(results)


def alerting(command: Command) -> Command:
    @click.option(
        "--alert",
        metavar="COMMAND",
        help="A shell line to run unless the exit code is 0. It reads the report on its input.",
    )
    @wraps(command)
    def with_alert(alert: str | None, **arguments: Any) -> Any:
        if not alert:
            return command(**arguments)
        with alert_on_trouble(alert):
            return command(**arguments)

    return with_alert
