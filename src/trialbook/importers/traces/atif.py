"""Harbor's trajectories, in its Agent Trajectory Interchange Format."""

from collections.abc import Iterator

from trialbook.importers.traces import loose
from trialbook.importers.traces.chat_logs import model_in
from trialbook.importers.traces.loose import Fields, first, objects
from trialbook.importers.traces.messages import Call, Said, attach_results, read_messages
from trialbook.importers.traces.paths import Paths
from trialbook.importers.traces.turns import history_of, last_question, turns_of
from trialbook.providers.usage import read_usage
from trialbook.records.conversation import Conversation
from trialbook.records.trial import Usage, total_cost, total_usage


def is_atif(record: Fields) -> bool:
    return str(record.get("schema_version")).startswith("ATIF") and "steps" in record


def read_atif(record: Fields, source: str, paths: Paths) -> Conversation:
    """Steps copied from an earlier file are history. A continuation's `final_metrics` include the
    earlier files, so they count only where the steps have no figures."""
    steps = objects(record["steps"])
    own = [step for step in steps if not step.get("is_copied_context")]
    earlier = [_step(step) for step in steps if step.get("is_copied_context")]
    said = [_step(step) for step in own]
    if earlier and not any(each.is_question for each in said):
        said.insert(0, earlier.pop(last_question(earlier) or 0))
    delegated = list(_steps_of_subagents(record))
    if calls := [call for step in delegated for call in _step(step).calls]:
        said.append(Said("assistant", calls=calls))
    metrics = [loose.fields(step["metrics"]) for step in own + delegated if step.get("metrics")]
    if not metrics:
        totals = loose.fields(record.get("final_metrics"))
        metrics = [{key.removeprefix("total_"): value for key, value in totals.items()}]
    times = [time for step in own if (time := loose.epoch_seconds(step.get("timestamp")))]
    agent = loose.fields(record.get("agent"))
    return Conversation(
        id=loose.name(first(record, "trajectory_id", "session_id")) or "",
        source=source,
        turns=turns_of(said, logs_calls=True),
        history=history_of(earlier),
        case_id=paths.case_id(record),
        started_at=loose.timestamp(times[0]) if times else None,
        seconds=max(times) - times[0] if times else None,
        model=next(filter(None, map(model_in, (*reversed(own), agent))), None),
        usage=total_usage(filter(None, map(_usage, metrics))),
        cost=total_cost(loose.amount(each.get("cost_usd")) for each in metrics),
        context=(record.get("extra"), *(each.text for each in said if each.role == "system")),
    )


def _steps_of_subagents(record: Fields) -> Iterator[Fields]:
    for subagent in objects(record.get("subagent_trajectories")):
        yield from (s for s in objects(subagent.get("steps")) if not s.get("is_copied_context"))
        yield from _steps_of_subagents(subagent)


def _step(step: Fields) -> Said:
    message = {"content": step.get("message"), "tool_calls": step.get("tool_calls")}
    source = str(step.get("source")).strip().lower()
    role = source if source in ("user", "agent", "assistant") else "system"
    (said,) = read_messages({"role": role, **message}, "assistant")
    results = objects(loose.fields(step.get("observation")).get("results"))
    attach_results(
        said.calls,
        (Call(id=loose.name(r.get("source_call_id")), result=r.get("content")) for r in results),
    )
    return said


def _usage(metrics: Fields) -> Usage | None:
    return read_usage({key: metrics[key] for key in metrics if key.endswith("_tokens")})
