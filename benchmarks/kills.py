"""Kills trialbook at random moments, and checks that nothing is lost. Usage: kills.py [KILLS]

The agent and the judge are served here, so what they answered is known without asking trialbook.
Each check reads a copy of the files, so that the next command meets them as the kill left them.
"""

import json
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle
from pathlib import Path

from measure import TRIALBOOK

CASES, REPEATS, CONCURRENCY, IMPORTED_TASKS = 40, 3, 4, 3000

Rows = set[tuple[object, ...]]

dice = random.Random(0)
answered: list[str] = []
judged: list[bytes] = []


class AgentAndJudge(BaseHTTPRequestHandler):
    """Every tenth case fails its check. No two replies are alike, so each needs its own verdict."""

    def do_POST(self) -> None:
        with suppress(ConnectionError, ValueError):  # The caller may die at any byte.
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            question = json.loads(body).get("input")
            if question is None:
                judged.append(body)
                text = '{"reason": "fine", "verdict": "pass", "confidence": "high"}'
                answer = {"choices": [{"message": {"content": text}, "finish_reason": "stop"}]}
            else:
                answered.append(trial := self.headers["Trialbook-Trial"])
                answer = {"output": f"{'no' if question.endswith('0') else 'yes'} {trial * 500}"}
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + json.dumps(answer).encode())


class Bench:
    def __init__(self, folder: Path, url: str) -> None:
        self.folder = folder
        self.database = folder / "evals" / "results.db"
        self.database.parent.mkdir()
        judge = f'{{ model = "openai:judge", base_url = "{url}" }}'
        (folder / "trialbook.toml").write_text(
            f'[agents.a]\nurl = "{url}"\n[judge]\ncheap = {judge}\nstrict = {judge}\n'
            f"[run]\nrepeats = {REPEATS}\nconcurrency = {CONCURRENCY}\n"
        )

    def write_lines(self, name: str, lines: Iterator[dict[str, object]]) -> None:
        (self.folder / name).write_text("".join(json.dumps(line) + "\n" for line in lines))

    def write_cases(self, **more: str) -> None:
        cases = ({"id": n, "input": f"q{n}", "must_include": "yes", **more} for n in range(CASES))
        self.write_lines("evals/cases.jsonl", cases)

    def start(self, *command: str) -> subprocess.Popen[bytes]:
        env = {"PATH": os.environ["PATH"], "PYTHONPATH": os.environ.get("PYTHONPATH", "")}
        return subprocess.Popen(
            [TRIALBOOK, *command], cwd=self.folder, env=env, stdout=subprocess.DEVNULL
        )

    def kill(self, command: list[str], begun: Callable[[], bool], within: float) -> bool:
        """Kills it at a random time after it has begun. False if it ended first."""
        process = self.start(*command)
        while not begun() and process.poll() is None:
            time.sleep(0.0005)
        time.sleep(dice.uniform(0, within))
        process.kill()
        assert process.wait() in (-signal.SIGKILL, 0, 1), f"{command}: exit {process.returncode}"
        return process.returncode == -signal.SIGKILL

    @contextmanager
    def copied(self) -> Iterator[sqlite3.Connection]:
        """A copy of the database, which SQLite must find sound."""
        with tempfile.TemporaryDirectory() as copy:
            for file in self.database.parent.glob("results.db*"):
                shutil.copy(file, copy)
            with closing(sqlite3.connect(Path(copy, "results.db"))) as db:
                assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
                assert not db.execute("PRAGMA foreign_key_check").fetchall()
                yield db

    def stored(self) -> tuple[Rows, Rows]:
        with self.copied() as db:
            if not db.execute("SELECT 1 FROM sqlite_master").fetchall():
                return set(), set()
            trials = "SELECT trial_id, run_id, case_id, repeat, output FROM trials"
            verdicts = "SELECT trial_id, rung, verdict FROM verdicts"
            return set(db.execute(trials)), set(db.execute(verdicts))

    def finish(self, *command: str) -> None:
        process = self.start(*command)
        assert process.wait() == 1, f"{command}: exit {process.returncode}"
        shown = subprocess.check_output([TRIALBOOK, "show", "--json", "--db", self.database])
        for case in json.loads(shown)["results"]:
            expected = "fail" if case["case_id"].endswith("0") else "pass"
            assert [trial["status"] for trial in case["trials"]] == [expected] * REPEATS, case


