"""Runs over time, on the console."""

from trialbook.analysis.history import History, Point
from trialbook.report.text import moment, percent, short_sha, span, table


def history_lines(history: History) -> list[str]:
    if not history.runs:
        return ["no runs yet"]
    heading = ["run", "when", "sha", "agent", "model", "cases", "pass@1", "95% interval", ""]
    return table([heading, *map(_row, history.runs)])


def _row(point: Point) -> list[str]:
    return [
        point.run_id,
        moment(point.ran_at),
        short_sha(point.git_sha) + "+" * point.uncommitted,
        point.agent,
        point.agent_model or "unknown",
        f"{point.passed_cases}/{point.cases}",
        percent(point.pass_rate),
        span(point.interval),
        (point.reason or "") if point.finished else "UNFINISHED",
    ]
