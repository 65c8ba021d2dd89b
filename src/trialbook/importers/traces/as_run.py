"""Conversations as trials of the suite's cases, stored ungraded."""

import os
from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from trialbook.engine.importing import Imported, add_imported_run
from trialbook.engine.session import Session
from trialbook.importers.traces.intake import Intake
from trialbook.records.base import digest, now
from trialbook.records.case import Case, PlannedCase
from trialbook.records.conversation import Conversation, Turn
from trialbook.records.errors import UsageError, some_of
from trialbook.records.run import AgentIdentity, GitState, Run, RunOptions, new_run_id
from trialbook.records.trial import Problem, Reply, ToolCall, Trial, Usage, UserSide
from trialbook.store.database import transaction
from trialbook.store.runs import StoredRun
from trialbook.store.scratch import open_scratch
from trialbook.suite.drafts import trace_key

_AGENT = "production"
_IDS_SHOWN = 3


async def store_as_run(
    session: Session, intake: Intake, cases: Sequence[PlannedCase], options: RunOptions
) -> StoredRun:
    """Several conversations of one case are its repeats. Cases with none stay out of the run."""
    by_id = {each.case.id: each for each in cases}
    by_trace = {key: each for each in cases if (key := trace_key(each.case))}
    repeats: dict[str, int] = {}
    unmatched: list[str] = []
    with open_scratch() as waiting:
        for conversation in intake.conversations():
            wanted = conversation.case_id or conversation.id
            if not (planned := by_id.get(wanted) or by_trace.get(conversation.key)):
                intake.skipped["no case has its id"] += 1
                if len(unmatched) < _IDS_SHOWN:
                    unmatched.append(wanted)
                continue
            cost = conversation.cost
            if cost is None and conversation.usage:
                cost = await session.prices.cost(conversation.usage, conversation.model)
            trial = _trial(replace(conversation, cost=cost), planned.case)
            if (masked := session.secrets.mask(trial)) is not trial:
                trial = replace(masked, masked=True)
            waiting.add_part(planned.case.id, msgspec.json.encode(trial))
            repeats[planned.case.id] = repeats.get(planned.case.id, 0) + 1
        if not repeats:
            raise UsageError(
                "no conversation has the id of a case: "
                f"the traces have {some_of(unmatched) or 'no ids'}, "
                f"and the suite has {some_of(by_id, _IDS_SHOWN)}; "
                "name the field with --id-path, or first make cases by leaving out --as-run"
            )
        if missing := [name for name in by_id if name not in repeats]:
            intake.notes.append(f"not in the run, for want of a conversation: {some_of(missing)}")
        matched = [each for each in cases if each.case.id in repeats]
        positions = {each.case.id: at for at, each in enumerate(matched)}

        def trials() -> Iterator[Imported]:
            for name, parts in waiting.wholes():
                for part in parts:
                    yield Imported(positions[name], msgspec.json.decode(part, type=Trial))

        agent = AgentIdentity(_AGENT, "import", digest(_AGENT), options.model)
        options = replace(options, repeats=max(repeats.values()))
        # Which commit production ran is not known; the one checked out here is no evidence.
        run = Run(new_run_id(), now(), agent, GitState(), options, kind="import")
        with transaction(db := session.open(create=True)):
            return add_imported_run(db, run, list(map(session.secrets.mask, matched)), trials())


def _known_calls(turn: Turn) -> tuple[ToolCall, ...] | None:
    """A call without a name may be the one that a case forbids."""
    return turn.tool_calls if all(call.name for call in turn.tool_calls or ()) else None


def _trial(conversation: Conversation, case: Case) -> Trial:
    turns = list(conversation.turns)
    # A log that stops at a tool call ends, for its reader, on what was said before.
    if turns[1:] and not turns[-1].answer and (more := turns[-1].tool_calls):
        turns[-2:] = [replace(turns[-2], tool_calls=(*(turns[-2].tool_calls or ()), *more))]
    replies = [Reply(turn.answer or "", _known_calls(turn), conversation.model) for turn in turns]
    # The trace counts tokens and cost for the whole, so they go with the last reply.
    replies = [replace(each, usage=Usage(0, 0), cost=0.0) for each in replies[:-1]] + [
        replace(replies[-1], usage=conversation.usage, cost=conversation.cost)
    ]
    error = None
    if conversation.failure:
        error = Problem("agent", f"the trace ended in an error: {conversation.failure}")
    elif all(turn.answer is None for turn in conversation.turns):
        replies, error = [], Problem("agent", "the trace holds no answer")
    elif conversation.seconds is None and case.max_seconds is not None:
        error = Problem("harness", "max_seconds cannot be checked: the trace has no times")
    started_at, seconds = conversation.started_at or now(), conversation.seconds or 0.0
    user = None
    if turns[1:] or case.input is None:
        user = UserSide(tuple(turn.question for turn in turns), "recorded", None, 0.0)
    return Trial(os.urandom(8).hex(), started_at, seconds, tuple(replies), error, user=user)
