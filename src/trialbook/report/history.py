"""Runs over time, on the console."""

from collections.abc import Iterator

from trialbook.analysis.history import History, Point, Trend
from trialbook.report.reliability import reliability_lines
from trialbook.report.text import counted, moment, one_line, percent, short_sha, span, table

_BARS = "▁▂▃▄▅▆▇█"
_LEAST_RANGE = 0.2  # So that a point or two of noise is not drawn as a cliff.


def history_lines(history: History) -> Iterator[str]:
    if not history.runs:
        yield "no runs yet"
        return
    one_case = history.case_id is not None
    heading = ["run", "when", "kind", "sha", "agent", "model", "trials" if one_case else "cases"]
    heading += ["pass@1", "95% interval", "changed", ""]
    yield from table([heading, *(_row(point, one_case) for point in history.runs)])
    if history.trends or history.reliability:
        yield ""
    yield from map(_trend, history.trends)
    if history.reliability:
        yield from reliability_lines(history.reliability)


def _row(point: Point, one_case: bool) -> list[str]:
    return [
        point.run_id,
        moment(point.ran_at),
        point.kind,
        short_sha(point.git_sha) + ("+" if point.uncommitted else ""),
        point.agent,
        point.agent_model or "unknown",
        f"{point.passed}/{point.trials}" if one_case else f"{point.passed_cases}/{point.cases}",
        percent(point.pass_rate),
        span(point.interval),
        ", ".join(point.changed),
        (point.reason or "") if point.finished else "UNFINISHED",
    ]


def _trend(trend: Trend) -> str:
    rates, top = trend.pass_rates, max(trend.pass_rates)
    height = max(top - min(rates), _LEAST_RANGE)
    bottom = max(0.0, top - height)
    bars = "".join(_BARS[round((rate - bottom) / height * (len(_BARS) - 1))] for rate in rates)
    return (
        f"trend {bars}  {percent(rates[0])} to {percent(rates[-1])} over {len(rates)} runs of "
        f"{one_line(trend.agent)} on the same {counted(trend.cases, 'case')}"
    )
