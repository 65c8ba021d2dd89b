"""The failure log on the console."""

from collections.abc import Iterator, Mapping

from trialbook.analysis.failures import Added, FailureLog, Promoted
from trialbook.records.base import to_json
from trialbook.records.limits import clip
from trialbook.report.text import counted, one_line, percent, table
lazy from trialbook.redaction.personal import describe_replaced

_LONGEST_CELL = 48
_MOST_ADDED = 20


def added_lines(added: Added) -> Iterator[str]:
    for entry in added.entries[:_MOST_ADDED]:
        yield one_line(f"logged {entry.id} ({entry.layer}): {entry.task} - {entry.happened}")
    if len(added.entries) > _MOST_ADDED:
        yield f"and {len(added.entries) - _MOST_ADDED:,} more"
    if added.known:
        yield f"already in the log: {added.known:,}"
    yield from _redaction(added.redacted)
    if unguarded := [entry for entry in added.entries if not entry.case_id]:
        yield one_line(f"make a case of it: trialbook failures promote {unguarded[0].id}")


def log_lines(log: FailureLog) -> Iterator[str]:
    if not (total := sum(layer.entries for layer in log.layers)):
        yield "no failure is logged yet; `trialbook failures add` logs one"
        return
    rows = [
        [
            entry.id,
            entry.layer,
            clip(entry.task, _LONGEST_CELL),
            clip(entry.happened, _LONGEST_CELL),
            "GAP" if entry.gap else entry.case_id,
        ]
        for entry in log.entries
    ]
    if rows:
        yield from table([["id", "layer", "task", "what happened", "case"], *rows])
        yield ""
    counts = ([each.layer, each.entries, percent(each.share), each.gaps] for each in log.layers)
    yield from table([["layer", "failures", "share", "gaps"], *counts])
    yield ""
    for layer in log.layers:
        if layer.entries == log.layers[0].entries:
            yield f"{layer.layer} breaks most ({layer.entries:,} of {total:,}): {layer.remedy}"
    if log.gaps:
        yield f"{counted(log.gaps, 'known gap')} with no case yet: `trialbook failures promote ID`"


def promoted_lines(promoted: Promoted) -> Iterator[str]:
    kind = "task" if promoted.is_task else "case"
    if promoted.file is None:
        yield one_line(f"the {kind} {promoted.case_id} guards against {promoted.failure_id}")
        yield "to make another from it, give a new --id or a further check"
        return
    yield one_line(f"added the {kind} {promoted.case_id} to {promoted.file}")
    shown = {k: v for k, v in promoted.fields.items() if k not in ("id", "metadata")}
    yield from (f"  {one_line(f'{name}: {to_json(value)}')}" for name, value in shown.items())
    yield from _redaction(promoted.redacted)
    command = "check --tasks" if promoted.is_task else "run"
    yield one_line(f"see it fail: trialbook {command} --case {promoted.case_id}")


def _redaction(replaced: Mapping[str, int]) -> Iterator[str]:
    if replaced:
        yield f"redacted: {describe_replaced(replaced)}"
