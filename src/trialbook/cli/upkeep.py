"""`failures`, `health` and `schema`."""

import re
from pathlib import Path
from typing import Any
lazy import json

import click

from trialbook.cli import common
lazy from trialbook.api import health as api
lazy from trialbook.api import schemas
lazy from trialbook.api.failures import add_failure, import_failures, list_failures, promote_failure
lazy from trialbook.report.failures import added_lines, log_lines, promoted_lines
lazy from trialbook.report.health import health_lines


@click.group()
def failures() -> None:
    """Log what went wrong, see which layer breaks most, and make cases of it."""


@failures.command()
@click.argument("words", metavar="[TASK [HAPPENED [LAYER]] | TRIAL | FILE]", nargs=-1)
@click.option("--task", metavar="TEXT", help="What the agent was asked to do.")
@click.option("--happened", metavar="TEXT", help="What went wrong.")
@click.option(
    "--layer", metavar="LAYER", help="specification, context, environment, verification or state."
)
@click.option("--trial", metavar="ID", help="A stored trial, which gives the task and the failure.")
@click.option("--from", "source", metavar="FILE", help="A Markdown or CSV table of the three.")
@common.reporting
def add(
    words: tuple[str, ...], source: str | None, as_json: bool, db: str | None, **given: Any
) -> None:
    """Log a failure in evals/failures.jsonl, with personal data redacted.

    \b
      trialbook failures add "Refund order 12" "refunded it twice" verification
      trialbook failures add 3f9c0a51d2e7b864 --layer context
      trialbook failures add failures.md
    """
    is_alone = len(words) == 1 and not given["happened"]
    if words and not given["trial"] and _is_trial_id(words[0], is_alone):
        given["trial"], words = words[0], words[1:]
    elif is_alone and not (source or any(given.values())) and Path(words[0]).suffix:
        source, words = words[0], ()
    unset = [name for name in ("task", "happened", "layer") if given[name] is None]
    if len(words) > len(unset) or (source and (words or any(given.values()))):
        raise click.UsageError("give one file, or one failure with each of its parts in quotes")
    if given["trial"]:  # It supplies the task, and what happened unless that is said.
        unset = unset[len(unset) - len(words) :]
    given |= dict(zip(unset, words, strict=False))
    added = import_failures(source) if source else add_failure(db=db, **given)
    common.print_json(added) if as_json else common.print_lines(added_lines(added))


def _is_trial_id(word: str, alone: bool) -> bool:
    """Beside other words only a whole id counts, since a task may be called "add" or "1234"."""
    return bool(re.fullmatch("[0-9a-f]{4,16}" if alone else "[0-9a-f]{16}", word))


@failures.command("list")
@click.option("--gaps", is_flag=True, help="Only the entries that no case guards against.")
@common.reporting
def list_(gaps: bool, as_json: bool, db: str | None) -> None:
    """Show the log, which layer breaks most, and the suite's known gaps."""
    log = list_failures(gaps=gaps)
    common.print_json(log) if as_json else common.print_lines(log_lines(log))


@failures.command()
@click.argument("failure_id", metavar="ENTRY")
@click.option("--id", "case_id", metavar="ID", help="The new case's id, or that of a case to link.")
@click.option("--input", metavar="TEXT", help="What to ask.  [default: the entry's task]")
@click.option("--must-include", metavar="TEXT", multiple=True, help="A phrase of a right reply.")
@click.option("--must-not-include", metavar="TEXT", multiple=True, help="A phrase of a wrong one.")
@click.option("--must-call", metavar="TOOL", multiple=True, help="A tool that must be called.")
@click.option("--must-not-call", metavar="TOOL", multiple=True, help="A tool that must not be.")
@click.option("--rubric", metavar="TEXT", multiple=True, help="A criterion for the judge.")
@click.option("--check", metavar="COMMAND", multiple=True, help="Make a task with this check.")
@click.option("--repo-ref", metavar="COMMIT", help="Where the task starts.  [default: HEAD]")
@click.option("--hidden", metavar="FILE", multiple=True, help="A test to hide from the agent.")
@common.reporting
def promote(as_json: bool, **arguments: Any) -> None:
    """Make a case, or a coding task, of an entry.

    With no check given, the judge is asked whether the reply repeats the failure.
    """
    promoted = promote_failure(**arguments)
    common.print_json(promoted) if as_json else common.print_lines(promoted_lines(promoted))


@click.command()
@click.argument("suite", nargs=-1, callback=lambda _, __, paths: paths or None)
@click.option("--agent", metavar="NAME", help="Only this agent's runs.")
@click.option("--runs", type=int, metavar="N", help="How many runs to read.  [default: 30]")
@click.option("--strict", is_flag=True, help="Exit with 1 if there is a finding.")
@common.reporting
def health(strict: bool, as_json: bool, **arguments: Any) -> None:
    """Show what is wrong with the suite, with a fix for each, and MTBF and MTTR.

    It calls no agent and no model.
    """
    found = api.health(**arguments)
    common.print_json(found) if as_json else common.print_lines(health_lines(found))
    raise click.exceptions.Exit(int(strict and bool(found.findings)))


@click.command()
@click.argument("kind", type=click.Choice(["cases", "task", "settings"]))
def schema(kind: str) -> None:
    """Print a JSON Schema, with which an editor checks and completes a file."""
    click.echo(json.dumps(schemas.schema(kind), indent=2))


COMMANDS = (failures, health, schema)
