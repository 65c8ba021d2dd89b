"""Records, arranged as the pages show them."""

from collections.abc import Iterable, Iterator
from statistics import fmean
from typing import Any, NamedTuple

import msgspec

from trialbook.analysis.summary import CaseResult, RunResult
from trialbook.analysis.transcripts import CaseTranscripts, Transcript
from trialbook.records.case import Case
from trialbook.records.fold import WORST_FIRST
from trialbook.records.trial import ToolCall, Trial

STANDINGS = ("fail", "error", "flaky", "pending", "pass")
_NOT_CHECKS = ("id", "tags", "input", "turns", "user", "task")


class Said(NamedTuple):
    """One step of a conversation: words, or a call to a tool."""

    role: str
    content: Any = None
    call: ToolCall | None = None


def minute(timestamp: str) -> str:
    return timestamp[:16].replace("T", " ")


def standing(case: CaseResult) -> str:
    return "flaky" if case.flaky else case.worst.status


def worst_first(cases: Iterable[CaseResult]) -> list[CaseResult]:
    return sorted(cases, key=lambda case: STANDINGS.index(standing(case)))


def cost_per_trial(result: RunResult) -> float | None:
    ran = sum(trial.trial_id is not None for case in result.results for trial in case.trials)
    return None if result.agent_cost is None else result.agent_cost / ran


def worst_trials(story: CaseTranscripts) -> list[Transcript]:
    return sorted(story.transcripts, key=lambda each: WORST_FIRST[each.outcome.status])


def contrasted(
    before: CaseTranscripts, after: CaseTranscripts
) -> list[tuple[CaseTranscripts, Transcript]]:
    """A trial of each that shows the difference: the better run's best, and the other's worst."""
    old, new = worst_trials(before), worst_trials(after)
    old_rate, new_rate = (fmean(t.outcome.status == "pass" for t in each) for each in (old, new))
    if new_rate > old_rate:
        return [(before, old[0]), (after, new[-1])]
    return [(before, old[-1]), (after, new[0])]


def given(case: Case, trial: Trial | None) -> Iterator[Said]:
    """What the trial starts from. An imported conversation holds its own start."""
    if trial and trial.user:
        return
    if isinstance(case.input, str):
        yield Said("task" if case.task else "user", case.input)
    for message in case.input if isinstance(case.input, tuple) else ():
        yield Said(message["role"], message.get("content") or message.get("tool_calls") or "")


def exchanged(case: Case, trial: Trial) -> Iterator[Said]:
    turns = iter(trial.user_turns(case))
    for reply in trial.replies:
        if (turn := next(turns, None)) is not None:
            yield Said("user", turn)
        yield from (Said("tool", call=call) for call in reply.tool_calls or ())
        yield Said("agent", reply.output)
        if reply.sources:
            yield Said("sources", reply.sources)
    if (trial.error or trial.user) and (turn := next(turns, None)) is not None:
        yield Said("user", turn)


def expectations(case: Case) -> dict[str, list[Any]]:
    """The fields that say how the case is graded, each as a list, under the names users type."""
    fields = msgspec.to_builtins(case)
    if case.task:
        fields |= {"repo_ref": case.task.commit[:12]} | msgspec.to_builtins(case.task.exam)
        fields["hidden"] = list(case.task.exam.hidden)
    return {
        name: list(value) if isinstance(value, list | tuple) else [value]
        for name, value in fields.items()
        if name not in _NOT_CHECKS and value not in (None, [], {})
    }
