"""Takes records of any format, in any order, and gives conversations."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from trialbook.importers.traces import atif, chat_logs, langfuse, otlp
from trialbook.importers.traces.assembly import conversation_of
from trialbook.importers.traces.files import read_records, trace_files
from trialbook.importers.traces.loose import decoded
from trialbook.importers.traces.paths import Paths
from trialbook.importers.traces.result import TraceImport
from trialbook.importers.traces.spans import Span, Tree
from trialbook.records.conversation import Conversation
from trialbook.records.errors import UsageError, some_of
from trialbook.records.outside_json import TOO_DEEP
from trialbook.store.scratch import Scratch
from trialbook.suite.files import shown

_encode = msgspec.json.Encoder().encode
_span = msgspec.json.Decoder(Span).decode
_conversation = msgspec.json.Decoder(Conversation).decode


class Sample(NamedTuple):
    """For a preview: a record's input and output, and what it became."""

    input: Any
    output: Any
    conversation: Conversation


class Intake:
    def __init__(self, scratch: Scratch, paths: Paths) -> None:
        self.scratch = scratch
        self.paths = paths
        self.notes: list[str] = []
        self.skipped: Counter[str] = Counter()
        self.sample: Sample | None = None
        """The first record that holds a question, or else the first."""
        self._totals: Counter[str] = Counter()
        self._strangers = 0
        self._first_stranger = ""

    def add_files(self, sources: Sequence[Path]) -> None:
        place = 0
        for path in trace_files(sources):
            for place, record in enumerate(read_records(path), 1):
                try:
                    self._add(record, path.name, place)
                except RecursionError:
                    raise UsageError(f"{shown(path)}: record {place} is {TOO_DEEP}") from None
        if not place:
            raise UsageError(f"{some_of(map(shown, sources))}: holds no traces")

    def _add(self, record: Any, source: str, place: int) -> None:
        paths = self.paths
        if not isinstance(record, dict):
            self._refuse(f"record {place} of {source} is no object")
        elif atif.is_atif(record):
            self._keep(atif.read_atif(record, source, paths), place, record, None)
        elif "messages" not in record and (spans := _spans_in(record, source, paths)):
            for span in spans:
                self.add_span(span)
        elif paths.input or chat_logs.is_chat_log(record):
            self._keep(chat_logs.read_chat_log(record, source, paths), place, record, None)
        else:
            self._refuse(f"record {place} of {source} has the fields {some_of(record, 8)}")

    def add_span(self, span: Span) -> None:
        self.scratch.add_part(span.trace, _encode(span))

    def conversations(self) -> Iterator[Conversation]:
        """The interesting first: errors, then low scores, then many calls."""
        for _, parts in self.scratch.wholes():
            tree = Tree([_span(part) for part in parts])
            if tree.spans:
                asking, answering = tree.ends() if not self._has_sample() else ((), ())
                given = next(filter(None, (span.input for span in asking)), None)
                returned = next(filter(None, (span.output for span in answering)), None)
                self._keep(conversation_of(tree, self.paths), 0, given, returned)
            elif any(note.input or note.output for note in tree.notes):
                self._totals["traces"] += 1
                self.skipped["log records without their spans"] += 1
        if self._strangers:
            hint = f"{self._first_stranger}; --input-path reads a shape of your own"
            if not self._totals["traces"]:
                raise UsageError(f"found no trace in a format that trialbook reads: {hint}")
            self.skipped["not a trace in a known format"] = self._strangers
            self.notes.append(hint)
        return map(_conversation, self.scratch.highest_first())

    def report(self, **more: Any) -> TraceImport:
        totals = self._totals
        return TraceImport(
            traces=totals["traces"] + self._strangers,
            tool_calls=totals["tool_calls"],
            input_tokens=totals.get("input_tokens"),
            output_tokens=totals.get("output_tokens"),
            traces_with_tokens=totals["traces_with_tokens"],
            skipped=dict(self.skipped.most_common()),
            notes=self.notes,
            **more,
        )

    def _has_sample(self) -> bool:
        return bool(self.sample and self.sample.conversation.turns[0].question)

    def _keep(self, conversation: Conversation, place: int, given: Any, returned: Any) -> None:
        if not conversation.id:
            conversation = replace(conversation, id=f"{conversation.source}:{place}")
        if not self.sample or (conversation.turns[0].question and not self._has_sample()):
            self.sample = Sample(decoded(given), decoded(returned), conversation)
        calls, usage = len(conversation.tool_calls), conversation.usage
        self._totals["traces"] += 1
        self._totals["tool_calls"] += calls
        if usage:
            self._totals["traces_with_tokens"] += 1
            self._totals["input_tokens"] += usage.input_tokens
            self._totals["output_tokens"] += usage.output_tokens
        self.scratch.add_ranked(_interest(conversation), _encode(conversation))

    def _refuse(self, description: str) -> None:
        self._strangers += 1
        self._first_stranger = self._first_stranger or description


def _interest(conversation: Conversation) -> float:
    """Each sign outweighs all the later ones together."""
    calls = len(conversation.tool_calls)
    signs = {4: conversation.failure, 2: conversation.errors, 1: conversation.low_scores}
    return sum(weight for weight, sign in signs.items() if sign) + calls / (calls + 1)


def _spans_in(record: dict[str, Any], source: str, paths: Paths) -> list[Span]:
    if otlp.is_jaeger_span(record):
        record = otlp.from_jaeger(record)
    if otlp.is_span(record):
        return [otlp.read_span(record, source, paths)]
    return langfuse.read_record(record, source, paths)
