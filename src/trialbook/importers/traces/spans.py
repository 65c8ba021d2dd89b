"""A span of any tracing format, and the tree that the spans of one trace form."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

import msgspec

from trialbook.importers.traces.messages import Call, Said
from trialbook.records.trial import Usage

# A `trace` stands for the whole; a `note` adds to the span with its id, or to the whole.
Kind = Literal["trace", "model", "tool", "step", "aside", "note"]


class Span(msgspec.Struct, omit_defaults=True, gc=False):
    trace: str
    id: str
    kind: Kind
    source: str
    parent: str | None = None
    start: float = 0.0
    end: float = 0.0
    input: Any = None
    output: Any = None
    asked: list[Said] = []
    """What `--input-path` found; and `answered`, what `--output-path` found."""
    answered: list[Said] = []
    tool: Call | None = None
    model: str | None = None
    response_id: str | None = None
    usage: Usage | None = None
    cost: float | None = None
    error: str | None = None
    low_scores: list[str] = []
    case_id: str | None = None
    context: list[Any] = []


class Tree:
    """The spans of one trace, earliest and outermost first."""

    def __init__(self, spans: Sequence[Span]) -> None:
        self.notes = [span for span in spans if span.kind == "note"]
        self._by_id = {span.id: span for span in spans if span.kind != "note"}
        self._depths: dict[str, int] = {}
        for note in self.notes:
            if span := self._by_id.get(note.id):
                span.input = _joined(span.input, note.input)
                span.output = _joined(span.output, note.output)
        self.spans = sorted(
            self._by_id.values(),
            key=lambda span: (span.kind != "trace", span.start, self.depth(span)),
        )

    def parent(self, span: Span) -> Span | None:
        return self._by_id.get(span.parent) if span.parent else None

    def depth(self, span: Span) -> int:
        path: list[str] = []
        at: Span | None = span
        while at and at.id not in self._depths:
            self._depths[at.id] = 0  # Which also ends a walk through parents that form a ring.
            path.append(at.id)
            at = self.parent(at)
        for depth, each in enumerate(reversed(path), self._depths[at.id] + 1 if at else 0):
            self._depths[each] = depth
        return self._depths[span.id]

    def wrappers(self, span: Span) -> Iterator[Span]:
        """The spans around this one, up to the first tool: what a tool calls is its own work."""
        while (outer := self.parent(span)) and self.depth(outer) < self.depth(span):
            yield (span := outer)
            if outer.kind == "tool":
                return

    def around(self, spans: Sequence[Span]) -> dict[str, Span]:
        """The id of each span that wraps one of these, and the first that it wraps."""
        found: dict[str, Span] = {}
        for span in spans:
            for outer in self.wrappers(span):
                if outer.id in found:
                    break
                found[outer.id] = span
        return found

    def ends(self) -> tuple[list[Span], list[Span]]:
        """Where the question may be, and where the answer, the likeliest first."""
        models = [span for span in self.spans if span.kind == "model"]
        around = self.around(models)
        spine = [
            span
            for span in self.spans
            if span.kind in ("trace", "model")
            or (span.kind == "step" and (span.id in around or not models or not self.parent(span)))
        ]
        last = sorted(spine, key=lambda s: (s.kind != "trace", -s.end, self.depth(s), -s.start))
        return spine, last


def _joined(own: Any, added: Any) -> Any:
    return own if added is None else [*(own if isinstance(own, list) else ()), added]
