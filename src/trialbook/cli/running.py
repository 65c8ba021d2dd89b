"""`run`, `resume` and `grade`."""

from typing import Any

import click

from trialbook.cli import common
from trialbook.cli.publishing import publishing
lazy from trialbook.api.running import arun_agents, grade_runs, resume_runs
lazy from trialbook.cli.working import report_runs


@click.command()
@click.option("--agent", "agents", metavar="AGENT", multiple=True, help=common.AGENT_HELP)
@common.model_option
@common.selecting
@click.option("--repeats", type=int, metavar="N", help="Trials per case.  [default: 3]")
@common.timeout_option
@common.spending
@common.batching
@common.judging
@common.sandbox_option
@common.cluster_option
@publishing
@common.reporting
def run(agents: tuple[str, ...], **arguments: Any) -> None:
    """Run cases against an agent and store every trial.

    SUITE is a JSONL, YAML or CSV file, or a folder; by default, evals/.
    """
    report_runs(arun_agents, agents=agents or [None], **arguments)


@click.command()
@common.run_argument
@click.option("--errors", is_flag=True, help="Also redo the judge's and the harness's errors.")
@click.option("--agent", metavar="AGENT", help="The same agent, if the run could not store it.")
@click.option(
    "--cluster", metavar="ADDRESS", help='Another cluster than the run began on; "" for none.'
)
@common.spending
@common.batching
@publishing
@common.reporting
def resume(**arguments: Any) -> None:
    """Finish a stopped run, repeating no finished call."""
    report_runs(resume_runs, **arguments)


@click.command()
@common.run_argument
@click.option("--suite", metavar="FILE", multiple=True, help="Where the cases are today.")
@common.spending
@common.batching
@common.judging
@common.sandbox_option
@publishing
@common.reporting
def grade(suite: tuple[str, ...], **arguments: Any) -> None:
    """Grade stored trials by today's checks and judge."""
    report_runs(grade_runs, suite=suite or None, **arguments)


COMMANDS = (run, resume, grade)
