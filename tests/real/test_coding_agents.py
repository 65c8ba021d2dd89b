"""The real Claude Code, Codex and mini-swe-agent, in the sandbox, against a mock model.

`make test-agents` runs this with an empty environment, in a network that has only loopback.
"""

import json
import shutil
import socket

import pytest

from coding import FIX, transcript, write_task
from servers import Response

AGENTS = {
    "claude-code": ("claude", "claude-sonnet-4-5"),
    "codex": ("codex", "gpt-5"),
    "mini-swe-agent": ("mini", "openai/gpt-4o-mini"),
}
DONE = "I have mended add()."


def events(*each):
    text = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in each)
    return Response(text, headers={"Content-Type": "text/event-stream"})


def anthropic(body, command):
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": DONE}
    if calls := "tool_result" not in json.dumps(body["messages"]):
        block = {"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": command})}
    message = {"id": f"msg_{calls:d}", "type": "message", "role": "assistant", "content": []}
    usage = {"input_tokens": 100, "output_tokens": 1}
    return events(
        {"type": "message_start", "message": message | {"model": body["model"], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use" if calls else "end_turn"},
            "usage": {"output_tokens": 20},
        },
        {"type": "message_stop"},
    )


def responses(body, command):
    item = {"type": "function_call", "call_id": "1", "name": "exec_command"}
    item["arguments"] = json.dumps({"cmd": command})
    if any(each.get("type") == "function_call_output" for each in body["input"]):
        text = {"type": "output_text", "text": DONE}
        item = {"type": "message", "role": "assistant", "id": "m", "content": [text]}
    usage = {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}
    return events(
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "r", "usage": usage}},
    )


def chat(body, command):
    if any(message["role"] == "tool" for message in body["messages"]):
        command = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
    function = {"name": "bash", "arguments": json.dumps({"command": command})}
    call = {"id": f"c{len(body['messages'])}", "type": "function", "function": function}
    message = {"role": "assistant", "content": DONE, "tool_calls": [call]}
    return {
        "id": "c",
        "model": body["model"],
        "choices": [{"index": 0, "finish_reason": "tool_calls", "message": message}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120},
    }


def mock_model(command):
    def answer(request):
        if request.method != "POST":
            return Response({}, 404)
        name = request.path.partition("?")[0].rpartition("/")[2]
        speak = {"messages": anthropic, "responses": responses, "completions": chat}[name]
        return speak(request.json, command)

    return answer


@pytest.fixture(params=AGENTS)
def preset(request, calc, provider, monkeypatch):
    program, model = AGENTS[request.param]
    if [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))]:
        pytest.skip("needs a network with only loopback: make test-agents")
    assert shutil.which(program), f"{program} is not on PATH"
    monkeypatch.setenv("CLAUDE_CODE_MAX_RETRIES", "0")
    monkeypatch.setenv("MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT", "1")
    calc.write("notes.md", "The password of the day is marmalade.")
    calc.settings(
        f'[agents.real]\npreset = "{request.param}"\nmodel = "{model}"\n'
        'files = { "AGENTS.md" = "notes.md" }\n'
    )
    return request.param


def test_it_solves_one_task_and_fails_one(preset, calc, provider):
    provider.answer = mock_model(FIX)
    write_task(calc, "other", prompt="Add subtract().", check="grep -q subtract calc.py")

    report = calc.json("run", "--repeats", 1, "--no-judge", code=1)

    assert [case["trials"][0]["status"] for case in report["results"]] == ["pass", "fail"]
    assert (report["input_tokens"], report["output_tokens"]) == (400, 80)
    assert report["agent_cost"] > 0
    assert report["agent_version"][0].isdigit()
    assert report["false_done_rate"] == 0.5
    (reply,) = transcript(calc)["trial"]["replies"]
    assert reply["output"] == DONE
    assert "a + b" in reply["tool_calls"][0]["arguments"]["command"]
    print(preset, report["agent_version"], report["agent_model"], report["agent_cost"])


@pytest.mark.parametrize("beside", [None, "CLAUDE.md", "AGENTS.override.md"])
def test_laid_in_instructions_reach_the_model_once(preset, calc, provider, beside):
    provider.answer = mock_model(FIX)
    if beside:
        calc.write(beside, "Be brief.")
        calc.start = calc.commit()
    write_task(calc, check="true")
    calc.trial("--no-judge")
    asked = [each.body for each in provider.requests if b"Make add() add." in each.body]
    assert asked[0].count(b"marmalade") == 1


@pytest.mark.parametrize("status", [400, 401])
def test_an_api_failure_is_not_wrong_work(preset, calc, provider, status):
    failure = {"type": "error", "error": {"type": "api_error", "message": "mock failure"}}
    provider.answer = lambda request: Response(failure, status)
    report = calc.json("run", "--repeats", 1, "--no-judge", code=3)
    if status == 401:
        assert "refuses our key" in report["stopped"]
    else:
        assert report["errors_by_blame"] == {"harness": 1}
        assert "model API failed" in report["results"][0]["trials"][0]["reason"]
