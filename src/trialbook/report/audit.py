"""An audit on the console."""

from collections.abc import Iterator

from trialbook.analysis.audit import Audit
from trialbook.report.run import calibration_line
from trialbook.report.text import counted, dollars, one_line, percent, span

_MOST_DIFFERENCES = 30


def audit_lines(audit: Audit) -> Iterator[str]:
    head = f"audit of run {audit.run_id} by {one_line(audit.strict)}"
    if audit.finished:
        yield (
            f"{head}: it agrees with the ladder on {audit.agreed:,} of "
            f"{counted(audit.trials, 'judged trial')}, {percent(audit.agreement)} "
            f"({span(audit.interval)})"
        )
    else:
        yield f"{head}: UNFINISHED, {audit.pending:,} of {counted(audit.trials, 'trial')} pending"
    for each in audit.differences[:_MOST_DIFFERENCES]:
        yield f"DIFFERS {one_line(each.case_id)} repeat {each.repeat}: {one_line(each.criterion)}"
        yield f"  ladder {each.ladder.status}: {one_line(each.ladder.reason)}"
        yield f"  strict {each.strict.status}: {one_line(each.strict.reason)}"
    if (more := len(audit.differences) - _MOST_DIFFERENCES) > 0:
        yield f"and {more:,} more: add --json"
    if audit.finished:
        yield from _figures(audit)
    yield calibration_line(audit.calibration)
    if audit.stopped:
        yield f"stopped: {one_line(audit.stopped)}"
    if not audit.finished:
        yield f"to finish: trialbook resume {audit.run_id}"


def _figures(audit: Audit) -> Iterator[str]:
    yield (
        f"{audit.only_ladder_passed:,} passed only the ladder, {audit.only_strict_passed:,} only "
        f"the strict judge, {counted(audit.errors, 'error')}; the run's pass rate is "
        f"{percent(audit.ladder_pass_rate)}, and by the strict judge "
        f"{percent(audit.strict_pass_rate)}"
    )
    if not audit.saved or not audit.strict_cost:
        saving = ""
    elif audit.saved < 0:
        saving = ": it saved nothing"
    else:
        saving = f": it saved {dollars(audit.saved)} ({percent(audit.saved / audit.strict_cost)})"
    yield (
        f"the ladder costs {dollars(audit.ladder_cost)}, the strict judge alone "
        f"{dollars(audit.strict_cost)}{saving}; this audit cost {dollars(audit.cost)}"
    )
