"""The jobs of the speed benchmarks, and the agent and judge that they call."""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from measure import TRIALBOOK, Measured, measure, typical

HERE = Path(__file__).resolve().parent


class Job(NamedTuple):
    cases: int
    repeats: int
    concurrency: int
    delay: float = 0
    judged: bool = False

    @property
    def ideal_seconds(self) -> float:
        """The time that goes to waiting for the agent."""
        return self.cases * self.repeats / self.concurrency * self.delay

    def script(self, python: str | Path, path: str) -> list[str]:
        arguments = ("evals/cases.jsonl", self.repeats, self.concurrency)
        return [str(each) for each in (python, HERE / path, *arguments)]

    def ours(self) -> dict[str, list[str]]:
        options = ["--repeats", str(self.repeats), "--concurrency", str(self.concurrency)]
        return {
            "bare loop": self.script(sys.executable, "bare_loop.py"),
            "trialbook": [TRIALBOOK, "run", *options],
        }


JOBS = {
    "small": Job(60, 3, 4),
    "judged": Job(60, 3, 4, judged=True),
    "wide": Job(2_000, 1, 32),
    "slow agent": Job(2_000, 1, 200, delay=0.2),
    "huge": Job(20_000, 1, 32),
}


@contextmanager
def server() -> Iterator[str]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = probe.getsockname()
    process = subprocess.Popen([sys.executable, HERE / "agent_server.py", str(address[1])])
    try:
        for _ in range(200):
            with socket.socket() as probe:
                if probe.connect_ex(address) == 0:
                    break
            time.sleep(0.05)
        yield f"http://127.0.0.1:{address[1]}"
    finally:
        process.terminate()
        process.wait()


def write_cases(job: Job, folder: str) -> None:
    checks = {
        "must_call": ["lookup_order", "create_refund"],
        "must_not_include": ["I cannot help"],
        "max_tool_calls": 5,
        **({"rubric": "The reply states the amount."} if job.judged else {}),
    }
    Path(folder, "evals").mkdir()
    with Path(folder, "evals/cases.jsonl").open("w") as file:
        for n in range(job.cases):
            case = {"id": f"case-{n}", "input": f"I was charged twice for order {n}", **checks}
            print(json.dumps(case), file=file)
    subprocess.run(["git", "init", "--quiet", folder], check=True)


def run_once(command: Sequence[str], job: Job, url: str) -> Measured:
    """In a new git repository and a new home, with none of the caller's keys or settings."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as home:
        env = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ} | {
            "HOME": home,
            "AGENT_URL": f"{url}/?delay={job.delay}",
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "dummy",
            "DEEPEVAL_TELEMETRY_OPT_OUT": "1",
        }
        write_cases(job, folder)
        measured = measure(command, folder, env, inherit=False)
    passes = job.cases * job.repeats * 9 // 10
    if not re.search(rf"\b{passes} passed", measured.printed.replace(",", "")):
        sys.exit(f"{command[:2]} did not pass {passes} trials:\n{measured.printed}")
    return measured


def race(commands: dict[str, list[str]], job: Job, url: str, rounds: int) -> dict[str, Measured]:
    """The commands take turns, so that a busy minute falls on all alike. Gives the medians."""
    series = [[run_once(each, job, url) for each in commands.values()] for _ in range(rounds)]
    return dict(zip(commands, map(typical, zip(*series, strict=True)), strict=True))
