import gzip
import json
import subprocess
import tracemalloc
from collections import Counter

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from projects import shared_data
from trace_files import (
    chat,
    conversation_in,
    imported,
    lines_of,
    otlp,
    said,
    span,
    tools_of,
    write_traces,
)
from trialbook.api.traces import import_traces
from trialbook.importers.traces import files, json_stream
from trialbook.records.errors import UsageError

QUESTION, ANSWER = "Where is order 7?", "It ships today."
LOOKUP = {"name": "lookup", "arguments": {"order": 7}, "result": "packed"}
TURN = {"question": QUESTION, "answer": ANSWER, "tool_calls": [LOOKUP]}
ASKS = {"type": "tool_call", "id": "c1", "name": "lookup", "arguments": {"order": 7}}
RUNS = {
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.name": "lookup",
    "gen_ai.tool.call.result": "packed",
}


def model_call(output, given=100, returned=10, **more):
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "m",
        "gen_ai.input.messages": said("user", QUESTION),
        "gen_ai.output.messages": said("assistant", *output),
        "gen_ai.usage.input_tokens": given,
        "gen_ai.usage.output_tokens": returned,
        **more,
    }


def read(project, *records, options=()):
    return conversation_in(project, write_traces(project, *records), *options)


def test_every_public_trace_gives_the_expected_tools_and_tokens(project):
    expected = json.loads(shared_data("expected.json").read_text())
    folders = ("conversations/langfuse/", "conversations/otlp/", "harbor/atif/")
    names = [name for name in expected if name.startswith(folders)]
    for name in names:
        figures = expected[name]["recomputed"]
        conversation = conversation_in(project, shared_data(name))
        tools, given, returned = (
            next(figures[key] for key in keys if key in figures)
            for keys in (
                ("tools_run", "tool_calls", "tool_calls_in_model_output"),
                (
                    *("input_tokens", "generation_input_tokens", "input_tokens_summed_over_spans"),
                    "prompt_tokens_summed_over_steps",
                ),
                (
                    *("output_tokens", "generation_output_tokens"),
                    *("output_tokens_summed_over_spans", "completion_tokens_summed_over_steps"),
                ),
            )
        )
        usage = conversation.get("usage", {"input_tokens": 0, "output_tokens": 0})
        assert sorted(tools_of(conversation)) == sorted(tools), name
        assert (usage["input_tokens"], usage["output_tokens"]) == (given, returned), name
        assert bool(conversation["turns"][0]["question"]) == ("spec-example" not in name)
    assert len(names) == 15


def test_the_public_chat_logs_give_every_tool_call(project):
    name = "conversations/tau-airline-gpt-4o.jsonl"
    figures = json.loads(shared_data("expected.json").read_text())[name]["recomputed"]
    project.cli("import", "traces", shared_data(name), "--keep-duplicates", code=0)
    drafts = lines_of(project)
    assert len(drafts) == figures["conversations"]
    calls = Counter(tool for draft in drafts for tool in draft.get("must_call", ()))
    assert calls == figures["tool_calls_by_name"]


