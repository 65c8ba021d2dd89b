"""One self-contained page, with no script, to attach or to mail."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from jinja2 import Environment

from trialbook.analysis.comparison import Comparison
from trialbook.analysis.gate import GateResult
from trialbook.analysis.summary import RunResult
from trialbook.analysis.transcripts import CaseTranscripts
from trialbook.records.base import digest, now
from trialbook.report.html.contents import worst_first
from trialbook.report.html.render import content_policy, templates

# From a run's id and a case's id. Transcripts are read one at a time, and only while they fit.
StoryOf = Callable[[str, str], CaseTranscripts]

_TRANSCRIPT_BYTES = 6_000_000  # Most mail servers take 10 MB, and encoding adds a third.
_LONGEST_TEXT = 20_000


def run_file(
    results: Sequence[RunResult], gates: Mapping[str, GateResult | None], story_of: StoryOf
) -> Iterator[str]:
    sections: dict[str, dict[str, str]] = {}
    pages, folded = _templates(
        run_address=lambda run_id: f"#{_anchor(run_id)}",
        case_address=lambda run_id, case_id: (
            f"#{_anchor(run_id, case_id)}" if case_id in sections[run_id] else None
        ),
    )
    for result in results:
        run_id, cases = result.run_id, worst_first(result.results)
        rendered = (
            folded.case(case, story_of(run_id, case.case_id), _anchor(run_id, case.case_id))
            for case in cases
        )
        fitting = _fitting(rendered, _TRANSCRIPT_BYTES // len(results))
        sections[run_id] = dict(zip((case.case_id for case in cases), fitting, strict=False))
    return pages.get_template("run_file.html").generate(
        results=results, gates=gates, sections=sections
    )


def comparison_file(comparison: Comparison, story_of: StoryOf) -> Iterator[str]:
    pages, folded = _templates(
        run_address=lambda run_id: None,
        case_address=lambda run_id, case_id, repeat: None,
        pair_address=lambda before, after, case_id: (
            f"#{_anchor(case_id)}" if case_id in sections else None
        ),
    )
    before, after, shifts = comparison.before.run_id, comparison.after.run_id, comparison.shifts
    rendered = (
        folded.pair(s, story_of(before, s.case_id), story_of(after, s.case_id), _anchor(s.case_id))
        for s in shifts
    )
    fitting = _fitting(rendered, _TRANSCRIPT_BYTES)
    sections: dict[str, str] = dict(zip((shift.case_id for shift in shifts), fitting, strict=False))
    return pages.get_template("comparison_file.html").generate(
        comparison=comparison, sections=sections
    )


def _templates(**addresses: Callable[..., str | None]) -> tuple[Environment, Any]:
    """The environment, and the macros that render one case."""
    pages = templates(
        longest_text=_LONGEST_TEXT, policy=content_policy(), written_at=now(), **addresses
    )
    return pages, pages.get_template("folded.html").module


def _fitting(sections: Iterable[str], room: int) -> Iterator[str]:
    for section in sections:
        if (room := room - len(section.encode())) < 0:
            return
        yield section


def _anchor(*names: str) -> str:
    return f"at-{digest(names)}"
