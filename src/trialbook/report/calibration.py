"""A calibration on the console: the verdict, the figures, and the disagreements to read."""

from collections.abc import Iterator

from trialbook.records.calibration import Agreement, Calibration, Disagreement, PairFigures
from trialbook.records.limits import clip
from trialbook.records.run import JudgeIdentity
from trialbook.report.run import grader, trust
from trialbook.report.text import counted, dollars, one_line, percent, span, table
from trialbook.stats.rates import Interval

_MOST_CRITERIA = 10
_MOST_PER_CRITERION = 5
_LONGEST_QUOTE = 200


def calibration_lines(result: Calibration) -> Iterator[str]:
    if result.undecided:
        yield f"no decision: {one_line(result.undecided)}"
        yield "any earlier calibration stands, and the same command asks only for what is missing"
        return
    weighted = " weighted" if result.weighted else ""
    yield (
        f"the judge is {trust(result)}: it agrees with {result.agreed:,} of "
        f"{counted(result.labels, 'label')}, {percent(result.agreement)}"
        f"{weighted} (95% interval {span(result.interval)})"
    )
    yield from (f"  {doubt}" for doubt in result.doubts)
    if result.trusted and result.bar != "met":
        yield "  the interval reaches below 90%: more labels would settle it"
    yield ""
    yield from table(
        [
            ("", "agreement", "kappa", "false passes", "false fails", "errors"),
            _row("ladder", result),
            *(_row(f"{rung} alone", figures) for rung, figures in result.rungs.items()),
            ("always pass", percent(result.always_pass), "", "", "", ""),
        ]
    )
    if result.pairs:
        yield pairs_line(result.pairs)
    yield judges_line(result.judge, result.cost)
    yield from (f"note: {one_line(note)}" for note in result.notes)
    shown = 0
    for group in result.criteria[:_MOST_CRITERIA]:
        yield ""
        yield f"{len(group.disagreements)} of {group.labels} differ: {one_line(group.criterion)}"
        for disagreement in group.disagreements[:_MOST_PER_CRITERION]:
            yield from _disagreement(disagreement)
            shown += 1
    if more := sum(len(group.disagreements) for group in result.criteria) - shown:
        yield f"and {more:,} more: add --json, or open `trialbook serve`"


def judges_line(judge: JudgeIdentity, cost: float | None) -> str:
    return one_line(f"cheap {judge.cheap}, strict {judge.strict}; cost {dollars(cost)}")


def pairs_line(pairs: PairFigures) -> str:
    right = (
        "" if pairs.right is None else f"{pairs.right} right, {pairs.right_swapped} when swapped, "
    )
    errors = f", {counted(pairs.errors, 'error')}" if pairs.errors else ""
    return f"{counted(pairs.pairs, 'pair')}: {right}{pairs.consistent} consistent{errors}"


def _row(name: str, figures: Agreement) -> tuple[object, ...]:
    return (
        name,
        _rate(figures.agreement, figures.interval),
        "unknown" if figures.kappa is None else f"{figures.kappa:.2f}",
        f"{figures.false_pass}, {_rate(figures.false_pass_rate, figures.false_pass_interval)}",
        f"{figures.false_fail}, {_rate(figures.false_fail_rate, figures.false_fail_interval)}",
        figures.errors,
    )


def _rate(rate: float | None, interval: Interval | None) -> str:
    return percent(rate) + (f" ({span(interval)})" if interval else "")


def _disagreement(each: Disagreement) -> Iterator[str]:
    kind = "judge error" if each.judge == "error" else f"false {each.judge}"
    yield f"  {kind}  {one_line(each.id)}" + (
        f"  case {one_line(each.case_id)}" if each.case_id else ""
    )
    yield f"    answer: {one_line(clip(each.output, _LONGEST_QUOTE))}"
    yield f"    {grader(each.graded_by)}: {one_line(each.reason)}"
    if each.note:
        yield f"    note: {one_line(each.note)}"
