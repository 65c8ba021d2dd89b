"""Charts as geometry: x and y are shares of the plot's width and height, from its top left."""

from collections.abc import Callable, Sequence
from itertools import groupby
from math import ceil, floor, log10
from operator import attrgetter
from typing import NamedTuple

from trialbook.analysis.history import Point
from trialbook.analysis.summary import RunResult
from trialbook.records.limits import clip
from trialbook.report.html.contents import cost_per_trial, minute
from trialbook.report.text import dollars, percent, short_sha, span

Address = Callable[[str], str | None]

_MOST_TICKS = 10
_MOST_NAMES = 5


class Dot(NamedTuple):
    x: float
    y: float
    title: str
    span: tuple[float, float] | None = None
    address: str | None = None
    label: str | None = None


class Line(NamedTuple):
    dots: list[Dot]
    style: str = "first"

    @property
    def path(self) -> str:
        return " ".join(f"{dot.x:.4f},{dot.y:.4f}" for dot in self.dots)

    @property
    def band(self) -> str:
        """The outline of the dots' intervals: along their tops, and back along their bottoms."""
        edges = [(dot.x, dot.span[0]) for dot in self.dots if dot.span]
        edges += [(dot.x, dot.span[1]) for dot in reversed(self.dots) if dot.span]
        return " ".join(f"{x:.4f},{y:.4f}" for x, y in edges)


class Tick(NamedTuple):
    at: float
    label: str


class Chart(NamedTuple):
    description: str
    lines: list[Line]
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    marks: Sequence[Tick] = ()


class _RateAxis:
    """From 100% down to a round figure under the lowest rate."""

    def __init__(self, lowest: float) -> None:
        self.step = next(step for step in (0.05, 0.1, 0.2, 0.25) if 1 - lowest <= 4 * step)
        self.steps = max(2, ceil((1 - lowest) / self.step))

    def y(self, rate: float) -> float:
        return (1 - rate) / (self.step * self.steps)

    def span(self, interval: tuple[float, float]) -> tuple[float, float]:
        return self.y(interval[1]), self.y(interval[0])

    @property
    def ticks(self) -> list[Tick]:
        return [Tick(n / self.steps, f"{1 - n * self.step:.0%}") for n in range(self.steps + 1)]


def trend(oldest_first: Sequence[Point], address: Address) -> Chart:
    """The line breaks where the cases or the judge changed: rates on either side do not compare."""
    axis, count = _RateAxis(min(point.interval[0] for point in oldest_first)), len(oldest_first)
    lines: list[Line] = []
    marks: list[Tick] = []
    for place, point in enumerate(oldest_first):
        if place == 0 or point.series != oldest_first[place - 1].series:
            lines.append(Line([]))
        which = " ".join(filter(None, (minute(point.ran_at), point.agent_model)))
        title = f"{which}: {percent(point.pass_rate)} ({span(point.interval)})"
        if point.changed:
            changed = ", ".join(point.changed)
            title += f"; changed: {changed}"
            marks.append(Tick(_along(place - 0.5, count), clip(changed, 24)))
        x, y = _along(place, count), axis.y(point.pass_rate)
        lines[-1].dots.append(Dot(x, y, title, axis.span(point.interval), address(point.run_id)))
    one_day = oldest_first[0].ran_at[:10] == oldest_first[-1].ran_at[:10]
    when = slice(11, 16) if one_day else slice(5, 10)
    names = [short_sha(p.git_sha) if p.git_sha else p.ran_at[when] for p in oldest_first]
    return Chart("The pass rate of each run", lines, _x_ticks(names), axis.ticks, marks)


def curves(result: RunResult) -> Chart:
    axis, most = _RateAxis(min(result.pass_pow_k.values())), max(result.pass_at_k)
    named = (("pass@", result.pass_at_k, "first"), ("pass^", result.pass_pow_k, "second"))
    lines = []
    for name, rates, style in named:
        dots = [
            Dot(_along(k - 1, most), axis.y(rate), f"{name}{k} {percent(rate)}")
            for k, rate in rates.items()
        ]
        lines.append(Line(dots, style))
    ticks = _x_ticks([f"k = {k}" for k in result.pass_at_k])
    return Chart("pass@k and pass^k for each k", lines, ticks, axis.ticks)


def cost_against_rate(ranked: Sequence[RunResult], address: Address) -> Chart:
    """A dot carries its run's place in `ranked`, and its name too if the dots are few."""
    priced = [
        (place, result, cost)
        for place, result in enumerate(ranked, 1)
        if (cost := cost_per_trial(result)) is not None
    ]
    axis = _RateAxis(min(result.interval[0] for _, result, _ in priced))
    highest = max(cost for *_, cost in priced) or 0.01
    unit = 10.0 ** floor(log10(highest / 5))
    step = next(unit * each for each in (1, 2, 5, 10) if highest <= 5 * unit * each)
    steps, decimals = ceil(highest / step), max(2, -floor(log10(step)))
    lines = []
    for place, result, cost in priced:
        name = " ".join(filter(None, (result.agent, result.agent_model)))
        dot = Dot(
            cost / (step * steps),
            axis.y(result.pass_rate),
            f"{name}: {percent(result.pass_rate)} at {dollars(cost)} a trial",
            axis.span(result.interval),
            address(result.run_id),
            f"{place}. {clip(result.agent, 24)}" if len(priced) <= _MOST_NAMES else str(place),
        )
        lines.append(Line([dot]))
    ticks = [Tick(n / steps, f"${n * step:,.{decimals}f}") for n in range(steps + 1)]
    return Chart("Each agent's pass rate against its cost per trial", lines, ticks, axis.ticks)


def _along(place: float, places: int) -> float:
    return place / (places - 1) if places > 1 else 0.5


def _x_ticks(labels: Sequence[str]) -> list[Tick]:
    """Evenly thinned out from the last, and with no label twice in a row."""
    ticks = [Tick(_along(place, len(labels)), label) for place, label in enumerate(labels)]
    thinned = reversed(ticks[:: -ceil(len(ticks) / _MOST_TICKS)])
    return [next(alike) for _, alike in groupby(thinned, attrgetter("label"))]
