"""The walk through drafts, in a terminal."""

import sys
from contextlib import redirect_stdout

import click

from trialbook.api.drafts import Drafts
from trialbook.cli.common import print_error, print_lines
from trialbook.records.errors import TrialbookError, UsageError
from trialbook.report.traces import draft_lines
from trialbook.suite.appending import as_yaml, case_fields
lazy from trialbook.api.checking import check
lazy from trialbook.report.transcripts import reply_lines, verdict_lines
lazy from trialbook.suite.yaml_format import read_yaml

_CHOICES = ("accept", "reject", "skip", "try", "edit", "criterion", "hide", "quit")
_PROMPT = "[a]ccept, [r]eject, [s]kip, [t]ry, [e]dit, [c]riterion, [h]ide a name, [q]uit"


def walk_through(drafts: Drafts, agent: str | None) -> None:
    print_lines(["A draft says what the agent did, which may be wrong. Look for names, too."])
    try:
        for place, number in enumerate(drafts.chosen, 1):
            if not _decide(drafts, number, f"draft {place:,} of {len(drafts.chosen):,}", agent):
                return
    except click.Abort as abort:
        if not isinstance(abort.__context__, EOFError):
            raise KeyboardInterrupt from None
        print_error("the input ended; without a terminal, use --all or --case ID")


def _decide(drafts: Drafts, number: int, title: str, agent: str | None) -> bool:
    """Returns whether to go on to the next draft."""
    shown = None
    while True:
        if shown is not drafts[number]:
            print_lines(["", title, *draft_lines(case_fields(shown := drafts[number]))])
        typed = click.prompt(_PROMPT).strip().lower()
        choice = next((each for each in _CHOICES if typed and each.startswith(typed)), None)
        try:
            match choice:
                case "accept":
                    drafts.accept(number)
                case "reject":
                    drafts.reject(number)
                case "try":
                    _try(drafts, number, agent)
                case "edit":
                    _edit(drafts, number)
                case "criterion" if text := _ask("What must be true of the reply?"):
                    rubric = [*drafts[number].rubric, text]
                    drafts.change(number, case_fields(drafts[number]) | {"rubric": rubric})
                case "hide" if text := _ask("Which name?"):
                    drafts.hide(number, text)
        except (TrialbookError, click.ClickException) as error:
            _explain(error)
            continue
        if choice in ("accept", "reject", "skip", "quit"):
            return choice != "quit"


def _ask(question: str) -> str:
    return str(click.prompt(question, "", show_default=False, prompt_suffix=" ")).strip()


def _explain(error: Exception) -> None:
    for problem in getattr(error, "problems", [str(error)]):
        print_error(f"error: {problem}")


def _try(drafts: Drafts, number: int, agent: str | None) -> None:
    with redirect_stdout(sys.stderr):
        call = check(drafts[number], agent=agent, call=True).call
    assert call
    lines = [line for reply in call.trial.replies for line in reply_lines(reply)]
    print_lines(["today", *lines, *(verdict_lines(call.verdict) if call.verdict else ())])
    if call.trial.error:
        print_error(f"  {call.trial.error.blame} error: {call.trial.error.message}")
    elif drafts[number].rubric:
        print_lines(["  the rubric was not judged: read the reply yourself"])


def _edit(drafts: Drafts, number: int) -> None:
    text: str | None = as_yaml([case_fields(drafts[number])])
    while text := click.edit(text, extension=".yaml", require_save=False):
        try:
            entries = list(read_yaml(text))
            if problems := [entry.problem for entry in entries if entry.problem]:
                raise UsageError(*problems)
            if len(entries) != 1:
                raise UsageError("the file must hold one case")
            return drafts.change(number, entries[0].fields)
        except UsageError as error:
            _explain(error)
            if not click.confirm("Edit it again?", default=True):
                return None
