"""What every peer's script shares: its arguments, the call to the agent, and the three checks.

Usage: SCRIPT CASES REPEATS CONCURRENCY. Each prints how many trials passed. Where cases have a
rubric, the peer's own model grader gets the replies that pass the checks, through one client.
"""

import json
import os
import sys
from pathlib import Path

import aiohttp

CASES = [json.loads(line) for line in Path(sys.argv[1]).read_text().splitlines()]
REPEATS, CONCURRENCY = int(sys.argv[2]), int(sys.argv[3])
RUBRIC = CASES[0].get("rubric")
JUDGE = "claude-haiku-4-5"
MAX_TOKENS = 4096  # As in trialbook. With more, the peers stream the verdict, which is slower.


def agent_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))


async def call_agent(session: aiohttp.ClientSession, text: str) -> dict:
    async with session.post(os.environ["AGENT_URL"], json={"input": text}) as response:
        return await response.json()


def passes_checks(case: dict, reply: dict) -> bool:
    called = [call["name"] for call in reply["tool_calls"]]
    return (
        all(tool in called for tool in case["must_call"])
        and not any(each.lower() in reply["output"].lower() for each in case["must_not_include"])
        and len(called) <= case["max_tool_calls"]
    )