CALL = {"id": "c1", "type": "function", "function": {"name": "lookup", "arguments": '{"order":7}'}}
USE = {"toolUse": {"toolUseId": "c1", "name": "lookup", "input": {"order": 7}}}
LOGS = {
    "openai": [
        {"role": "system", "content": "Be kind."},
        {"role": "user", "content": [{"type": "text", "text": QUESTION}, {"type": "image_url"}]},
        {"role": "assistant", "content": None, "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "c1", "content": "packed"},
        {"role": "assistant", "content": ANSWER},
        {"role": "user", "content": "Thanks!"},
    ],
    "openai functions": [
        {"role": "user", "content": QUESTION},
        {"role": "assistant", "function_call": CALL["function"]},
        {"role": "function", "name": "lookup", "content": "packed"},
        {"role": "assistant", "content": ANSWER},
    ],
    "openai responses": [
        {"role": "user", "content": [{"type": "input_text", "text": QUESTION}]},
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hmm."}]},
        {"type": "function_call", "call_id": "c1", "id": "fc_1", **CALL["function"]},
        {"type": "function_call_output", "call_id": "c1", "output": "packed"},
        {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": ANSWER}],
        },
    ],
    "vercel ui": [
        {"role": "user", "parts": [{"type": "text", "text": QUESTION}]},
        {
            "role": "assistant",
            "parts": [
                {"type": "tool-lookup", "state": "", "input": {"order": 7}, "output": "packed"},
                {"type": "text", "text": ANSWER},
            ],
        },
    ],
    "anthropic": [
        {"role": "user", "content": QUESTION},
        {
            "role": "assistant",
            "content": [
                {"type": "text", "text": "Let me look."},
                {"type": "tool_use", "id": "c1", "name": "lookup", "input": {"order": 7}},
            ],
        },
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "packed"}],
        },
        {
            "role": "assistant",
            "content": [{"type": "thinking", "thinking": "Hmm."}, {"type": "text", "text": ANSWER}],
        },
    ],
    "gemini": [
        {"role": "user", "parts": [{"text": QUESTION}]},
        {"role": "model", "parts": [{"functionCall": {"name": "lookup", "args": {"order": 7}}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "lookup", "response": "packed"}}]},
        {"role": "model", "parts": [{"text": "Hmm.", "thought": True}, {"text": ANSWER}]},
    ],
    "bedrock": [
        {"role": "user", "content": [{"text": QUESTION}]},
        {"role": "assistant", "content": [USE]},
        {
            "role": "user",
            "content": [{"toolResult": {"toolUseId": "c1", "content": [{"text": "packed"}]}}],
        },
        {"role": "assistant", "content": [{"text": ANSWER}]},
    ],
    "pydantic ai": [
        {"kind": kind, "parts": [{"part_kind": part_kind, **part}]}
        for kind, part_kind, part in [
            ("request", "system-prompt", {"content": "Be kind."}),
            ("request", "user-prompt", {"content": QUESTION}),
            ("response", "tool-call", {"tool_name": "lookup", "args": '{"order": 7}'}),
            ("request", "tool-return", {"tool_name": "lookup", "content": "packed"}),
            ("response", "text", {"content": ANSWER}),
            ("response", "thinking", {"content": "Hmm."}),
        ]
    ],
    "langchain": [
        {"lc": 1, "id": ["langchain", "HumanMessage"], "kwargs": {"content": QUESTION}},
        {
            "type": "ai",
            "content": "",
            "tool_calls": [{"id": "c1", "name": "lookup", "args": {"order": 7}}],
            "additional_kwargs": {"tool_calls": [CALL]},
        },
        {"type": "tool", "tool_call_id": "c1", "content": "packed"},
        {"type": "ai", "data": {"content": ANSWER}},
    ],
}


@pytest.mark.parametrize("shape", LOGS)
def test_a_chat_log_of_any_provider_gives_the_same_conversation(project, shape):
    assert read(project, {"id": 1, "messages": LOGS[shape]})["turns"] == [TURN]


def test_a_reused_call_id_keeps_each_call_and_its_own_result(project):
    log = chat("a", "Both?", "Yes.", ("get", {"n": 1}, 10), ("get", {"n": 2}, 20))
    calls = read(project, log)["turns"][0]["tool_calls"]
    assert [(call["arguments"], call["result"]) for call in calls] == [
        ({"n": 1}, "10"),
        ({"n": 2}, "20"),
    ]


def test_a_named_agent_is_not_the_user_and_a_nameless_call_still_counts(project):
    planner = {"role": "planner", "content": ANSWER, "tool_calls": [{"id": "c"}]}
    (turn,) = read(project, {"messages": [{"role": "User ", "content": QUESTION}, planner]})[
        "turns"
    ]
    assert turn == TURN | {"tool_calls": [{"name": ""}]}


