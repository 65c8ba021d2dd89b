"""The account of an import from promptfoo, on the console."""

import shlex
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePath

from trialbook.importers.promptfoo.losses import PromptfooImport
from trialbook.records.errors import some_of
from trialbook.redaction.personal import describe_replaced
from trialbook.report.text import counted, one_line, table

_FATES = {"carried": "yes", "changed": "yes*", "lost": "NO", "dropped": "left out"}


def import_lines(result: PromptfooImport) -> Iterator[str]:
    sources = f"{counted(result.tests, 'test')} and {counted(result.prompts, 'prompt')}"
    yield one_line(f"wrote {counted(result.cases, 'case')} to {result.cases_file}, from {sources}")
    if result.kept:
        yield f"already there, and left unchanged: {counted(len(result.kept), 'case')}"
    if result.agents:
        yield one_line(f"agents in {result.settings_file}: {', '.join(result.agents)}")
    if result.redacted:
        yield f"redacted: {describe_replaced(result.redacted)}"
    yield from _assertions(result)
    if result.notes:
        yield ""
    for note in result.notes:
        unnamed = note.count - len(note.places)
        more = f" and {unnamed} more" if unnamed else ""
        yield one_line(f"{', '.join(note.places)}{more}: {note.text}")
    yield ""
    if result.incomplete:
        yield (
            f"{counted(len(result.incomplete), 'case')} cannot pass until you replace what "
            f'"missing_checks" names and remove that field: {one_line(some_of(result.incomplete))}'
        )
    folder = str(PurePath(result.cases_file).parent.parent)
    move = "" if folder == "." else f"cd {shlex.quote(folder)} && "
    agents = "".join(f" --agent {name}" for name in result.agents if len(result.agents) > 1)
    yield one_line(f"next: {move}trialbook run{agents if result.agents else ' --agent AGENT'}")


def _assertions(result: PromptfooImport) -> Iterator[str]:
    if not result.assertions:
        return
    rows = [
        [
            each.type,
            each.count,
            _FATES[each.fate],
            each.became,
            f"* {each.note}" if each.fate == "changed" else each.note,
        ]
        for each in result.assertions
    ]
    totals: Counter[str] = Counter()
    for each in result.assertions:
        totals[each.fate] += each.count
    yield ""
    yield from table([["assertion", "count", "carried over", "as", ""], *rows])
    yield f"{totals['carried'] + totals['changed']:,} of {totals.total():,} carried over"
