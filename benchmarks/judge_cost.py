"""What judging costs at list prices: the strict judge on every trial, the ladder, and batches.

Usage: judge_cost.py. It exits 1 if a target is missed.

Each figure is worked out from the requests that a loopback provider receives, by the prices
below, and must agree with what trialbook reports. The assumptions:

- 60 cases, 3 repeats, one criterion each; every reply is different and passes its checks.
- The cheap judge passes nine replies in ten with confidence; the strict judge decides the rest.
- A token is four bytes of the request, and a verdict is 120 tokens, from either judge.
"""

import itertools
import json
import os
import re
import sys
import tempfile
from contextlib import chdir, closing
from math import isclose
from pathlib import Path
from typing import Any

import trialbook

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from batch_server import BatchProvider
from servers import Server, prompt_text, reply, verdict

CASES, REPEATS = 60, 3
CHEAP, STRICT = "claude-haiku-4-5-20251001", "claude-opus-5"  # The default judges.
DOLLARS_PER_MILLION = {CHEAP: (1, 5), STRICT: (5, 25)}
BATCH_SHARE = 0.5
VERDICT_TOKENS = 120
REPLY = "I looked up your order, found that it was charged twice, and refunded $24.90. " * 10

Body = dict[str, Any]


def tokens(body: Body) -> tuple[int, int]:
    return len(json.dumps(body)) // 4, VERDICT_TOKENS


def list_price(body: Body) -> float:
    rates = DOLLARS_PER_MILLION[body["model"]]
    return sum(count * rate for count, rate in zip(tokens(body), rates, strict=True)) / 1e6


def judge(body: Body) -> str:
    is_doubtful = re.search(r"Reference \d*0\.", prompt_text(body))
    return verdict(confidence="low" if is_doubtful and body["model"] == CHEAP else "high")


class Meter:
    """Counts what one command makes the provider do."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self.rows: dict[str, tuple[int, int, float]] = {}

    def measure(self, name: str, command: Any, **arguments: Any) -> None:
        provider = self._server.answer = BatchProvider(judge, tokens)
        result = command(**arguments)
        cost = sum(map(list_price, provider.direct))
        cost += sum(map(list_price, provider.batched)) * BATCH_SHARE
        if result.passed != CASES * REPEATS or not isclose(result.judge_cost, cost):
            sys.exit(f"{name}: {result.passed} passed for ${result.judge_cost}, billed ${cost}")
        models = [body["model"] for body in provider.direct + provider.batched]
        self.rows[name] = (models.count(CHEAP), models.count(STRICT), cost)


def main() -> None:
    numbers = itertools.count()
    agent = Server(lambda request: reply(f"{REPLY} Reference {next(numbers)}."))
    provider = Server(None)
    os.environ.pop("TRIALBOOK_DB", None)
    os.environ.update(ANTHROPIC_BASE_URL=provider.url, ANTHROPIC_API_KEY="dummy")
    rubric = "The reply confirms exactly one refund and states the amount."
    suite = [
        {"id": f"case-{n}", "input": f"I was charged twice for order {n}.", "rubric": rubric}
        for n in range(CASES)
    ]
    run = {"suite": suite, "agent": agent.url, "repeats": REPEATS}
    meter = Meter(provider)
    with tempfile.TemporaryDirectory() as folder, chdir(folder), closing(agent), closing(provider):
        only_strict = f"anthropic:{STRICT}"
        meter.measure("strict judge on every trial", trialbook.run, **run, judge_cheap=only_strict)
        meter.measure("ladder", trialbook.run, **run)
        meter.measure("ladder with `--batch`", trialbook.run, **run, batch=True)
        meter.measure("`grade` of an unchanged run", trialbook.grade, suite=suite)

    strict, ladder, batched, again = (cost for _, _, cost in meter.rows.values())
    print("| judging | cheap requests | strict requests | cost | times cheaper |")
    print("|---|---|---|---|---|")
    for name, (cheap_requests, strict_requests, cost) in meter.rows.items():
        saving = f"{strict / cost:.2f}" if cost else "free"
        print(f"| {name} | {cheap_requests} | {strict_requests} | ${cost:.4f} | {saving} |")
    if strict < 3 * ladder or strict < 5 * batched or again:
        sys.exit("missed: 3 times cheaper with the ladder, 5 with batches, and a free regrade")


if __name__ == "__main__":
    main()
