"""Coding tasks on the console: the figures of a run."""

from collections.abc import Iterator

from trialbook.analysis.task_figures import TaskFigures
from trialbook.report.text import counted, dollars, duration, percent, span
from trialbook.stats.rates import wilson
lazy from trialbook.analysis.summary import RunResult

_SOURCES = {
    "agent": "the agent's claimed_done",
    "judge": "the cheap judge reading the final message",
    "exit": "a clean exit",
}
_SANDBOXES = {
    "none": "NO SANDBOX: the agent could read the hidden files and the repository",
    "wrapper": "sandbox: the wrapper in trialbook.toml",
}


def false_done_line(result: RunResult) -> str:
    rate, claims = result.false_done_rate or 0.0, result.claimed_done
    sources = result.tasks.claims_from if result.tasks else {}
    named = " and ".join(_SOURCES[source] for source in sorted(sources))
    return (
        f'false "done" {percent(rate)} of {counted(claims, "claim")}, '
        f"95% interval {span(wilson(rate, claims))}" + (f"; claims from {named}" if named else "")
    )


def task_lines(tasks: TaskFigures) -> Iterator[str]:
    if (files := tasks.files_changed) and (lines := tasks.lines_changed):
        yield (
            f"blast radius of failed trials: files median {files.median:g}, most {files.maximum}; "
            f"lines median {lines.median:g}, most {lines.maximum}"
        )
    if tasks.trials:
        solved = _price(tasks.cost_per_solved, tasks.minutes_per_solved)
        yield (
            f"per task: {_price(tasks.cost_per_task, tasks.minutes_per_task)}; "
            f"per solved task: {solved if tasks.solved else 'none was solved'}"
        )
    if tasks.sandbox in _SANDBOXES:
        yield _SANDBOXES[tasks.sandbox]


def _price(cost: float | None, minutes: float | None) -> str:
    return f"cost {dollars(cost)}, {duration(minutes and minutes * 60)}"
