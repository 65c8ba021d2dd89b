"""Imports of traces, and drafts, on the console."""

from collections.abc import Iterator, Mapping
from typing import Any

from trialbook.importers.traces.result import Preview, TraceImport
from trialbook.records.base import to_json
from trialbook.records.limits import clip
from trialbook.records.trial import Reply
from trialbook.redaction.personal import describe_replaced
from trialbook.report.text import counted, dollars, one_line, quoted, table
from trialbook.report.transcripts import reply_lines

_LONGEST_RAW = 600
_NOT_CHECKS = ("id", "tags", "input", "turns", "expected", "metadata")
_BLIND_TO_THE_REPLY = {*_NOT_CHECKS, "must_call", "max_tool_calls"}


def import_lines(result: TraceImport) -> Iterator[str]:
    tokens = "unknown"
    if result.input_tokens is not None:
        tokens = f"{result.input_tokens:,} in, {result.output_tokens:,} out"
        if result.traces_with_tokens < result.traces:
            tokens += (
                f" (unknown for {counted(result.traces - result.traces_with_tokens, 'trace')})"
            )
    calls = counted(result.tool_calls, "tool call")
    yield f"read {counted(result.traces, 'trace')}: {calls}; tokens {tokens}"
    yield from (f"skipped {count:,}: {reason}" for reason, count in result.skipped.items())
    yield from (f"note: {one_line(note)}" for note in result.notes)
    if result.preview:
        yield from _preview_lines(result.preview)
    elif run := result.run:
        stored = f"{counted(run.trials, 'trial')} of {counted(run.cases, 'case')}"
        yield f"stored run {run.run_id}: {stored}"
        yield f"next: trialbook grade {run.run_id}"
    elif result.out:
        yield from _written_lines(result, result.out)
    else:
        yield "no drafts, so nothing was written"
        if next(iter(result.skipped), "").startswith(("no content", "--input-path")):
            yield "--preview shows what a trace holds; tracing often records text only if asked"


def _written_lines(result: TraceImport, out: str) -> Iterator[str]:
    if result.accepted:
        yield f"added {counted(result.accepted, 'case')} to {one_line(out)}, unreviewed"
    else:
        yield f"wrote {counted(result.drafts, 'draft')} to {one_line(out)}"
    rows = [(draft["id"], ", ".join(_remarks(draft))) for draft in result.first_drafts]
    yield from (f"  {line}" for line in table(rows))
    if more := result.drafts - len(rows):
        yield f"  and {more:,} more"
    yield f"replaced: {one_line(describe_replaced(result.redacted)) or 'nothing'}"
    if result.accepted:
        yield "read them before you commit: a name in free text can slip through"
    else:
        yield f"next: trialbook accept {one_line(out)}"


def _remarks(draft: Mapping[str, Any]) -> Iterator[str]:
    """Why a draft is interesting."""
    facts = _facts(draft)
    if "failure" in facts:
        yield f"failed: {clip(str(facts['failure']), 80)}"
    elif isinstance(facts.get("errors"), int):
        yield counted(facts["errors"], "error")
    if isinstance(facts.get("low_scores"), list):
        yield from map(str, facts["low_scores"])
    yield counted(len(draft.get("must_call", ())), "tool call")


def _facts(draft: Mapping[str, Any]) -> Mapping[str, Any]:
    return facts if isinstance(facts := draft.get("metadata"), dict) else {}


def _titled(title: str, text: object) -> Iterator[str]:
    yield f"  {title}"
    yield from quoted(str(text))


def draft_lines(draft: Mapping[str, Any]) -> Iterator[str]:
    """All the text that would go into the suite, since names can slip through redaction."""
    facts = _facts(draft)
    yield one_line(f"{draft['id']}: {', '.join(_remarks(draft))}")
    if "trace" in facts:
        yield one_line(f"trace {facts.get('link') or facts['trace']} from {facts.get('source')}")
    given = draft.get("turns") or draft.get("input") or ""
    for message in [given] if isinstance(given, str) else given:
        said = {"role": "user", "content": message} if isinstance(message, str) else message
        yield from _titled(one_line(said["role"]), said.get("content"))
    for title, text in (("agent", facts.get("answer")), ("reference", draft.get("expected"))):
        if text:
            yield from _titled(title, text)
    if "failure" in facts:
        yield from _titled("error", facts["failure"])
    for name, check in draft.items():
        if name not in _NOT_CHECKS:
            yield f"  {name}: {one_line(to_json(check))}"
    if facts.keys() & {"failure", "low_scores"} and draft.keys() <= _BLIND_TO_THE_REPLY:
        yield "  this trace went wrong, yet its reply would pass: add a check that fails it"
    if isinstance(facts.get("redacted"), dict):
        yield f"  replaced: {one_line(describe_replaced(facts['redacted']))}"


def _preview_lines(preview: Preview) -> Iterator[str]:
    conversation = preview.conversation
    yield f"\ntrace {one_line(conversation.id)} from {one_line(conversation.source)}"
    for title, raw in (("raw input", preview.input), ("raw output", preview.output)):
        if raw is not None:
            yield from _titled(title, clip(to_json(raw), _LONGEST_RAW))
    yield "as read"
    for turn in conversation.turns:
        yield from _titled("user", turn.question)
        yield from reply_lines(Reply(turn.answer or "", turn.tool_calls))
    usage = conversation.usage
    tokens = f"{usage.input_tokens} in, {usage.output_tokens} out" if usage else "unknown"
    model = one_line(conversation.model or "unknown")
    yield f"  model {model}; tokens {tokens}; cost {dollars(conversation.cost)}"
    if preview.draft:
        yield "as a draft"
        yield from draft_lines(preview.draft)
    else:
        yield f"it would be skipped: {preview.skipped}"
    yield "nothing was written"
