"""`compare` and a step of the gate on large runs. pages.py measures a long history.

Usage: python benchmarks/large_store.py. Times are CPU seconds, the least of three.
"""

import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from random import Random
from sqlite3 import Connection

from msgspec.structs import replace

from gate import lowered, the_mix
from trialbook.analysis.baseline import updated
from trialbook.analysis.standing import Standing
from trialbook.engine.importing import Imported, add_imported_run
from trialbook.importers.results.bare import bare_run
from trialbook.records.base import now
from trialbook.records.baseline import GatePolicy
from trialbook.records.case import Case, plan_case
from trialbook.records.gate import GateSettings
from trialbook.records.run import new_run_id
from trialbook.records.trial import Reply, ToolCall, Trial
from trialbook.records.verdict import Verdict
from trialbook.store.counts import case_counts
from trialbook.store.database import open_database, transaction
from trialbook.store.runs import StoredRun

RANDOM = Random(1)
REPLY = Reply("A reply of a usual length. " * 10, (ToolCall("look", {"order": 1}),) * 3, cost=0.01)


def add_run(db: Connection, rates: list[float], repeats: int) -> StoredRun:
    cases = [plan_case(Case(f"c{n}", input=f"q{n}"), []) for n in range(len(rates))]
    trials = (
        Imported(
            position,
            Trial(os.urandom(8).hex(), now(), RANDOM.uniform(1, 2), (REPLY,)),
            [Verdict("pass" if RANDOM.random() < rate else "fail", "as it was drawn")],
        )
        for position, rate in enumerate(rates)
        for _ in range(repeats)
    )
    run = replace(bare_run(new_run_id(), now(), "agent", "model", None, repeats), kind="run")
    with transaction(db):
        return add_imported_run(db, run, cases, trials)


def cpu(work: Callable[[], object]) -> float:
    def so_far() -> float:
        both = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(usage.ru_utime + usage.ru_stime for usage in both)

    def once() -> float:
        start = so_far()
        work()
        return so_far() - start

    return min(once() for _ in range(3))


def command(database: Path, *words: str) -> float:
    def call() -> None:
        line = [sys.executable, "-m", "trialbook", *words, "--db", str(database)]
        assert subprocess.run(line, capture_output=True, cwd=database.parent).stdout

    return cpu(call)


def gate_step(db: Connection, policy: GatePolicy, run: StoredRun) -> None:
    Standing(db, policy, run).wanted()


def large_runs(path: Path) -> None:
    for name, rates in {"the mix": the_mix(RANDOM, 10_000), "coin flips": [0.5] * 10_000}.items():
        with open_database(path, create=True) as db:
            before, after = add_run(db, rates, 5), add_run(db, lowered(0.01, rates), 5)
            policy = GatePolicy(updated(db, None, before, case_counts(db, before)), GateSettings())
            step = cpu(partial(gate_step, db, policy, after))
        print(f"10,000 cases x 5, {name}: compare {command(path, 'compare'):.2f}, step {step:.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        large_runs(Path(folder, "runs.db"))
