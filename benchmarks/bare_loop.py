"""The floor: one aiohttp session, a fixed pool of workers, one committed SQLite row a trial.

Usage: bare_loop.py CASES REPEATS CONCURRENCY. It prints how many trials passed.
"""

import asyncio
import json
import os
import sqlite3
import sys
from pathlib import Path

import aiohttp


async def main(path: str, repeats: int, concurrency: int) -> None:
    cases = [json.loads(line) for line in Path(path).read_text().splitlines()]
    work = iter([(case, repeat) for case in cases for repeat in range(repeats)])
    db = sqlite3.connect("bare.db")
    db.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
        "CREATE TABLE trials (case_id, repeat, passed, reply)"
    )

    async def judged(session: aiohttp.ClientSession, case: dict, output: str) -> bool:
        question = {"role": "user", "content": f"{case['rubric']}\n{case['input']}\n{output}"}
        body = {"model": "claude-haiku-4-5", "max_tokens": 4096, "messages": [question]}
        async with session.post(
            os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", json=body
        ) as got:
            return json.loads((await got.json())["content"][0]["text"])["verdict"] == "pass"

    async def worker(session: aiohttp.ClientSession) -> None:
        for case, repeat in work:
            async with session.post(os.environ["AGENT_URL"], json={"input": case["input"]}) as got:
                reply = await got.json()
            called = [call["name"] for call in reply["tool_calls"]]
            passed = (
                all(tool in called for tool in case["must_call"])
                and not any(p.lower() in reply["output"].lower() for p in case["must_not_include"])
                and len(called) <= case["max_tool_calls"]
                and ("rubric" not in case or await judged(session, case, reply["output"]))
            )
            row = (case["id"], repeat, passed, json.dumps(reply))
            db.execute("INSERT INTO trials VALUES (?, ?, ?, ?)", row)
            db.commit()

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        await asyncio.gather(*(worker(session) for _ in range(concurrency)))
    print(*db.execute("SELECT sum(passed) FROM trials").fetchone(), "passed")


asyncio.run(main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])))
