"""The loopback agent, judge and Langfuse of scale.py. Usage: scale_server.py LISTENING_SOCKET

Every tenth case fails its checks, and the judge fails every fiftieth. No two replies are equal.
"""

import json
import re
import socket
import sys
from functools import cache

from aiohttp import web

from agent_server import judge as passing_judge
from agent_server import replies
from traces import exchanges

SENTENCE = " It should reach your card within five working days."


async def agent(request: web.Request) -> web.Response:
    order = int((await request.json())["input"].split()[-1])
    output = f"I have refunded $24.90 for order {order}. Your reference is {next(replies)}."
    output += SENTENCE * (int(request.query["characters"]) // len(SENTENCE))
    tools = ["lookup_order"] * int(request.query["calls"]) + ["create_refund"] * (order % 10 != 0)
    calls = [{"name": tool, "arguments": {"order": order}, "result": "done"} for tool in tools]
    return web.json_response({"output": output, "tool_calls": calls, "cost": 0.01})


async def judge(request: web.Request) -> web.Response:
    asked, answer = await request.text(), (await passing_judge(request)).text
    if "winner" in asked:
        answer = answer.replace(r"\"verdict\": \"pass\"", r"\"winner\": \"first\"")
    elif re.search(r"order \d*[05]1\.", asked):
        answer = answer.replace(r"\"pass\"", r"\"fail\"")
    return web.json_response(text=answer)


@cache
def traces(count: int) -> list[tuple[int, str, str]]:
    return list(exchanges(count))


async def langfuse(request: web.Request) -> web.Response:
    """The address says how many traces there are. Each is one observation, with no scores."""
    query, held = request.query, traces(int(request.match_info["count"]))
    start = int(query.get("traceId") or query.get("cursor") or 0)
    end = start + (1 if "traceId" in query else int(query["limit"]))
    rows = [
        {"id": "root", "traceId": str(number), "type": "AGENT", "startTime": "2026-08-01T10:00:00Z"}
        | {"input": json.dumps(question), "output": json.dumps(answer)}
        for number, question, answer in held[start:end]
        if request.match_info["kind"] == "observations"
    ]
    has_more = rows and "traceId" not in query and end < len(held)
    return web.json_response({"data": rows, "meta": {"cursor": str(end)} if has_more else {}})


if __name__ == "__main__":
    app = web.Application(client_max_size=100_000_000)
    app.add_routes([web.post("/", agent), web.post("/v1/messages", judge)])
    app.add_routes([web.get("/{count}/api/public/{version}/{kind}", langfuse)])
    web.run_app(app, sock=socket.socket(fileno=int(sys.argv[1])), print=None)
