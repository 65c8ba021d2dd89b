"""`mine`, `workspace` and `import swebench`."""

from typing import Any

import click

from trialbook.cli import common
lazy from trialbook.analysis.checks import NewTasks
lazy from trialbook.api.tasks import amine, import_swebench, rebuild
lazy from trialbook.cli.working import work
lazy from trialbook.report.check import new_task_lines, rebuilt_lines

_writing_tasks = common.options(
    click.option(
        "--setup",
        metavar="LINE",
        multiple=True,
        help="A command that installs what the tests need.",
    ),
    click.option("--out", metavar="DIR", help="Where to write the tasks.  [default: evals/tasks]"),
    common.json_option,
)


@click.command()
@click.argument("revisions", default="HEAD")
@click.option("--repo", metavar="DIR", help="The repository.  [default: this one]")
@click.option("--since", metavar="DATE", help='Only newer commits, such as "6 months ago".')
@click.option(
    "--limit",
    type=click.IntRange(1),
    default=20,
    metavar="N",
    help="Stop at this many tasks.  [default: 20]",
)
@click.option(
    "--check",
    metavar="LINE",
    multiple=True,
    help='How to run them.  [default: "python -m pytest {tests}"]',
)
@click.option("--tickets", metavar="FILE", help="From `gh issue list --json number,title,body`.")
@click.option("--concurrency", type=int, metavar="N", help="Commits tried at once.  [default: 4]")
@common.sandbox_option
@_writing_tasks
def mine(as_json: bool, **arguments: Any) -> None:
    """Turn commits that change code and tests into proven tasks."""
    _report(work(amine, as_json, **arguments), as_json)


@click.command()
@click.argument("source")
@click.option(
    "--repo", metavar="DIR", required=True, help="A local clone of the instances' project."
)
@click.option(
    "--test-command",
    "--check",
    metavar="LINE",
    required=True,
    help="Runs the tests. {tests} is their ids (else they are appended), {files} their files.",
)
@_writing_tasks
def swebench(as_json: bool, **arguments: Any) -> None:
    """Write SWE-bench instances as tasks."""
    _report(import_swebench(**arguments), as_json)


@click.command()
@click.argument("names", metavar="[RUN] CASE", nargs=-1, required=True)
@click.option(
    "--repeat", type=int, metavar="N", help="Which trial.  [default: the first that failed]"
)
@click.option("--to", metavar="DIR", help="A new folder.  [default: a temporary one]")
@common.sandbox_option
@common.reporting
def workspace(names: tuple[str, ...], as_json: bool, **arguments: Any) -> None:
    """Rebuild a coding trial's workspace, to look into it."""
    if len(names) > 2:
        raise click.UsageError("give a task's id, and before it a run if not the latest")
    rebuilt = rebuild(*reversed(names), **arguments)
    common.print_json(rebuilt) if as_json else common.print_lines(rebuilt_lines(rebuilt))


def _report(made: NewTasks, as_json: bool) -> None:
    common.print_json(made) if as_json else common.print_lines(new_task_lines(made))
    raise click.exceptions.Exit(made.exit_code)


COMMANDS = (mine, workspace)
IMPORTERS = (swebench,)
