"""Langfuse's traces, observations and scores, as downloaded or as its API returns them."""

import re
from collections.abc import Iterator

from trialbook.importers.traces import attributes as known
from trialbook.importers.traces import loose
from trialbook.importers.traces.chat_logs import is_chat_log
from trialbook.importers.traces.loose import Fields, first, objects
from trialbook.importers.traces.paths import Paths
from trialbook.importers.traces.scores import low_scores
from trialbook.importers.traces.spans import Span
from trialbook.providers.usage import read_usage
from trialbook.records.trial import Usage

_ONLY_IN_TRACES = ("htmlPath", "bookmarked", "observations")
# Exports to blob storage have the API's fields in snake case: observations, scores and traces.
_BLOB_ROWS = ({"trace_id", "type", "start_time"}, {"trace_id", "data_type"}, {"bookmarked"})
_INSTRUMENTATION = ("attributes", "resourceAttributes", "scope")


def read_record(record: Fields, source: str, paths: Paths) -> list[Span]:
    """No spans, if it is no record of Langfuse's."""
    if any(keys <= record.keys() for keys in _BLOB_ROWS):
        record = {re.sub("_(.)", lambda at: at[1].upper(), key): record[key] for key in record}
    if "traceId" in record and "id" in record:
        if "type" in record or "startTime" in record:
            return [read_observation(record, source, paths)]
        if "dataType" in record:
            return [read_score(record, source)]
    is_download = isinstance(record.get("trace"), dict) and not is_chat_log(record)
    is_row = "projectId" in record and "input" in record
    if is_download or is_row or any(key in record for key in _ONLY_IN_TRACES):
        return list(read_trace(record, source, paths))
    return []


def read_trace(record: Fields, source: str, paths: Paths) -> Iterator[Span]:
    """A download repeats the observations inside `trace`, there without their content."""
    trace = loose.fields(record.get("trace")) or record
    observations = objects(record.get("observations") or trace.get("observations"))
    if trace_id := loose.name(trace.get("id")):
        whole = Span(trace_id, f"trace {trace_id}", "trace", source)
        whole.start = loose.epoch_seconds(trace.get("timestamp")) or 0.0
        whole.low_scores = low_scores(record.get("scores") or trace.get("scores"))
        yield _with_content(whole, trace | {"metadata": loose.fields(trace.get("metadata"))}, paths)
    for observation in observations:
        yield read_observation({"traceId": trace_id} | observation, source, paths)


def read_observation(record: Fields, source: str, paths: Paths) -> Span:
    record = record | {"metadata": loose.fields(record.get("metadata"))}
    attributes = loose.fields(record["metadata"].get("attributes"))
    kind = known.kind_named(record.get("type"))
    # Older servers have no TOOL.
    if kind == "step" and known.kind_of(attributes, record.get("name")) == "tool":
        kind = "tool"
    failed = record.get("level") == "ERROR"
    cost = first(record, "totalCost", "calculatedTotalCost")
    span = Span(
        str(record["traceId"]),
        str(record.get("id")),
        "aside" if record.get("type") == "EVENT" else kind,
        source,
        parent=loose.name(record.get("parentObservationId")),
        start=loose.epoch_seconds(record.get("startTime")) or 0.0,
        end=loose.epoch_seconds(first(record, "endTime", "startTime")) or 0.0,
        model=loose.name(first(record, "model", "providedModelName")),
        usage=usage_in(loose.fields(record.get("usageDetails") or record.get("usage")) or record),
        # Langfuse writes 0 for a model whose price it does not know.
        cost=loose.number(cost or loose.fields(record.get("costDetails")).get("total")) or None,
        error=str(record.get("statusMessage") or "an error") if failed else None,
        context=known.about_people(attributes),
    )
    _with_content(span, record, paths)
    if kind == "tool":
        span.tool = known.tool_of(attributes, record.get("name"), span.input, span.output)
        span.input = span.output = None
    return span


def read_score(record: Fields, source: str) -> Span:
    subject = loose.fields(record.get("subject"))
    trace = subject.get("id") if subject.get("kind") == "trace" else subject.get("traceId")
    low = low_scores([record])
    return Span(str(trace or record.get("traceId")), "", "note", source, low_scores=low)


def usage_in(details: Fields) -> Usage | None:
    """Langfuse counts cached and reasoning tokens beside `input` and `output`, under names that
    hold these words, unless the total shows that they are within them."""
    if not details:
        return None
    given = loose.number(first(details, "input", "inputUsage", "promptTokens"))
    output = loose.number(first(details, "output", "outputUsage", "completionTokens"))
    if not given and not output:
        return read_usage(details)
    counts = {key: loose.number(value) or 0 for key, value in details.items()}
    given, output = given or 0, output or 0
    if "input" in details and counts.get("total") != given + output:
        given, output = (
            sum(n for key, n in counts.items() if side in key and "cost" not in key.lower())
            for side in ("input", "output")
        )
    cache = {key: count for key, count in counts.items() if "cache" in key}
    written = sum(n for key, n in cache.items() if "creation" in key or "write" in key)
    return read_usage(
        {
            "input_tokens": given,
            "output_tokens": output,
            "cache_read_tokens": sum(cache.values()) - written,
            "cache_write_tokens": written,
        }
    )


def _with_content(span: Span, record: Fields, paths: Paths) -> Span:
    span.input, span.output = record.get("input"), record.get("output")
    span.asked, span.answered = paths.asked(record), paths.answered(record)
    span.case_id = paths.case_id(record)
    own = {key: value for key, value in record["metadata"].items() if key not in _INSTRUMENTATION}
    if user := record.get("userId"):
        own["user_id"] = user
    span.context += [own] if own else []
    return span
