"""An MCP server's tools, as the agent's model would be told of them."""

import asyncio
import json
import logging
import shlex
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

lazy import httpx2
lazy import mcp
lazy from mcp.client.stdio import StdioServerParameters, stdio_client
lazy from mcp.client.streamable_http import streamable_http_client

from trialbook.records.errors import CallError, UsageError, describe
from trialbook.records.settings import Watch
from trialbook.system.python import require_extra
from trialbook.system.variables import Variables

_SHOWN_TO_THE_MODEL = ("title", "description", "inputSchema", "outputSchema")


async def list_tools(
    watch: Watch, root: Path, variables: Variables, seconds: float
) -> dict[str, str]:
    require_extra("mcp", "mcp", "watching an MCP server")
    # The SDK logs a traceback for each failure that it also raises.
    logging.getLogger("mcp").addHandler(logging.NullHandler())
    tools: dict[str, str] = {}
    try:
        async with asyncio.timeout(seconds), AsyncExitStack() as stack:
            transport = await _transport(watch, root, variables, stack)
            client = await stack.enter_async_context(mcp.Client(transport))
            cursor = None
            while True:
                page = await client.list_tools(cursor=cursor)
                tools |= {tool.name: _described(tool) for tool in page.tools}
                if (cursor := page.next_cursor) is None:
                    return dict(sorted(tools.items()))
    except UsageError:
        raise
    except Exception as error:
        raise CallError(f"cannot list the MCP server's tools: {describe(error)}") from None


async def _transport(watch: Watch, root: Path, variables: Variables, stack: AsyncExitStack) -> Any:
    written = shlex.split(watch.mcp) if isinstance(watch.mcp, str) else watch.mcp or ()
    program, *arguments = (variables.expand(word) for word in written)
    if program.startswith(("http://", "https://")):
        http = httpx2.AsyncClient(headers=variables.headers(watch.headers), timeout=None)
        url = variables.url(program)
        return streamable_http_client(url, http_client=await stack.enter_async_context(http))
    env = variables.expand_all(watch.env)
    server = StdioServerParameters(command=program, args=arguments, env=env, cwd=root)
    # Its log may hold its keys, and is of no use to a report.
    return stdio_client(server, errlog=stack.enter_context(tempfile.TemporaryFile("w")))


def _described(tool: Any) -> str:
    fields = tool.model_dump(by_alias=True, exclude_none=True, mode="json")
    shown = {name: fields[name] for name in _SHOWN_TO_THE_MODEL if name in fields}
    return json.dumps(shown, indent=1, sort_keys=True, ensure_ascii=False)