OUT = "llm.output_messages.0.message"
SPANS = {
    "genai": [model_call([ASKS]), RUNS, model_call([ANSWER])],
    "openinference": [
        {
            "openinference.span.kind": "LLM",
            "llm.input_messages.0.message.role": "user",
            "llm.input_messages.0.message.contents.0.message_content.text": QUESTION,
            f"{OUT}.role": "assistant",
            f"{OUT}.tool_calls.0.tool_call.function.name": "lookup",
            f"{OUT}.tool_calls.0.tool_call.function.arguments": '{"order": 7}',
        },
        {"openinference.span.kind": "TOOL", "tool.name": "lookup", "output.value": "packed"},
        {"openinference.span.kind": "LLM", f"{OUT}.role": "assistant", f"{OUT}.content": ANSWER},
        {"openinference.span.kind": "GUARDRAIL", "input.value": ANSWER, "output.value": "safe"},
    ],
    "openinference for anthropic": [
        {
            "openinference.span.kind": "LLM",
            "input.value": QUESTION,
            f"{OUT}.contents.0.message_content.type": "tool_use",
            f"{OUT}.contents.0.tool_call.function.name": "lookup",
            f"{OUT}.contents.0.tool_call.function.arguments": '{"order": 7}',
            f"{OUT}.tool_calls.0.tool_call.function.name": "lookup",
        },
        RUNS,
        {"openinference.span.kind": "LLM", "output.value": ANSWER},
    ],
    "langchain's tool message": [
        model_call([ASKS]),
        RUNS | {"gen_ai.tool.call.result": '{"data": {"content": "packed", "tool_call_id": "c1"}}'},
        model_call([ANSWER]),
    ],
    "printed by python": [
        {"input.value": QUESTION, "output.value": str({"role": "assistant", "text": ANSWER})},
        RUNS | {"gen_ai.tool.call.arguments": '{"order": 7}'},
    ],
    "openllmetry": [
        {
            "llm.request.type": "chat",
            "gen_ai.prompt.0.role": "user",
            "gen_ai.prompt.0.content": QUESTION,
            "gen_ai.completion.0.tool_calls.0.name": "lookup",
            "gen_ai.completion.0.tool_calls.0.arguments": '{"order": 7}',
        },
        {
            "traceloop.span.kind": "tool",
            "traceloop.entity.name": "lookup",
            "traceloop.entity.output": '"packed"',
        },
        {"llm.request.type": "chat", "gen_ai.completion.0.content": ANSWER},
    ],
    "vercel": [
        {
            "ai.operationId": "ai.generateText.doGenerate",
            "ai.prompt.messages": json.dumps([{"role": "user", "content": QUESTION}]),
            "ai.response.toolCalls": '[{"toolCallId":"c","toolName":"lookup","input":{"order":7}}]',
        },
        {
            "ai.operationId": "ai.toolCall",
            "ai.toolCall.name": "lookup",
            "ai.toolCall.result": "packed",
        },
        {"ai.operationId": "ai.generateText.doGenerate", "ai.response.text": ANSWER},
    ],
}


@pytest.mark.parametrize("convention", SPANS)
def test_spans_of_any_convention_give_the_same_conversation_in_any_order(project, convention):
    spans = [span(1, 0, {}), *(span(at, 1, each) for at, each in enumerate(SPANS[convention], 2))]
    assert read(project, *(otlp(each) for each in reversed(spans)))["turns"] == [TURN]


def test_an_sdks_own_span_without_content_hides_nothing(project):
    prompt = {"gen_ai.input.messages": said("tool", {"type": "tool_result", "result": "packed"})}
    answers = span(2, 0, model_call([ANSWER]) | prompt)
    own = span(3, 2, {"gen_ai.operation.name": "chat"})
    assert read(project, otlp(span(1, 9, model_call([ASKS])), answers, own))["turns"] == [TURN]


def test_a_download_from_jaeger_is_read(project):
    def jaeger(number, name, tags):
        return {
            "traceID": "ab",
            "spanID": str(number),
            "operationName": name,
            "references": [{"refType": "CHILD_OF", "spanID": "1"}] if number > 1 else [],
            "startTime": (1_780_000_000 + number) * 10**6,
            "duration": 500_000 if number > 1 else 9_000_000,
            "tags": [{"key": key, "value": value} for key, value in tags.items()],
        }

    spans = [
        jaeger(1, "invoke_agent", {"error": True, "otel.status_description": "too slow"}),
        jaeger(2, "execute_tool lookup", {}),
        jaeger(3, "chat", model_call([ANSWER])),
    ]
    conversation = read(project, {"data": [{"traceID": "ab", "spans": spans, "processes": {}}]})
    assert conversation["turns"] == [TURN | {"tool_calls": [{"name": "lookup"}]}]
    assert (conversation["seconds"], conversation["failure"]) == (9, "too slow")


def test_content_in_span_events_is_read(project):
    asked = ("gen_ai.user.message", {"content": json.dumps([{"text": QUESTION}])})
    calls, answers = (
        ("gen_ai.choice", {"message": json.dumps([part])}) for part in (USE, {"text": ANSWER})
    )
    chatting = {"gen_ai.operation.name": "chat"}
    trace = otlp(
        span(2, 1, chatting, events=[asked, calls]),
        span(3, 1, RUNS),
        span(4, 1, chatting, events=[asked, answers]),
    )
    assert read(project, trace)["turns"] == [TURN]


