"""Two runs side by side, and several agents in one table, on the console."""

from collections.abc import Callable, Iterator, Sequence

from trialbook.analysis.changes import Change
from trialbook.analysis.comparison import CaseShift, Comparison, Example, Ratio, Side
from trialbook.analysis.rivals import against_first
from trialbook.analysis.summary import RunResult
from trialbook.records.errors import some_of
from trialbook.records.limits import clip
from trialbook.report.run import calibration_line
from trialbook.report.text import (
    counted,
    dollars,
    duration,
    moment,
    one_line,
    percent,
    quoted,
    short_sha,
    table,
)
from trialbook.stats.rates import Interval

_MOST_CASES = 20
_LONGEST_REPLY = 160
_MEANINGS = {
    "unchanged": " (no detectable change)",
    "inconclusive": " (no change shown, but a drop of 5 points is not ruled out)",
}


def comparison_lines(comparison: Comparison) -> Iterator[str]:
    before, after = comparison.before, comparison.after
    yield headline(comparison)
    k = min(max(before.pass_pow_k), max(after.pass_pow_k))
    heading = ["", "run", "when", "sha", "agent", "model", "trials", "pass@1", f"pass^{k}"]
    rows = [heading, ["before", *_side(before, k)], ["after", *_side(after, k)]]
    yield from table(row if k > 1 else row[:-1] for row in rows)
    least = 100 * comparison.detectable_drop
    yield f"the smallest drop that it could have seen: {least:.1f} points"
    yield from _ratio("cost", comparison.cost, dollars)
    yield from _ratio("time", comparison.seconds, duration)
    yield from _ratio("tool calls", comparison.tool_calls, lambda calls: f"{calls:,.1f}")
    for shift in comparison.shifts[:_MOST_CASES]:
        yield from ("", *_shift(shift))
    if (more := len(comparison.shifts) - _MOST_CASES) > 0:
        yield from ("", f"and {more:,} more; --json lists them all")
    if any(shift.shift in ("lower", "higher") for shift in comparison.shifts[:_MOST_CASES]):
        yield from ("", "LOWER and HIGHER are leads: too few trials to tell for that case alone")
    yield ""
    yield from change_lines(comparison.changes, comparison.cause)
    if comparison.judged:
        yield calibration_line(comparison.calibration)
    yield from (f"note: {one_line(note)}" for note in comparison.notes)


def headline(comparison: Comparison) -> str:
    return (
        f"{comparison.verdict}{_MEANINGS.get(comparison.verdict, '')}: "
        f"{difference(comparison.difference, comparison.interval)}, {p_value(comparison.p_value)}, "
        f"on {counted(comparison.cases, 'case')}"
    )


def p_value(p: float) -> str:
    return "p < 0.0001" if p < 1e-4 else f"p = {p:.2g}"


def difference(size: float, interval: Interval) -> str:
    return f"{points(size)} points (95% interval {points(interval[0])} to {points(interval[1])})"


def points(size: float) -> str:
    return f"{100 * size:+z.1f}"


def change_lines(changes: Sequence[Change], cause: str) -> Iterator[str]:
    yield one_line(cause)
    for change in changes:
        yield f"  {one_line(f'{change.name}: {change.summary}')}"
        if change.diff:
            yield from (clip(line) for line in quoted(change.diff, "    "))


def agents_table(results: Sequence[RunResult]) -> list[str]:
    rivals = {rival.agent: rival for rival in against_first(results)}
    k = min(max(result.pass_pow_k) for result in results)
    figures = {1: "pass@1", k: f"pass^{k}"} if k > 1 else {1: "pass@1"}
    rows = [["agent", "model", *figures.values(), "cost", "median time", "against the first", ""]]
    for result in results:
        against = ["" if result.finished else "UNFINISHED", ""]
        if rival := rivals.get(result.agent):
            against = [rival.verdict, difference(rival.difference, rival.interval)]
        rates = [percent(result.pass_pow_k[each]) for each in figures]
        spent = dollars(result.agent_cost), duration(result.median_seconds)
        rows.append([result.agent, result.agent_model or "unknown", *rates, *spent, *against])
    return table(rows)


def _side(side: Side, k: int) -> list[str]:
    where = side.run_id, moment(side.ran_at), short_sha(side.git_sha)
    rates = percent(side.pass_rate), percent(side.pass_pow_k[k])
    return [*where, side.agent, side.agent_model or "unknown", f"{side.trials:,}", *rates]


def _ratio(name: str, ratio: Ratio | None, shown: Callable[[float], str]) -> Iterator[str]:
    if ratio is None:
        return
    typical = "" if ratio.ratio is None else f"x{ratio.ratio:.2f} for a typical case"
    if ratio.interval:
        typical += " (95% interval {:.2f} to {:.2f})".format(*ratio.interval)
    totals = f"{shown(ratio.before)} -> {shown(ratio.after)} for one trial of each"
    yield f"{name}: {typical}{'; ' if typical else ''}{totals}"


def _shift(shift: CaseShift) -> Iterator[str]:
    before, after = shift.before, shift.after
    calls = ""
    if None not in (before.tool_calls, after.tool_calls) and before.tool_calls != after.tool_calls:
        calls = f"  tool calls {before.tool_calls:.3g} -> {after.tool_calls:.3g}"
    yield (
        f"{shift.shift.upper()} {one_line(shift.case_id)}  "
        f"{before.passes}/{before.trials} -> {after.passes}/{after.trials}{calls}"
    )
    if not (before.example and after.example):
        return
    old, new = _told(before.example), _told(after.example)
    for name in ("tools", "reply"):
        if old[name] or new[name]:
            yield f"  {name} before: {one_line(old[name])}"
            yield f"        after:  {one_line(new[name])}"
    if reason := new["reason"] or old["reason"]:
        yield f"  {'fails' if new['reason'] else 'failed'}: {one_line(reason)}"


def _told(example: Example) -> dict[str, str]:
    calls = example.tool_calls
    return {
        "tools": "" if calls is None else some_of(calls, 12) or "none",
        "reply": clip(example.output, _LONGEST_REPLY),
        "reason": "" if example.status == "pass" else example.reason or "",
    }
