"""`nightly` and `pre-push`: what timers and hooks run."""

import os
import sys
from typing import Any

import click

from trialbook.cli import common, deciding, running
from trialbook.cli.publishing import alerting, publishing
lazy from trialbook.api.nightly import anightly
lazy from trialbook.cli.working import work
lazy from trialbook.install.generated import flags
lazy from trialbook.install.hook import WHY_A_BASELINE
lazy from trialbook.install.pushes import is_working_tree, pushes_to_test, require_testable
lazy from trialbook.suite.baseline_file import baseline_path
lazy from trialbook.suite.project import find_root
lazy from trialbook.system.git import environment_without_git

paths_option = click.option(
    "--paths",
    metavar="PATH",
    multiple=True,
    help="Only when this folder, file or pattern changes, or the evals themselves.",
)
draw_option = click.option(
    "--allow-inconclusive", is_flag=True, help="Let a draw pass, but never an error."
)


@click.command()
@common.agent_option
@click.option("--repeats", type=int, metavar="N", help="Trials per case.  [default: 3]")
@click.option("--no-batch", "batch", flag_value=False, default=True, help="Ask the judge directly.")
@draw_option
@common.spending
@common.sandbox_option
@alerting
@publishing
@common.reporting
def nightly(as_json: bool, **arguments: Any) -> None:
    """Run the whole suite with --batch, and compare it with the baseline."""
    deciding.report_decision(work(anightly, as_json, **arguments), as_json)


@click.command("pre-push")
@common.agent_option
@click.option("--set", "tags", metavar="TAG", multiple=True, help="Only cases with this tag.")
@paths_option
@click.pass_context
def pre_push(
    ctx: click.Context, agent: str | None, tags: tuple[str, ...], paths: tuple[str, ...]
) -> None:
    """Test what is being pushed: the gate if there is a baseline, else `run`.

    It reads git's list of refs on standard input; with none, it takes HEAD as pushed.
    """
    # A Python agent runs in this process, and its git calls would act on the pushed repository.
    for name in os.environ.keys() - environment_without_git().keys():
        del os.environ[name]
    root = find_root()
    refs = "" if sys.stdin.isatty() else os.fsdecode(sys.stdin.buffer.read())
    if not (pushes := pushes_to_test(root, refs, paths)):
        return
    require_testable(root, pushes, paths)
    if not is_working_tree(root, pushes):
        common.print_error("trialbook: testing the working tree, which differs from what you push")
    command, arguments = deciding.gate, ["--allow-inconclusive"]
    if not baseline_path(root).exists():
        common.print_error(f"trialbook: {WHY_A_BASELINE}")
        command, arguments = running.run, []
    arguments += flags(agent=agent, set=tags)
    try:
        with command.make_context(command.name, arguments, ctx.parent) as inner:
            command.invoke(inner)
    except Exception as ending:
        if getattr(ending, "exit_code", None) != 0:
            common.print_error("trialbook: push stopped; `git push --no-verify` skips the evals")
        raise


COMMANDS = (nightly, pre_push)