def test_content_in_log_records_joins_its_span(project):
    def log(event, text):
        body = {"kvlistValue": {"values": [{"key": "content", "value": {"stringValue": text}}]}}
        return {"traceId": "AB" * 16, "spanId": f"{1:016x}", "eventName": event, "body": body}

    records = [log("gen_ai.user.message", QUESTION), log("gen_ai.choice", ANSWER)]
    logs = {"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}
    (turn,) = read(project, logs, otlp(span(1, 0, {"gen_ai.operation.name": "chat"})))["turns"]
    assert (turn["question"], turn["answer"]) == (QUESTION, ANSWER)


def test_tokens_and_calls_that_several_spans_repeat_are_counted_once(project):
    total = {"gen_ai.usage.input_tokens": 350, "gen_ai.usage.output_tokens": 35}
    spans = [
        span(1, 0, {"gen_ai.operation.name": "invoke_agent", **total}),
        span(2, 1, model_call([ASKS])),
        span(3, 2, model_call([ASKS])),
        span(4, 2, RUNS),
        span(5, 4, RUNS),
        span(6, 5, model_call(["the tool's own model"], 50, 5)),
        span(7, 1, model_call([ANSWER], 200, 20, **{"gen_ai.response.id": "r"})),
        span(8, 1, model_call([ANSWER], 200, 20, **{"gen_ai.response.id": "r"})),
    ]
    conversation = read(project, otlp(*spans), otlp(*spans))
    assert conversation["usage"] == {"input_tokens": 350, "output_tokens": 35}
    assert conversation["turns"] == [TURN]


def test_a_call_that_only_the_model_recorded_counts_beside_those_that_ran(project):
    other = ASKS | {"id": "c2", "name": "refund"}
    trace = otlp(span(1, 0, model_call([ASKS, other])), span(2, 1, RUNS))
    assert tools_of(read(project, trace)) == ["lookup", "refund"]


@pytest.mark.parametrize("exporter", ["otlp", "console"])
def test_a_trace_that_the_opentelemetry_sdk_wrote_is_read(project, exporter):
    from google.protobuf.json_format import MessageToJson
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    provider, kept = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(kept))
    tracer = provider.get_tracer("shop")
    with tracer.start_as_current_span("invoke_agent") as root:
        tracer.start_span("chat", attributes=model_call([ASKS])).end()
        with pytest.raises(TimeoutError), tracer.start_as_current_span("tool", attributes=RUNS):
            raise TimeoutError
        tracer.start_span("chat", attributes=model_call([ANSWER])).end()
    spans = kept.get_finished_spans()
    written = {
        "otlp": MessageToJson(encode_spans(spans)),
        "console": "\n".join(each.to_json() for each in spans),
    }
    conversation = conversation_in(project, project.write("sdk.json", written[exporter]))
    assert conversation["id"] == f"{root.get_span_context().trace_id:032x}"
    assert conversation["turns"] == [TURN]
    assert conversation["usage"] == {"input_tokens": 200, "output_tokens": 20}
    assert (conversation["errors"], conversation.get("failure")) == (1, None)


def test_langfuse_counts_cached_and_reasoning_tokens_beside_the_rest(project):
    usage = {"input": 10, "input_cache_read": 90, "output": 5, "output_reasoning": 15, "total": 120}
    row = {"id": "o", "traceId": "t", "type": "GENERATION", "input": "Hi", "usageDetails": usage}
    assert read(project, {"data": [row], "meta": {}})["usage"] == {
        "input_tokens": 100,
        "output_tokens": 20,
        "cache_read_tokens": 90,
    }


def test_atif_leaves_out_reasoning_and_what_was_copied_from_an_earlier_file(project):
    call = {"tool_call_id": "c1", "function_name": "lookup", "arguments": {"order": 7}}
    acts = {
        "source": "agent",
        "message": [{"type": "text", "text": ANSWER}],
        "reasoning_content": "Hmm.",
        "tool_calls": [call],
        "observation": {"results": [{"source_call_id": "c1", "content": "packed"}]},
        "metrics": {"prompt_tokens": 9, "cached_tokens": 4, "completion_tokens": 2},
    }
    copied = {"is_copied_context": True}
    steps = [{"source": "user", "message": QUESTION} | copied, acts | copied, acts]
    conversation = read(project, {"schema_version": "ATIF-v1.8", "agent": {}, "steps": steps})
    assert conversation["turns"] == [TURN]
    assert conversation["usage"] == {"input_tokens": 9, "output_tokens": 2, "cache_read_tokens": 4}


