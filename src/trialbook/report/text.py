"""Figures and other people's text, fit for a terminal."""

import re
from collections.abc import Iterable, Sequence

from trialbook.stats.rates import Interval

# Control characters, and the marks that reorder or break a line.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def visible(text: str) -> str:
    """Control characters, and marks that reorder text, spelt out as escapes."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def inert(text: str) -> str:
    """Text that a terminal, or a CI log, shows and does not obey."""
    return re.sub(r"(?m)^([ \t]*:):", r"\1 :", visible(text).replace("##[", "## ["))


def one_line(text: object) -> str:
    return inert(" ".join(str(text).split()))


def quoted(text: str, indent: str = "  ") -> list[str]:
    """Lines that cannot be taken for our own."""
    return [f"{indent}| {line}" for line in inert(text.replace("\r\n", "\n")).split("\n")]


def percent(rate: float | None) -> str:
    if rate is None:
        return "unknown"
    # Half goes up, as in SQLite, so that a query agrees with the console. Only all is 100%.
    tenths = int(rate * 1000 + 0.5 + 1e-9)
    return f"{min(tenths, 999) / 10 if rate < 1 - 1e-12 else 100:.1f}%"


def span(interval: Interval) -> str:
    return f"{percent(interval[0])[:-1]}-{percent(interval[1])}"


def dollars(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    return f"${cost:,.2f}" if cost >= 0.1 or cost == 0 else f"${cost:.4f}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "unknown"
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 1.5 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def moment(timestamp: str) -> str:
    return timestamp[:19] + "Z"


def short_sha(sha: str | None) -> str:
    return one_line(sha[:7]) if sha else "none"


def table(rows: Iterable[Sequence[object]]) -> list[str]:
    """Aligned columns. A long cell overflows, so that it does not push all other rows apart."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [min(48, max(map(len, column))) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in cells]
