"""`compare`, `baseline`, `gate`, `bisect` and `plan`."""

from collections.abc import Callable
from typing import Any, NoReturn

import click

from trialbook.cli import common
from trialbook.cli.publishing import alerting, publish, publishing
lazy from trialbook.analysis.baseline import BaselineResult
lazy from trialbook.analysis.gate import GateResult
lazy from trialbook.api import deciding, reading
lazy from trialbook.api.bisecting import abisect
lazy from trialbook.cli.working import work
lazy from trialbook.report.baseline import baseline_lines
lazy from trialbook.report.bisection import bisect_lines
lazy from trialbook.report.comparison import comparison_lines
lazy from trialbook.report.gate import gate_lines
lazy from trialbook.report.plan import plan_lines

_baseline_file = click.option(
    "--baseline", metavar="FILE", help="The baseline.  [default: evals/baseline.json]"
)
_calling = common.options(
    common.agent_option,
    common.model_option,
    common.timeout_option,
    common.spending,
    common.judge_models,
    common.sandbox_option,
    common.cluster_option,
)


@click.command()
@click.argument("a", default="latest~1")
@click.argument("b", default="latest")
@click.option("--common", is_flag=True, help="Keep to the cases that both runs hold unchanged.")
@publishing
@common.reporting
def compare(as_json: bool, **arguments: Any) -> None:
    """Tell whether run B differs from run A, on which cases, and what else differs.

    Each is an id or its start, latest, latest~N, a git revision, or RUN:AGENT. By default,
    they are the last two runs.
    """
    publish(result := reading.compare(**arguments))
    common.print_json(result) if as_json else common.print_lines(comparison_lines(result))
    raise click.exceptions.Exit(result.exit_code)


@click.command()
@common.selecting
@click.option("--repeats", type=int, metavar="N", help="Trials per case, 3 to 20.  [default: 5]")
@click.option("--all", "afresh", is_flag=True, help="Record every chosen case afresh.")
@click.option("--from", "run", metavar="RUN", help="Take a stored run, and call no agent.")
@_baseline_file
@_calling
@common.reporting
def baseline(run: str | None, as_json: bool, **arguments: Any) -> None:
    """Record what the gate compares against, in a file to commit.

    Run again, it pays only for the cases that are new, edited or doing better.
    """
    if run is None:
        report_decision(_work(deciding.abaseline, as_json, arguments), as_json)
    report_decision(_from_run(deciding.baseline_from_run, run, arguments), as_json)


@click.command()
@common.selecting
@click.option("--allow-inconclusive", is_flag=True, help="Let a draw pass, but never an error.")
@click.option("--live", metavar="AGENT", help="The baseline's agent, to run suspects on it too.")
@click.option("--from", "run", metavar="RUN", help="Decide from a stored run, and call no agent.")
@_baseline_file
@_calling
@alerting
@publishing
@common.reporting
def gate(run: str | None, as_json: bool, **arguments: Any) -> None:
    """Decide in the fewest calls whether the agent is worse than its baseline."""
    if run is None:
        report_decision(_work(deciding.agate, as_json, arguments), as_json)
    report_decision(_from_run(deciding.gate_run, run, arguments), as_json)


def _work(function: Callable[..., Any], as_json: bool, arguments: dict[str, Any]) -> Any:
    try:
        return work(function, as_json, **arguments)
    except click.exceptions.Exit:  # The run as it stands may look finished, but nothing is decided.
        common.print_error("interrupted before its end; `trialbook resume` carries it on")
        raise


def _from_run(function: Callable[..., Any], run: str, arguments: dict[str, Any]) -> Any:
    context = click.get_current_context()
    taken = {"baseline", "allow_inconclusive", "db"} & arguments.keys()
    for each in context.command.params:
        is_given = (
            context.get_parameter_source(each.name or "") is click.core.ParameterSource.COMMANDLINE
        )
        if is_given and each.name in arguments.keys() - taken:
            raise click.UsageError(
                f"--from takes the run as it is, so it cannot go with {each.opts[0]}"
            )
    return function(run, **{name: arguments[name] for name in taken})


def _choosing(given: dict[str, Any], agent: str) -> list[str]:
    """Without these words, a suggested `baseline` would record another agent, or other cases."""
    words = list(given.get("suite") or ())
    for name, option in (("tags", "--set"), ("cases", "--case")):
        for value in given.get(name, ()):
            words += [option, value]
    if given.get("agent"):
        words += ["--agent", agent]  # As it is recorded, which is with no secret.
    for name in ("model", "judge_cheap", "judge_strict"):
        if given.get(name):
            words += [f"--{name.replace('_', '-')}", given[name]]
    return words


def report_decision(result: GateResult | BaselineResult, as_json: bool) -> NoReturn:
    if isinstance(result, GateResult):
        publish(result)
        given = click.get_current_context().params
        lines = gate_lines(result, _choosing(given, result.agent), given.get("baseline"))
    else:
        lines = baseline_lines(result)
    common.print_json(result) if as_json else common.print_lines(lines)
    raise click.exceptions.Exit(result.exit_code)


@click.command()
@click.argument("good")
@click.argument("bad", default="HEAD")
@common.selecting
@_calling
@common.reporting
def bisect(as_json: bool, **arguments: Any) -> None:
    """Find the commit that broke the agent, leaving your working tree alone.

    The cases are today's at every commit. An HTTP agent needs a `start` setting.
    """
    result = work(abisect, as_json, **arguments)
    common.print_json(result) if as_json else common.print_lines(bisect_lines(result))
    raise click.exceptions.Exit(result.exit_code)


def _drops(_: click.Context, __: click.Parameter, typed: tuple[str, ...]) -> list[float]:
    try:
        sizes = [(float(each.strip("%- ").replace(",", ".")), "%" in each) for each in typed]
    except ValueError:
        raise click.BadParameter("write it as 5, 5% or 0.05") from None
    return [size / 100 if in_points or size >= 1 else size for size, in_points in sizes]


@click.command()
@common.run_argument
@click.option(
    "--drop",
    "drops",
    metavar="POINTS",
    multiple=True,
    default=("3", "5", "10"),
    callback=_drops,
    help="The drop to see, as 5, 5% or 0.05; may repeat.  [default: 3, 5, 10]",
)
@click.option("--concurrency", type=click.IntRange(1), metavar="N", help="[default: as in RUN]")
@common.reporting
def plan(as_json: bool, **arguments: Any) -> None:
    """Size a run: the repeats, calls, money and time needed to see a drop."""
    result = reading.plan(**arguments)
    common.print_json(result) if as_json else common.print_lines(plan_lines(result))


COMMANDS = (compare, baseline, gate, bisect, plan)