def test_atif_counts_the_calls_and_tokens_of_embedded_subagents(project):
    def acts(tool):
        metrics = {"prompt_tokens": 9, "completion_tokens": 2}
        calls = [{"function_name": tool}]
        return {"source": "agent", "message": tool, "tool_calls": calls, "metrics": metrics}

    asks = {"source": "user", "message": QUESTION}
    record = {"schema_version": "ATIF-v1.7", "steps": [asks, acts("delegate")]}
    conversation = read(
        project, record | {"subagent_trajectories": [{"steps": [asks, acts("rm")]}]}
    )
    assert [turn["answer"] for turn in conversation["turns"]] == ["delegate"]
    assert tools_of(conversation) == ["delegate", "rm"]
    assert conversation["usage"] == {"input_tokens": 18, "output_tokens": 4}


OWN = {"input": {"ticket": {"body": QUESTION}, "text": "no"}, "output": {"a": [{"b": ANSWER}]}}


@pytest.mark.parametrize("prefixes", [("", ""), ("input.", "output.")])
@pytest.mark.parametrize(
    "record",
    [
        OWN,
        {"trace": {"id": "t", **{key: json.dumps(json.dumps(OWN[key])) for key in OWN}}},
        otlp(span(1, 0, {f"{key}.value": json.dumps(OWN[key]) for key in OWN})),
    ],
)
def test_paths_map_an_applications_own_shapes(project, record, prefixes):
    paths = ("--input-path", f"{prefixes[0]}ticket.body", "--output-path", f"{prefixes[1]}a[0].b")
    (turn,) = read(project, record, options=paths)["turns"]
    assert (turn["question"], turn["answer"]) == (QUESTION, ANSWER)


def test_a_preview_shows_the_record_and_writes_nothing(project):
    shown = project.cli("import", "traces", write_traces(project, OWN), "--preview", code=0).stdout
    assert '"ticket":{"body"' in shown and "as a draft" in shown
    assert not (project.root / "evals").exists()


def test_a_path_that_finds_nothing_is_reported_and_a_broken_one_refused(project):
    report = imported(project, OWN, options=["--input-path", "nope"])
    assert report["skipped"] == {"--input-path finds nothing in it": 1}
    assert "not JMESPath" in project.refusal("import", "traces", "x", "--input-path", "a[")


