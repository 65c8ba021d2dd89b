"""Traces as applications write them, and what an import makes of them."""

import json


def chat(name, question, answer="Done.", *tools, **extra):
    """A line of an OpenAI chat log. A tool is a name, or a name, its arguments and its result."""
    messages = [{"role": "user", "content": question}]
    for tool in tools:
        called, arguments, result = (tool, {}, "ok") if isinstance(tool, str) else tool
        call = {"id": "call_1", "function": {"name": called, "arguments": json.dumps(arguments)}}
        messages += [
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "call_1", "content": json.dumps(result)},
        ]
    return {"id": name, "messages": [*messages, {"role": "assistant", "content": answer}], **extra}


def said(role, *parts):
    """GenAI messages, as an attribute's JSON text."""
    typed = [{"type": "text", "content": each} if isinstance(each, str) else each for each in parts]
    return json.dumps([{"role": role, "parts": typed}])


def span(number, parent, attributes, trace="ab" * 16, **extra):
    def listed(values):
        return [
            {"key": key, "value": {"intValue" if type(value) is int else "stringValue": str(value)}}
            for key, value in values.items()
        ]

    events = [{"name": name, "attributes": listed(each)} for name, each in extra.pop("events", ())]
    return {
        "traceId": trace,
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": f"span {number}",
        "startTimeUnixNano": str((1_780_000_000 + number) * 10**9),
        "endTimeUnixNano": str((1_780_000_000 + (number + 1 if parent else 99)) * 10**9),
        "attributes": listed(attributes),
        "events": events,
        **extra,
    }


def otlp(*spans):
    return {"resourceSpans": [{"resource": {}, "scopeSpans": [{"scope": {}, "spans": [*spans]}]}]}


def write_traces(project, *records, name="traces.jsonl"):
    return project.write(name, "".join(json.dumps(record) + "\n" for record in records))


def lines_of(project, name="evals/drafts.jsonl"):
    return [json.loads(line) for line in (project.root / name).read_bytes().splitlines()]


def imported(project, *records, options=()):
    return project.json("import", "traces", write_traces(project, *records), *options, code=0)


def conversation_in(project, path, *options):
    return project.json("import", "traces", path, "--preview", *options, code=0)["preview"][
        "conversation"
    ]


def tools_of(conversation):
    return [call["name"] for turn in conversation["turns"] for call in turn.get("tool_calls", ())]
