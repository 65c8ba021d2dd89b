"""The Pydantic AI example, with the real library and a scripted model on loopback."""

import json
import os
import shutil
from pathlib import Path

import pytest

pytest.importorskip("pydantic_ai", reason="needs pydantic-ai-slim[openai]")

EXAMPLE = Path(__file__).parents[2] / "examples" / "pydantic_ai"


def support_model(request):
    messages = request.json["messages"]
    instructions, question, last = (messages[n]["content"] for n in (0, 1, -1))

    def call(name, **arguments):
        function = {"name": name, "arguments": json.dumps({"order_id": "41822", **arguments})}
        return {"tool_calls": [{"id": name, "type": "function", "function": function}]}

    if messages[-1]["role"] == "user":
        message = call("lookup_order") if "41822" in last else {"content": "Which order?"}
    elif "charges" in last and "twice" in question and "Refund" in instructions:
        message = call("create_refund", amount=24.9)
    else:
        message = {"content": last}
    finish = "tool_calls" if "tool_calls" in message else "stop"
    return {
        "id": "1",
        "object": "chat.completion",
        "created": 1,
        "model": "gpt-4o-mini-2024-07-18",
        "choices": [
            {"index": 0, "finish_reason": finish, "message": {"role": "assistant", **message}}
        ],
        "usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110},
    }


def test_the_example_passes_until_its_prompt_loses_a_rule(project, serve, tmp_path):
    shutil.copytree(EXAMPLE, project.root, dirs_exist_ok=True)
    env = {
        "HOME": str(tmp_path),
        "PYTHONPATH": os.environ.get("PYTHONPATH", ""),
        "OPENAI_BASE_URL": serve(support_model).url,
        "OPENAI_API_KEY": "dummy-openai-key",
    }

    def run():
        out, err = project.spawn("run", "--json", env=env).communicate(timeout=120)
        assert out, err
        return json.loads(out)

    before = run()
    project.write("prompt.md", "You are the support agent of a web shop.")
    after = run()

    assert (before["passed"], before["input_tokens"]) == (6, 1800), before["results"]
    assert before["agent_model"] == "gpt-4o-mini-2024-07-18"
    assert before["agent_cost"] == pytest.approx((1800 * 0.15 + 180 * 0.6) / 1e6)
    assert "tool not called: create_refund" in after["results"][0]["trials"][0]["reason"]
    assert after["watched"] != before["watched"]
