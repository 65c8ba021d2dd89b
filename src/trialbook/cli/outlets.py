"""Writing a command's result to the files that CI reads, however the command ends."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import click

from trialbook.analysis.comparison import Comparison
from trialbook.analysis.gate import GateResult
from trialbook.analysis.summary import RunResult
from trialbook.api.reading import show, transcripts
from trialbook.cli.common import print_error
from trialbook.cli.endings import ending_of
from trialbook.cli.publishing import RESULTS, STEP_SUMMARY
from trialbook.records.errors import UsageError
from trialbook.report.decision_findings import comparison_findings, gate_findings
from trialbook.report.findings import Findings, no_decision, run_findings
from trialbook.report.junit import junit_xml
from trialbook.report.markdown import HEADING, markdown_text
from trialbook.store.database import keep_out_of_git
from trialbook.suite.files import write_text

Publishable = RunResult | GateResult | Comparison

_SUMMARY_BYTES = 2**20  # GitHub drops the whole summary of a step that writes more.
_HEAD_BYTES = 4096


@contextmanager
def writing_reports(junit: str | None, markdown: str | None, db: str | None) -> Iterator[None]:
    summary = os.environ.get(STEP_SUMMARY)
    files = []
    if junit is not None:
        files.append((_checked(junit, "--junit", "<testsuite"), junit_xml))
    if markdown is not None and markdown != summary:
        files.append((_checked(markdown, "--markdown", HEADING), markdown_text))
    for path, render in files:
        if not (path.is_fifo() or path.is_char_device()):
            # Proves the path before any call is paid for, and leaves no old pass after a kill.
            write_text(path, render([no_decision(["trialbook did not finish"])]))
            if render is markdown_text:
                keep_out_of_git(path)  # Or it would count as an uncommitted change to the agent.
    problems: Sequence[str] = []
    try:
        yield
    except BaseException as error:
        problems = ending_of(error).problems
        raise
    finally:
        results = click.get_current_context().meta.get(RESULTS, ())
        reports = [_findings(result, db) for result in results]
        if problems:
            reports.append(no_decision(problems))
        for path, render in files:
            write_text(path, render(reports or [no_decision(["there is no run to report"])]))
        if summary and reports:
            _add_to_summary(Path(summary), markdown_text(reports))


def _checked(name: str, option: str, mark: str) -> Path:
    """Only an earlier report is replaced: `run --junit evals/cases.jsonl` just lacks a name."""
    if name.startswith("-"):
        raise UsageError(f"{option} {name}: expected the name of a file")
    if (path := Path(name).absolute()).is_file():
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
        if head.strip() and mark.encode() not in head:
            raise UsageError(f"{option} {name}: that file is no report, and is left as it is")
    return path


def _findings(result: Publishable, db: str | None) -> Findings:
    run_id = result.after.run_id if isinstance(result, Comparison) else result.run_id
    story_of = partial(transcripts, run=run_id, db=db)
    if isinstance(result, RunResult):
        return run_findings(result, story_of)
    if isinstance(result, GateResult):
        return gate_findings(result, show(run_id, db=db), story_of)
    return comparison_findings(result, show(run_id, db=db), story_of)


def _add_to_summary(path: Path, text: str) -> None:
    try:
        with path.open("ab") as file:
            if file.tell() + len(block := f"\n{text}".encode()) <= _SUMMARY_BYTES:
                file.write(block)
            else:
                print_error("note: this step's summary is full, so the result was not added")
    except OSError as error:
        print_error(f"note: the step summary {path} cannot be written: {error.strerror}")
