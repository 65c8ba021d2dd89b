"""What a run of some size can show, on the console."""

from collections.abc import Iterator

from trialbook.analysis.plan import Plan
from trialbook.records.limits import MAX_REPEATS
from trialbook.report.text import counted, dollars, duration, percent, table
from trialbook.stats.paired import detectable_drop

_COIN_FLIP_VARIANCE = 0.25


def plan_lines(plan: Plan) -> Iterator[str]:
    yield (
        f"going by run {plan.run_id}: {counted(plan.cases, 'case')}, pass rate "
        f"{percent(plan.pass_rate)}; two runs of {counted(plan.repeats, 'repeat')} show a drop of "
        f"{100 * plan.detectable_drop:.1f} points"
    )
    rows = [["drop", "repeats a run", "calls in both", "cost", f"time, {plan.concurrency} at once"]]
    for size in plan.sizes:
        figures = f"{size.repeats:,}", f"{size.calls:,}", dollars(size.cost), duration(size.seconds)
        rows.append([f"{100 * size.drop:g} points", *figures])
    yield from table(rows)
    yield "`trialbook compare` shows such a drop four times in five; the time is the agent's alone"
    if plan.repeats == 1:
        yield "note: the run has no repeats to go by, so these sizes err high"
    if any(size.repeats > MAX_REPEATS for size in plan.sizes):
        yield f"note: a run is limited to {MAX_REPEATS:,} repeats; add cases instead"


def size_line(cases: int, repeats: int) -> str:
    """Before any trial has shown how noisy the cases are."""
    least, most = (100 * detectable_drop(v, cases, repeats) for v in (0.0, _COIN_FLIP_VARIANCE))
    return (
        f"the smallest difference that {counted(cases, 'case')} x {counted(repeats, 'repeat')} "
        f"can show: {least:.1f} points if the cases are steady, {most:.1f} if they are coin flips"
    )
