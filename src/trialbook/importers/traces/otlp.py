"""Spans and log records of OTLP/JSON, also as Tempo, Jaeger and the console exporter write them."""

import re
from base64 import b64decode
from typing import Any

from trialbook.importers.traces import attributes as known
from trialbook.importers.traces import loose
from trialbook.importers.traces.langfuse import usage_in
from trialbook.importers.traces.loose import Fields, decoded, first, objects
from trialbook.importers.traces.paths import Paths
from trialbook.importers.traces.scores import low_scores
from trialbook.importers.traces.spans import Span

_BASE64_ID = re.compile(r"[A-Za-z\d+/]{22}==|[A-Za-z\d+/]{11}=")
_MESSAGE_EVENT = re.compile(r"gen_ai\.(user|system|assistant|tool)\.message")


def is_span(record: Fields) -> bool:
    ids = loose.fields(record.get("context")) or record
    return ("traceId" in ids or "trace_id" in ids) and ("spanId" in ids or "span_id" in ids)


def is_jaeger_span(record: Fields) -> bool:
    return "traceID" in record and "spanID" in record


def from_jaeger(record: Fields) -> Fields:
    """A span of Jaeger's download, as OTLP has it. Its times are in microseconds."""
    tags = _attributes(record.get("tags"))
    parents = [each.get("spanID") for each in objects(record.get("references"))]
    start = loose.number(record.get("startTime")) or 0
    logs = [_attributes(each.get("fields")) for each in objects(record.get("logs"))]
    status = "ERROR" if tags.get("error") is True else tags.get("otel.status_code")
    return {
        "traceId": record["traceID"],
        "spanId": record["spanID"],
        "parentSpanId": parents[0] if parents else None,
        "name": record.get("operationName"),
        "start_time": start,
        "end_time": start + (loose.number(record.get("duration")) or 0),
        "attributes": tags,
        "events": [{"name": each.get("event"), "attributes": each} for each in logs],
        "status": {"code": status, "message": tags.get("otel.status_description")},
    }


def read_span(record: Fields, source: str, paths: Paths) -> Span:
    ids = loose.fields(record.get("context")) or record
    trace, own = _id(first(ids, "traceId", "trace_id")), _id(first(ids, "spanId", "span_id"))
    attributes = _attributes(record.get("attributes"))
    if "name" not in record and ("body" in record or "eventName" in record):
        return _log_note(record, attributes, Span(trace, own, "note", source))
    span = Span(
        trace,
        own,
        known.kind_of(attributes, record.get("name")),
        source,
        parent=_id(first(record, "parentSpanId", "parent_span_id", "parent_id")),
        start=_time(record, "startTimeUnixNano", "start_time_unix_nano", "start_time"),
        end=_time(record, "endTimeUnixNano", "end_time_unix_nano", "end_time"),
        model=known.model_of(attributes),
        response_id=loose.name(attributes.get("gen_ai.response.id")),
        usage=known.usage_of(attributes)
        or usage_in(loose.fields(attributes.get("langfuse.observation.usage_details"))),
        cost=loose.number(first(attributes, "llm.cost.total", "gen_ai.usage.cost")),
        error=_error(record, attributes),
        context=known.about_people(attributes),
    )
    events = [
        (e.get("name"), _attributes(e.get("attributes"))) for e in objects(record.get("events"))
    ]
    # Pydantic AI once kept its events in an attribute.
    events += [
        (each.get("event.name"), each) for each in objects(decoded(attributes.get("events")))
    ]
    for event, details in events:
        _add_event(span, str(event), details)
    span.input = known.input_of(attributes) or span.input
    span.output = known.output_of(attributes) or span.output
    whole = {"input": span.input, "output": span.output, "metadata": attributes}
    span.case_id = paths.case_id(whole)
    if paths.input or paths.output:
        whole = attributes | whole | {"attributes": attributes}
        span.asked, span.answered = paths.asked(whole), paths.answered(whole)
    if span.kind == "tool":
        given, returned = (_content(side) for side in (span.input, span.output))
        span.tool = known.tool_of(attributes, record.get("name"), given, returned)
        span.input = span.output = None
    return span


def _log_note(record: Fields, attributes: Fields, note: Span) -> Span:
    event = record.get("eventName") or attributes.get("event.name")
    _add_event(note, str(event), attributes | loose.fields(_value(record.get("body"))))
    return note


def _add_event(span: Span, event: str, details: Fields) -> None:
    """Content that is sent as events, one for each message or one for them all."""
    details = loose.fields(details.get("gen_ai.event.content")) or details
    if found := _MESSAGE_EVENT.fullmatch(event):
        span.input = [*(span.input if isinstance(span.input, list) else ())]
        span.input.append(details | {"role": found[1]})
    elif event == "gen_ai.choice":
        message = decoded(first(details, "message", "content"))
        message = message if isinstance(message, dict) else {"content": message}
        span.output = span.output or [details | message | {"role": "assistant"}]
    elif event == "gen_ai.evaluation.result":
        score = first(details, "gen_ai.evaluation.score.value", "gen_ai.evaluation.score.label")
        span.low_scores += low_scores({details.get("gen_ai.evaluation.name", "score"): score})
    else:
        span.input = known.input_of(details) or span.input
        span.output = known.output_of(details) or span.output


def _content(side: Any) -> Any:
    """A tool's arguments or result, where they were sent as a message event."""
    is_event = isinstance(side, list) and len(side) == 1 and "role" in loose.fields(side[0])
    return loose.fields(side[0]).get("content") if is_event else side


def _error(record: Fields, attributes: Fields) -> str | None:
    status = loose.fields(record.get("status"))
    if str(first(status, "code", "status_code")) not in ("2", "STATUS_CODE_ERROR", "ERROR"):
        return None
    return str(first(status, "message", "description") or attributes.get("error.type", "an error"))


def _id(written: Any) -> str:
    """Hex, as the specification has it. Protobuf's own JSON printer writes base64."""
    if _BASE64_ID.fullmatch(text := loose.name(written) or ""):
        return b64decode(text).hex()
    return text.lower().removeprefix("0x")


def _time(record: Fields, *names: str) -> float:
    return loose.epoch_seconds(first(record, *names)) or 0.0


def _attributes(written: Any) -> Fields:
    if isinstance(written, dict):
        return written
    return {str(each.get("key")): _value(each.get("value")) for each in objects(written)}


def _value(typed: Any) -> Any:
    if not isinstance(typed, dict):
        return typed
    if (text := typed.get("stringValue")) is not None:
        return text
    for kind, value in typed.items():
        if kind in ("arrayValue", "array_value"):
            return [_value(each) for each in objects(loose.fields(value).get("values"))]
        if kind in ("kvlistValue", "kvlist_value"):
            return _attributes(loose.fields(value).get("values"))
        if kind in ("intValue", "int_value") and re.fullmatch(r"-?\d{1,20}", str(value)):
            return int(value)
        if value is not None:
            return value
    return None
