"""Running an API call from the command line: with progress, and a tidy end on Ctrl-C."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

import click
from msgspec.structs import replace

from trialbook.cli.common import INTERRUPTED, output_aside, print_runs
from trialbook.cli.publishing import publish
from trialbook.report.progress import ShownProgress
lazy from trialbook.api.reading import show
lazy from trialbook.cli.deciding import report_decision

MOST_CASES_SHOWN = 100


def work[T](function: Callable[..., Coroutine[Any, Any, T]], as_json: bool, **arguments: Any) -> T:
    progress = ShownProgress()
    try:
        with output_aside(as_json), progress:
            return asyncio.run(function(progress=progress, **arguments))
    except KeyboardInterrupt:
        if not progress.run_ids:
            raise
    so_far = [show(run_id, db=arguments.get("db")) for run_id in progress.run_ids]
    print_runs([replace(each, stopped="interrupted") for each in so_far], as_json, MOST_CASES_SHOWN)
    raise click.exceptions.Exit(INTERRUPTED)


def report_runs(function: Callable[..., Any], as_json: bool, **arguments: Any) -> None:
    results = work(function, as_json, **arguments)
    if not isinstance(results, list):  # A resumed gate or baseline.
        report_decision(results, as_json)
    publish(*results)
    print_runs(results, as_json, MOST_CASES_SHOWN)
    codes = {result.exit_code for result in results}
    raise click.exceptions.Exit(1 if 1 in codes else max(codes))
