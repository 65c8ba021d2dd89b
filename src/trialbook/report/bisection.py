"""What a bisection found, on the console."""

from collections.abc import Iterator

from trialbook.analysis.bisection import BisectResult
from trialbook.records.errors import some_of
from trialbook.report.run import calibration_line
from trialbook.report.text import counted, one_line, short_sha, table


def bisect_lines(result: BisectResult) -> Iterator[str]:
    if result.commit:
        which = "the likely first bad commit" if result.likely else "the first bad commit"
        yield f"{which} is {short_sha(result.commit)}: {one_line(result.subject)}"
        yield one_line(f"it changes {some_of(result.files, 10) or 'no file'}")
    else:
        yield f"no commit found: {one_line(result.stopped)}"
        if result.visits and result.candidates:
            yield f"it is one of {some_of(map(short_sha, result.candidates), 10)}"
    told_by = f", told apart by the case {one_line(result.case_id)}" if result.case_id else ""
    yield (
        f"{counted(result.commits, 'commit')}{told_by}; {counted(result.agent_calls, 'agent call')}"
        f", {result.search_calls:,} of them after the first gate"
    )
    rows = (
        [short_sha(v.commit), v.finding, counted(v.agent_calls, "call"), v.run_id or v.reason]
        for v in result.visits
    )
    yield from (f"  {line}" for line in table(rows))
    if result.commit and result.likely:
        yield (
            "no single case tells the ends apart, so the whole gate decided at each commit; "
            "for a drop of 5 points, that is right about half of the time"
        )
    if result.judged:
        yield calibration_line(result.calibration)