def kill_while_running(bench: Bench, **checks: str) -> Iterator[str]:
    bench.write_cases(**checks)
    for command in ("run", "resume", "resume", "resume"):
        trials, verdicts = bench.stored()
        calls, questions = len(answered), len(judged)
        # Every run is killed after its first call at the earliest, so there is one to resume.
        goal = calls + questions + dice.randint(command == "run", 80 if checks else 40)
        if bench.kill([command], lambda goal=goal: len(answered) + len(judged) >= goal, 0.005):
            yield command
        trials_now, verdicts_now = bench.stored()
        assert {row for row in trials if row[0]} <= trials_now, "a stored trial was lost"
        assert verdicts <= verdicts_now, "a stored verdict was lost"
        in_flight = set(answered[calls:]) - {row[0] for row in trials_now}
        assert len(in_flight) <= CONCURRENCY, f"{len(in_flight)} answers were lost"
        new_verdicts = sum(row[1] is not None for row in verdicts_now - verdicts)
        assert len(judged) - questions - new_verdicts <= CONCURRENCY, "verdicts were lost"
    calls = len(answered)
    bench.finish("resume")
    assert len(answered) - calls == sum(not row[0] for row in trials_now), "a call was repeated"


def kill_while_judging(bench: Bench) -> Iterator[str]:
    return kill_while_running(bench, rubric="It says yes.")


def kill_while_creating(bench: Bench) -> Iterator[str]:
    bench.write_cases()
    for _ in range(4):
        for file in bench.database.parent.glob("results.db*"):
            file.unlink()
        if bench.kill(["run"], bench.database.exists, 0.03):
            yield "making the database"
        assert len(bench.stored()[0]) in (0, CASES * REPEATS), "half a plan was stored"
        bench.finish("run")


def kill_while_importing(bench: Bench) -> Iterator[str]:
    bench.write_cases()
    bench.finish("run")
    lines = ({"task": f"t{n}", "runs": [True, False, True]} for n in range(IMPORTED_TASKS))
    bench.write_lines("runs.jsonl", lines)
    for _ in range(4):
        before, _ = bench.stored()
        is_open = bench.database.with_name("results.db-wal").exists
        if bench.kill(["import", "results", "runs.jsonl"], is_open, 0.2):
            yield "import results"
        after, _ = bench.stored()
        assert before <= after, "a stored trial was lost"
        assert len(after - before) in (0, 3 * IMPORTED_TASKS), "half an import was stored"
        bench.finish("run")


def kill_while_converting(bench: Bench) -> Iterator[str]:
    """A home-made results.db is converted in place, and must be either as it was or converted."""
    columns = "run_id, ran_at, git_sha, agent_model, case_id, passed, graded_by, reason"
    rows = [
        (
            f"run{n % 10}",
            f"2026-08-05T09:0{n % 10}:00Z",
            "abc",
            "m",
            f"t{n}",
            1,
            "deterministic",
            "",
        )
        for n in range(IMPORTED_TASKS)
    ]

    def files() -> list[Path]:
        return list(bench.database.parent.iterdir())

    for _ in range(4):
        for file in files():
            file.unlink()
        with closing(sqlite3.connect(bench.database)) as db, db:
            db.execute(f"CREATE TABLE results ({columns})")
            db.executemany("INSERT INTO results VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
        if bench.kill(["import", "results"], lambda: len(files()) > 1, 0.04):
            yield "converting a home-made database"
        with bench.copied() as db:
            assert db.execute("SELECT count(*) FROM results").fetchone() == (len(rows),)
            converted = db.execute("SELECT 1 FROM sqlite_master WHERE name = 'trials'").fetchone()
        assert converted or bench.start("import", "results").wait() == 0
        assert len(bench.stored()[0]) == len(rows), "a result was lost"


def main(wanted: int) -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), AgentAndJudge)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    kills: Counter[str] = Counter()
    rounds = cycle(
        [
            kill_while_running,
            kill_while_judging,
            kill_while_creating,
            kill_while_importing,
            kill_while_converting,
        ]
    )
    while kills.total() < wanted:
        with tempfile.TemporaryDirectory() as folder:
            kills.update(
                next(rounds)(Bench(Path(folder), f"http://127.0.0.1:{server.server_port}"))
            )
    print(f"{kills.total()} kills: no finished trial lost, no file corrupt")
    for what, count in kills.items():
        print(f"{count:5}  {what}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