def test_traces_without_content_are_counted_and_make_no_case(project):
    bare = otlp(span(1, 0, {"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 5}))
    report = imported(project, bare, {"id": "e", "messages": []}, chat("a", " "), {"level": "info"})
    assert report["skipped"] == {
        "no content: it holds no question": 3,
        "not a trace in a known format": 1,
    }
    assert not (project.root / "evals").exists()


def test_a_sum_of_tokens_says_how_many_traces_it_lacks(project):
    logs = chat("a", "Tea?", usage={"input_tokens": 5, "output_tokens": 1}), chat("b", "Jam?")
    shown = project.cli("import", "traces", write_traces(project, *logs), code=0).stdout
    assert "tokens 5 in, 1 out (unknown for 1 trace)" in shown


def test_a_file_of_something_else_is_refused_with_its_fields(project):
    assert "level, msg" in project.refusal(
        "import", "traces", write_traces(project, {"level": 1, "msg": 2})
    )


LINES = "".join(json.dumps(chat(name, f"Is {name} here?")) + "\n" for name in ("tea", "jam"))
ARRAY = json.dumps([json.loads(line) for line in LINES.splitlines()], indent=1)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.jsonl", "\ufeff\r\n" + LINES.replace("\n", "\r\n\r\n")),
        ("t.json", "\ufeff" + ARRAY),
        ("t.json", json.dumps({"data": json.loads(ARRAY)})),
        ("t.jsonl.gz", gzip.compress(LINES.encode())),
        ("t.jsonl", LINES.replace("Done.", "\\ud83d")),
        ("t.jsonl", "".join(f"\ufeff{line}\n" for line in LINES.splitlines())),
        ("t.json", ARRAY.replace("Done.", "\\udc00")),
        ("t.json", ARRAY.replace('"id"', f'"score": NaN, "session": {10**25}, "id"')),
    ],
)
def test_a_file_is_read_however_it_was_saved(project, name, content):
    project.write(f"export/{name}", content)
    project.cli("import", "traces", "export", code=0)
    assert [draft["input"] for draft in lines_of(project)] == ["Is tea here?", "Is jam here?"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.jsonl", LINES[:-20], "t.jsonl:2: the file ends in the middle"),
        ("t.json", ARRAY[:-20], "the file ends in the middle"),
        ("t.json", ARRAY.replace('"jam"', "jam"), "t.json:16: not valid JSON"),
        ("t.jsonl", LINES + "oops\n" + LINES, "t.jsonl:3: not valid JSON"),
        ("t.jsonl.gz", gzip.compress(LINES.encode())[:-12], "cut short"),
        ("t.jsonl", LINES.encode() + '{"input": "é"}\n'.encode("cp1252"), "t.jsonl:3: not UTF-8"),
        ("t.jsonl", LINES + "[" * 5000 + "]" * 5000 + "\n", "nested deeper"),
        ("t.json", '{"input":\n' + '{"input":' * 5000 + "1" + "}" * 5001, "nested deeper"),
        ("t.jsonl", "", "holds no traces"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_broken_file_gets_a_clear_message_and_leaves_the_drafts_untouched(
    project, name, content, message
):
    imported(project, chat("a", QUESTION))
    before = lines_of(project)
    assert message in project.refusal("import", "traces", project.write(name, content))
    assert lines_of(project) == before
    assert [path.name for path in (project.root / "evals").iterdir()] == ["drafts.jsonl"]


@pytest.mark.parametrize("window", [30, 41, 300, 100_000])
def test_a_long_document_gives_every_record_of_every_list_in_order(tmp_path, monkeypatch, window):
    monkeypatch.setattr(json_stream, "_WINDOW", window)
    logs = [{"id": n, "data": [{}] * 30, "a": ["é😀", -1.5e-7, True]} for n in range(100)]
    spans = [{"spanId": n} for n in range(100)]
    talk = [{"role": "user", "content": "Hi"}] * 50
    lists = [otlp(*spans[:3]), otlp(*spans[3:]), *logs[:50], talk, {"data": {"traces": logs[50:]}}]
    (path := tmp_path / "t.json").write_text(json.dumps(lists, indent=1))
    assert list(files.read_records(path)) == [*spans, *logs[:50], {"messages": talk}, *logs[50:]]


def test_traces_are_read_from_a_pipe(project):
    importing = project.spawn("import", "traces", "/dev/stdin", stdin=subprocess.PIPE)
    assert "wrote 2 drafts" in importing.communicate(ARRAY)[0]


@pytest.mark.parametrize(
    "more", [{"projectId": "p"}, {"trace": {"id": "t"}}, {"data": []}, {"spans": [{"a": 1}]}]
)
def test_a_log_with_a_field_of_another_format_is_still_a_log(project, more):
    turns = read(project, {"input": QUESTION, "output": ANSWER} | more)["turns"]
    assert turns == [{"question": QUESTION, "answer": ANSWER}]


def test_log_records_whose_spans_are_missing_are_counted(project):
    note = {"traceId": "a", "spanId": "b", "eventName": "gen_ai.choice", "body": {}}
    assert imported(project, note)["skipped"] == {"log records without their spans": 1}


def test_a_log_lists_a_call_once_and_does_not_deny_calls_that_it_leaves_out(project):
    twice = chat("a", QUESTION, ANSWER, "lookup", tool_calls=["lookup"])
    assert tools_of(read(project, twice)) == ["lookup"]
    mapped = read(project, chat("a", "", "", "lookup", q="?"), options=["--input-path", "q"])
    apart = read(project, {"input": [{"role": "user", "content": QUESTION}], "output": ANSWER})
    assert "tool_calls" not in mapped["turns"][0] | apart["turns"][0]


@pytest.mark.parametrize(
    "text",
    [said("user", QUESTION)[:50], """{"messages": ["content='Hi' additional_kwargs={}"]}"""],
)
def test_messages_that_were_cut_short_or_printed_are_no_question_or_answer(project, text):
    root = span(1, 0, {"input.value": text, "output.value": text})
    turn = read(project, otlp(root, span(2, 1, model_call([ANSWER]))))["turns"][0]
    assert (turn["question"], turn["answer"]) == (QUESTION, ANSWER)


@pytest.mark.parametrize("before", [["Let me look.", ASKS], [ASKS]])
@pytest.mark.parametrize(
    "last",
    [
        span(3, 1, {"gen_ai.operation.name": "chat"}, status={"code": 2}),
        span(3, 1, model_call([]) | {"gen_ai.output.messages": said("assistant", ANSWER)[:-9]}),
    ],
    ids=["failed", "cut short"],
)
def test_what_was_said_before_the_last_model_call_is_no_answer(project, before, last):
    spans = otlp(span(1, 0, {}), span(2, 1, model_call(before)), last)
    assert "answer" not in read(project, spans)["turns"][0]


def test_a_langfuse_export_to_blob_storage_is_one_trace(project):
    row = {"trace_id": "t", "start_time": "2026-01-01 10:00:00.000000", "input": QUESTION}
    conversation = read(
        project,
        row | {"id": "1", "type": "GENERATION", "usage_details": {"input": 5, "output": 1}},
        row | {"id": "2", "type": "TOOL", "name": "lookup", "parent_observation_id": "1"},
        {"id": "3", "trace_id": "t", "data_type": "NUMERIC", "name": "helpful", "value": 0},
    )
    assert (tools_of(conversation), conversation["low_scores"]) == (["lookup"], ["helpful 0"])
    assert conversation["usage"]["input_tokens"] == 5


@pytest.mark.parametrize("form", ["lines", "one document"])
def test_memory_does_not_grow_with_the_file(project, monkeypatch, form):
    monkeypatch.setattr(json_stream, "_WINDOW", 20_000)

    def peak(count):
        padded = model_call([ANSWER * 600])
        spans = [span(1, 0, padded, trace=f"{number:032x}") for number in range(count)]
        path = write_traces(project, *(map(otlp, spans) if form == "lines" else [otlp(*spans)]))
        tracemalloc.start()
        try:
            result = import_traces(path, out=f"{count}.jsonl", keep_duplicates=True)
            assert result.drafts == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)
    assert peak(150) < peak(30) + 200_000  # The larger file has 1 MB more.


_KEYS = (
    "id messages role content type text parts tool_calls function name arguments input output "
    "trace observations traceId spanId parentSpanId parentObservationId attributes events key "
    "value metadata usage usageDetails steps source message metrics scores status startTime "
    "gen_ai.prompt.0.content gen_ai.output.messages gen_ai.tool.name llm.token_count.prompt"
)
_WORDS = ("user", "assistant", "tool", "TOOL", "GENERATION", "tool_use", "a", "", "[{", "{}")
ANY_JSON = st.recursive(
    st.sampled_from([*_WORDS, None, True, -1, 7, 1e308, 10**30]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(_KEYS.split()), inner, max_size=4)
    ),
    max_leaves=6,
)
WELL_FORMED = [
    *({"id": "a", "messages": messages} for messages in LOGS.values()),
    *(otlp(*(span(at, at - 1, each) for at, each in enumerate(c, 1))) for c in SPANS.values()),
    {"schema_version": "ATIF-v1.6", "steps": [{"source": "user", "message": "Hi"}] * 2},
    {"trace": {"id": "t", **OWN}, "observations": [{"id": "o", "type": "TOOL", "name": "x"}]},
]


@settings(max_examples=100, suppress_health_check=list(HealthCheck))
@given(st.sampled_from(WELL_FORMED), st.data())
def test_a_record_with_any_field_of_any_type_gives_valid_drafts_or_a_reason(project, record, data):
    from trialbook.suite.case_fields import read_case

    node = record = json.loads(json.dumps(record))
    for _ in range(data.draw(st.integers(0, 9))):
        inner = node.values() if isinstance(node, dict) else node
        if children := [each for each in inner if each and isinstance(each, dict | list)]:
            node = data.draw(st.sampled_from(children))
    places = [*node, *_KEYS.split()] if isinstance(node, dict) else range(len(node))
    node[data.draw(st.sampled_from(places))] = data.draw(ANY_JSON)
    (project.root / "evals" / "drafts.jsonl").unlink(missing_ok=True)
    try:
        result = import_traces(write_traces(project, record))
    except UsageError as error:
        assert "no trace" in str(error)
    else:
        assert result.drafts + sum(result.skipped.values()) == result.traces
        assert all(read_case(draft).states_a_check for draft in result.first_drafts)
