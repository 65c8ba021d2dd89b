"""The loopback agent and judge of the speed benchmark. Usage: agent_server.py PORT

Every tenth case fails, and every reply differs, so that no verdict cache can help.
"""

import asyncio
import itertools
import json
import sys

from aiohttp import web

replies = itertools.count()


async def agent(request: web.Request) -> web.Response:
    order = int((await request.json())["input"].split()[-1])
    if delay := float(request.query.get("delay", 0)):
        await asyncio.sleep(delay)
    tools = ["lookup_order"] + ["create_refund"] * (order % 10 != 0)
    output = f"I have refunded $24.90 for order {order}. Your reference is {next(replies)}."
    return web.json_response({"output": output, "tool_calls": [{"name": tool} for tool in tools]})


def passing(body: dict) -> dict:
    """A pass, in the form that the asking tool reads."""
    reason, asked = "It states the amount.", json.dumps(body)
    if "GRADE:" in asked:  # Inspect
        return {"type": "text", "text": f"{reason}\nGRADE: C"}
    verdict: dict = {"reason": reason, "verdict": "pass", "confidence": "high"}
    if "Evaluation Steps" in asked:  # DeepEval
        verdict = {"reason": reason, "score": 10}
    elif "<Rubric>" in asked:  # pydantic-evals
        verdict = {"reason": reason, "pass": True, "score": 1}
    if tools := body.get("tools"):
        return {"type": "tool_use", "id": "toolu_1", "name": tools[0]["name"], "input": verdict}
    return {"type": "text", "text": json.dumps(verdict)}


async def judge(request: web.Request) -> web.Response:
    body = await request.json()
    return web.json_response(
        {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": [passing(body)],
            "stop_reason": "tool_use" if body.get("tools") else "end_turn",
            "usage": {"input_tokens": 1200, "output_tokens": 120},
        }
    )


if __name__ == "__main__":
    app = web.Application()
    app.add_routes([web.post("/", agent), web.post("/v1/messages", judge)])
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), backlog=1024, print=None)
