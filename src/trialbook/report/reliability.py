"""MTBF and MTTR on the console."""

from collections.abc import Iterator

from trialbook.analysis.reliability import Reliability
from trialbook.report.text import counted, duration, one_line

_MOST_OPEN = 10


def reliability_lines(reliability: Reliability) -> Iterator[str]:
    mtbf, mttr = reliability.mtbf, reliability.mttr
    trials = counted(mtbf.trials, "trial")
    if mtbf.in_trials is None:
        between = f"no failure: none in {trials}"
    else:
        steps = "" if mtbf.in_steps is None else f", {mtbf.in_steps:,.1f} tool calls"
        between = (
            f"{mtbf.in_trials:,.1f} trials{steps} ({counted(mtbf.failures, 'failure')} in {trials})"
        )
    left_out = f"; left out {counted(mtbf.ungraded, 'error')} of the judge or the harness"
    yield f"MTBF {between}{left_out if mtbf.ungraded else ''}"
    repair = "unknown: no failing case has recovered yet"
    if mttr.closed:
        repair = (
            f"{duration(mttr.mean_seconds)} or {mttr.mean_runs:.1f} runs "
            f"(median {duration(mttr.median_seconds)} or {mttr.median_runs:g}) "
            f"over {counted(len(mttr.closed), 'episode')}"
        )
    edited = f"; {counted(mttr.edited, 'episode')} ended by an edit of the case"
    yield f"MTTR {repair}{edited if mttr.edited else ''}"
    for episode in mttr.open[:_MOST_OPEN]:
        branch = f" on {episode.git_branch}" if episode.git_branch else ""
        yield "  " + one_line(
            f"still failing: {episode.case_id}, for {duration(episode.seconds)} and "
            f"{counted(episode.runs, 'run')} ({episode.agent}{branch}, since {episode.run_id})"
        )
    if len(mttr.open) > _MOST_OPEN:
        yield f"  and {len(mttr.open) - _MOST_OPEN:,} more"
