"""Findings as Markdown, for a pull request's comment or a step summary.

Other people's text stands only in code, where GitHub makes no link, image, tag or mention of it.
"""

import re
from collections.abc import Iterator, Sequence
from html import escape

from trialbook.records.errors import some_of
from trialbook.records.limits import clip
from trialbook.records.outside_json import whole_characters
from trialbook.report.findings import Finding, Findings
from trialbook.report.text import counted, inert, one_line

HEADING = "### trialbook:"
MOST_BYTES = 60_000  # GitHub refuses a comment of more than 65,536 characters.
_MOST_CASES = 50
_MOST_DETAILED = 10
_MOST_EXCUSED = 20
_MOST_REMARKS = 20
_FIRST = {"fail": 0, "error": 1, "lead": 2}


def markdown_text(reports: Sequence[Findings]) -> str:
    return "\n".join(_section(report, MOST_BYTES // len(reports)) for report in reports)


def _section(report: Findings, room: int) -> str:
    """The blocks that fit, most important first. None is cut, so no code is left open."""
    unpassed = [case for case in report.cases if case.status in _FIRST]
    unpassed.sort(key=lambda case: _FIRST[case.status])
    room -= 100  # For the line that counts the rest.

    def fits(block: str) -> bool:
        nonlocal room
        if (size := len(block.encode()) + 2) > room:
            return False
        room -= size
        return True

    head = list(filter(fits, [f"{HEADING} {report.title}", *_table(report.figures)]))
    listed = list(filter(fits, map(_item, unpassed[:_MOST_CASES])))
    if left_out := len(unpassed) - len(listed):
        listed.append(f"- and {counted(left_out, 'more case')}")
    if excused := [case.name for case in report.cases if case.status == "excused"]:
        line = f"- failed a trial, but not blamed: {_code(some_of(excused, _MOST_EXCUSED))}"
        listed += filter(fits, [line])
    remarks = filter(fits, (f"> {_code(each)}" for each in report.remarks[:_MOST_REMARKS]))
    folded = [(_tagged(case.name), case.details) for case in unpassed[:_MOST_DETAILED]]
    folded.insert(0, ("As on the console", report.console))
    details = filter(fits, (_folded(title, lines) for title, lines in folded if lines))
    return "\n\n".join(filter(None, [*head, *remarks, "\n".join(listed), *details])) + "\n"


def _table(figures: Sequence[tuple[str, str]]) -> Iterator[str]:
    if figures:
        names = [name for name, _ in figures]
        # In a table, a bar ends the cell even within code.
        values = [_code(clip(value, 80)).replace("|", "\\|") for _, value in figures]
        yield "\n".join(f"| {' | '.join(row)} |" for row in (names, ["---"] * len(names), values))


def _item(case: Finding) -> str:
    return f"- **{case.label}** {_code(case.name)}: {_code(case.reason)}"


def _folded(title: str, lines: Sequence[str]) -> str:
    text, fence = _fenced(inert("\n".join(lines)), 3)
    return f"<details><summary>{title}</summary>\n\n{fence}text\n{text}\n{fence}\n\n</details>"


def _tagged(text: str) -> str:
    """Code within HTML, where Markdown's own marks are not read."""
    return f"<code>{escape(one_line(clip(whole_characters(text))))}</code>"


def _code(text: str) -> str:
    line, fence = _fenced(one_line(clip(text)) or " ", 1)
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"


def _fenced(text: str, shortest: int) -> tuple[str, str]:
    """The text, and a run of backticks longer than any within it."""
    # Renderers do not take a very long run for a fence.
    text = re.sub("`{9,}", "`" * 8, whole_characters(text))
    longest = max(map(len, re.findall("`+", text)), default=0)
    return text, "`" * max(shortest, longest + 1)
