"""Does a long history slow anything down? Each page, `history` and `show`, on two databases.

Both hold runs of the same size. Requests to the two take turns, so a busy machine slows both.
"""

import argparse
import json
import random
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from statistics import median
from urllib.request import ProxyHandler, build_opener

from measure import TRIALBOOK, measure
from trialbook.records.base import to_json
from trialbook.records.case import Case, plan_case
from trialbook.records.fold import outcome_of
from trialbook.records.run import (
    AgentIdentity,
    GitState,
    Grading,
    JudgeIdentity,
    Run,
    RunOptions,
    Slot,
)
from trialbook.records.trial import Reply, ToolCall, Trial, Usage
from trialbook.records.verdict import Verdict
from trialbook.store import runs
from trialbook.store.database import open_database, transaction
from trialbook.store.journal import Journal

REPEATS = 5
RUBRIC = "The reply states the amount."
PAGES = (
    "", "runs", "grid", "run", "run?search=refund", "trial?case=case-1", "compare",
    "side-by-side?case=case-1", "agents", "review", "judge", "health", "failures",
)  # fmt: skip
COMMANDS = ("history", "history case-1", "show", "show latest case-1")


def fill(folder: Path, trials: int, size: int) -> None:
    """Hourly runs of one agent. A fifth of the cases are flaky, and a third go to a judge."""
    cases = [case_numbered(number) for number in range(size)]
    planned = [plan_case(case, []) for case in cases]
    count = max(2, trials // (size * REPEATS))
    slots = [Slot(position, repeat, 1) for repeat in range(REPEATS) for position in range(size)]
    with open_database(folder / "evals/results.db", create=True) as db, transaction(db):
        for age in reversed(range(count)):
            chance = random.Random(age)  # The newest runs of both databases are the same.
            when = f"{datetime.now(UTC) - timedelta(hours=age):%Y-%m-%dT%H:%M:%S}.000Z"
            agent = AgentIdentity("support", "http", "agent", "model-1")
            run = Run(f"r{age:08}", when, agent, GitState(), RunOptions(REPEATS, 4, 120))
            grading = Grading(when, JudgeIdentity("cheap", "strict", "judge"))
            stored = runs.add_grading(db, runs.add_run(db, run, {}), grading, planned, slots)
            journal = Journal(db)
            for slot in slots:
                case = cases[slot.position]
                passed = chance.random() < (0.99 if slot.position % 5 else 0.7)
                trial, verdicts = attempt(f"t{chance.getrandbits(64):x}", when, case, passed)
                journal.add(stored, slot, outcome_of(case.rubric, trial, verdicts), trial, verdicts)
            journal.write()
    (folder / "evals/cases.jsonl").write_text("\n".join(map(to_json, cases)))


def case_numbered(number: int) -> Case:
    rubric = () if number % 3 else (RUBRIC,)
    question = f"Refund order {number}"
    return Case(f"case-{number}", input=question, must_include=("refund",), rubric=rubric)


def attempt(trial_id: str, when: str, case: Case, passed: bool) -> tuple[Trial, list[Verdict]]:
    calls = (ToolCall("lookup_order", {"order": case.id}, "two charges of $40"),)
    reply = Reply("I have sent your refund. " * 12, calls, usage=Usage(900, 90), cost=0.004)
    verdicts = [Verdict("pass", "all checks passed") if passed else Verdict("fail", "no refund")]
    if passed and case.rubric:
        verdicts.append(Verdict("pass", "it does", "cheap", None, "cheap", RUBRIC, "high"))
    return Trial(trial_id, when, 1.5, (reply,)), verdicts


@contextmanager
def served(folder: Path) -> Iterator[str]:
    command = [TRIALBOOK, "serve", "--port", "0", "--json", "--db", "evals/results.db"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=folder, **pipes) as process:
        try:
            yield json.loads(process.stdout.readline())["url"]
        finally:
            process.terminate()


def fetch(url: str) -> float:
    opener, start = build_opener(ProxyHandler({})), time.perf_counter()
    with opener.open(url) as response:
        response.read()
    return time.perf_counter() - start


def command(line: str, folder: Path) -> float:
    measured = measure([TRIALBOOK, *line.split()], folder)
    assert measured.printed, f"`trialbook {line}` failed"
    return measured.seconds


def compare(name: str, timers: list[Callable[[], float]], rounds: int) -> None:
    times = [[timer() for timer in timers] for _ in range(rounds + 1)][1:]
    small, large = map(median, zip(*times, strict=True))
    print(f"{name:28}{small * 1000:9.1f} ms{large * 1000:9.1f} ms{large / small:8.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1_000_000, help="in the larger database")
    parser.add_argument("--against", type=int, default=10_000, help="in the smaller one")
    parser.add_argument("--cases", type=int, default=60, help=f"in a run, each {REPEATS} times")
    parser.add_argument("--rounds", type=int, default=25)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as top, ExitStack() as stack:
        folders = [Path(top, "small"), Path(top, "large")]
        for folder, trials in zip(folders, (options.against, options.trials), strict=True):
            fill(folder, trials, options.cases)
        urls = [stack.enter_context(served(folder)) for folder in folders]
        print(f"{'stored trials':28}{options.against:12,}{options.trials:12,}{'ratio':>8}")
        for page in PAGES:
            compare(f"/{page}", [partial(fetch, url + page) for url in urls], options.rounds)
        for line in COMMANDS:
            compare(line, [partial(command, line, each) for each in folders], options.rounds)


if __name__ == "__main__":
    main()
