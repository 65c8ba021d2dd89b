"""Serves a function agent on loopback, so that each commit's code gets an interpreter of its own.

Usage: python -m trialbook.agents.hosted module:function, with TRIALBOOK_PORT set.
"""

import os
import sys
from pathlib import Path
from typing import Any

from aiohttp import web

from trialbook.agents.base import Request
from trialbook.agents.function import FunctionAgent
from trialbook.agents.reply import ReplyReader
from trialbook.records.errors import CallError, UsageError
from trialbook.records.limits import MAX_SUITE_BYTES
from trialbook.system.ports import PORT_VARIABLE
from trialbook.system.python import load_function


class _Unread(ReplyReader):
    """The reply is read by whoever asked for it."""

    def __init__(self) -> None:
        pass

    async def read(self, answer: Any) -> Any:
        return answer


def serve(reference: str) -> None:
    agent = FunctionAgent(load_function(reference, Path.cwd()), _Unread())

    async def answer(request: web.Request) -> web.Response:
        body, trial = await request.json(), request.headers["Trialbook-Trial"]
        given = body["input"] if isinstance(body["input"], str) else tuple(body["input"])
        messages = tuple(body["messages"]) if "messages" in body else None
        asked = Request(given, messages, body.get("session_id", trial), trial)
        try:
            return web.json_response(await agent.read(await agent.send(asked)))
        except CallError as error:
            return web.Response(status=500, text=str(error))

    app = web.Application(client_max_size=MAX_SUITE_BYTES)
    app.router.add_post("/", answer)
    port = int(os.environ[PORT_VARIABLE])
    web.run_app(app, host="127.0.0.1", port=port, print=None, shutdown_timeout=0.1)


if __name__ == "__main__":
    try:
        serve(sys.argv[1])
    except UsageError as error:
        sys.exit(str(error))
