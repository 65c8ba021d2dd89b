"""`report --html`."""

import os
from pathlib import Path

import msgspec

from trialbook.analysis.gate import stored_gate
from trialbook.analysis.summary import summarize
from trialbook.analysis.transcripts import CaseTranscripts, transcripts_of
from trialbook.api.reading import compare, reading
from trialbook.records.errors import UsageError
from trialbook.report.html.file import comparison_file, run_file
from trialbook.store.database import keep_out_of_git
from trialbook.store.references import find_runs
from trialbook.suite.files import replacing
lazy from trialbook.api.arguments import Database


class WrittenReport(msgspec.Struct, frozen=True):
    path: str
    run_ids: list[str]


def report_html(
    path: str | os.PathLike[str],
    run: str = "latest",
    after: str | None = None,
    *,
    common: bool = False,
    db: Database = None,
) -> WrittenReport:
    """Writes one self-contained page of a run or, given two, of their comparison."""
    if common and after is None:
        raise UsageError("--common is for a comparison; name two runs")
    comparison = None if after is None else compare(run, after, common=common, db=db)
    target = Path(path).absolute()
    if target.is_file() and target.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"{path} would be overwritten; name a file that ends in .html")
    with reading(db) as (connection, root):
        names = (comparison.before.run_id, comparison.after.run_id) if comparison else (run,)
        found = {s.run.id: s for name in names for s in find_runs(connection, name, root)}

        def story_of(run_id: str, case_id: str) -> CaseTranscripts:
            return transcripts_of(connection, found[run_id], case_id)

        with replacing(target) as file:
            if comparison:
                file.writelines(comparison_file(comparison, story_of))
            else:
                results = [summarize(connection, stored) for stored in found.values()]
                gates = {name: stored_gate(connection, root, each) for name, each in found.items()}
                file.writelines(run_file(results, gates, story_of))
    if target.is_file():  # Its transcripts are not redacted.
        keep_out_of_git(target)
    return WrittenReport(str(target), list(found))
