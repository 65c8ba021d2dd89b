"""Times `trialbook run` beside a bare loop on the same jobs. Usage: speed.py [JOB…]

The two take turns, each in a new git repository with a new database. Only ratios within one
run of this script mean anything.
"""

import json
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from measure import TRIALBOOK, Measured, measure, typical

HERE = Path(__file__).parent
ROUNDS = 7


class Job(NamedTuple):
    cases: int
    repeats: int
    concurrency: int
    target: float | None
    delay: float = 0
    judged: bool = False


JOBS = {
    "small": Job(60, 3, 4, target=2.2),
    "judged": Job(60, 3, 4, target=None, judged=True),
    "wide": Job(2_000, 1, 32, target=1.7),
    "slow agent": Job(2_000, 1, 200, target=1.12, delay=0.2),
    "huge": Job(20_000, 1, 32, target=1.6),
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


def run_once(command: list[str], job: Job, url: str) -> Measured:
    env = {
        "AGENT_URL": f"{url}/?delay={job.delay}",
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "dummy",
    }
    with tempfile.TemporaryDirectory() as folder:
        write_cases(job, folder)
        measured = measure(command, folder, env)
    passes = job.cases * job.repeats * 9 // 10
    if f"{passes} passed" not in measured.printed.replace(",", ""):
        sys.exit(f"{command[:2]} did not pass {passes} trials:\n{measured.printed}")
    return measured


def main() -> None:
    print("| job | bare loop, s / MB | trialbook, s / MB | ratio | target |\n|---|---|---|---|---|")
    with server() as url:
        for name in sys.argv[1:] or JOBS:
            job = JOBS[name]
            repeats, concurrency = str(job.repeats), str(job.concurrency)
            commands = (
                [
                    sys.executable,
                    str(HERE / "bare_loop.py"),
                    "evals/cases.jsonl",
                    repeats,
                    concurrency,
                ],
                [TRIALBOOK, "run", "--repeats", repeats, "--concurrency", concurrency],
            )
            rounds = [[run_once(each, job, url) for each in commands] for _ in range(ROUNDS)]
            report(name, rounds, job.target)
    commands = ([sys.executable, "-c", "import aiohttp"], [TRIALBOOK, "--help"])
    rounds = [[measure(each, ".") for each in commands] for _ in range(ROUNDS)]
    report("`--help`, against `import aiohttp`", rounds, 1)


def report(name: str, rounds: list[list[Measured]], target: float | None) -> None:
    bare, ours = (typical(series) for series in zip(*rounds, strict=True))
    cells = " | ".join(f"{each.seconds:.2f} / {each.megabytes:.0f}" for each in (bare, ours))
    print(f"| {name} | {cells} | {ours.seconds / bare.seconds:.2f} | {target or ''} |", flush=True)


if __name__ == "__main__":
    main()
