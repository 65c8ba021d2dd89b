"""CPU time and peak memory of each command, at a usual size and at ten times that.

Each figure is of one whole process with its children, against loopback mocks. Peak memory is that
of the largest process. A child's starts at its parent's, so this script imports nothing large.
"""

import argparse
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

import scale_projects as make
from jobs import HERE
from scale_projects import Project, Size

Steps = tuple[Callable[[Project], None], ...]

EMPTY: Steps = (make.empty,)
SUITE = (*EMPTY, make.suite)
RAN = (*SUITE, make.two_runs)
LOGGED = (*SUITE, make.failure_table, make.failure_log)
TRACES = (*EMPTY, make.trace_file)
RESULTS = (*EMPTY, make.results)
MINED = (*EMPTY, make.fixes, make.tasks)


class Row(NamedTuple):
    """`words` follow the name on the command line, unless there is a whole `line`."""

    name: str
    steps: Steps
    words: str = ""
    grows: str = "cases"
    code: int = 0
    line: str = ""


CODER = "--agent 'cmd:mkdir -p app; echo VALUE > app/part0.py'"
BISECTED = "HEAD~$COMMITS --agent agent:answer"
FIRST_FAILURE = "$(grep -oE '[0-9a-f]{8}' evals/failures.jsonl | head -n 1)"
ROWS = (
    Row("check", SUITE),
    Row("run", SUITE, code=1),
    Row("resume", (*SUITE, make.stopped_run), "--max-cost 1000000", code=1),
    Row("grade", (*SUITE, make.unjudged_run), code=1),
    Row("show", RAN),
    Row("show --json", RAN),
    Row("show --junit", RAN, "junit.xml"),
    Row("show --markdown", RAN, "comment.md"),
    Row("show CASE", RAN, line="trialbook show case-10"),
    Row("history", RAN),
    Row("history", SUITE, grows="runs"),
    Row("history CASE", SUITE, grows="runs", line="trialbook history case-10"),
    Row("sql", RAN, "\"SELECT * FROM trials WHERE agent = 'default'\""),
    Row("sql", SUITE, "'SELECT run_id, avg(passed) FROM results GROUP BY run_id'", "runs"),
    Row("compare", RAN),
    Row("plan", RAN),
    Row("baseline", SUITE, "--repeats $REPEATS"),
    Row("gate", (*RAN, make.baseline)),
    Row("bisect", (*EMPTY, make.regression), BISECTED),
    Row("bisect", (*EMPTY, make.regression), BISECTED, "commits"),
    Row("judge calibrate", (*EMPTY, make.labels), grows="labels"),
    Row("judge probe", RAN, code=1),
    Row("judge audit", RAN),
    Row("review", RAN, line="yes p | head -n 100000 | trialbook review"),
    Row("import results", RESULTS, "results.jsonl"),
    Row("import results DATABASE", RESULTS, line="trialbook import results old.db"),
    Row("import results RUN", (*RAN, make.exported_run), line="trialbook import results run.jsonl"),
    Row("import traces", TRACES, "traces.jsonl", "traces"),
    Row("import traces --as-run", (*TRACES, make.drafts, make.accepted), "traces.jsonl", "traces"),
    Row("import langfuse", EMPTY, grows="traces"),
    Row("import promptfoo", (*EMPTY, make.promptfoo), "promptfooconfig.yaml"),
    Row("import swebench", (*EMPTY, make.swebench), "instances.jsonl --repo . --check sh", "tasks"),
    Row("accept --all", (*TRACES, make.drafts), grows="traces"),
    Row("export --format runs", RAN),
    Row("export --format csv", RAN),
    Row("export --format run", RAN),
    Row("failures add", (*SUITE, make.failure_table), "failures.csv", "failures"),
    Row("failures list", LOGGED, grows="failures"),
    Row("failures promote", LOGGED, FIRST_FAILURE, "failures"),
    Row("health", RAN),
    Row("health", SUITE, grows="runs"),
    Row("report --html", RAN, "run.html"),
    Row("report A B --html", RAN, line="trialbook report latest~1 latest --html change.html"),
    Row("mine", (*EMPTY, make.fixes), "--limit $TASKS --check 'sh {tests}'", "tasks"),
    Row("check --tasks", MINED, grows="tasks"),
    Row("run TASKS", MINED, grows="tasks", code=1, line=f"trialbook run {CODER}"),
    Row(
        "trialbook.run()", SUITE, line="python -c 'import trialbook; assert trialbook.run().passed'"
    ),
    Row("pytest --trialbook", SUITE, code=1, line="pytest --trialbook"),
)


@contextmanager
def mocks() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as listening:
        command = [sys.executable, HERE / "scale_server.py", str(listening.fileno())]
        with subprocess.Popen(command, pass_fds=[listening.fileno()]) as process:
            try:
                yield f"http://127.0.0.1:{listening.getsockname()[1]}"
            finally:
                process.terminate()


def print_table(rows: Sequence[Row], times: int, scratch: str, url: str) -> None:
    def copy_of(steps: Steps, size: Size) -> Project:
        root = Path(tempfile.mkdtemp(dir=scratch), "project")
        shutil.copytree(made(steps, size), root) if steps else root.mkdir()
        return Project(root, size, url)

    @cache
    def made(steps: Steps, size: Size) -> Path:
        steps[-1](project := copy_of(steps[:-1], size))
        return project.root

    def cost(row: Row, count: int) -> tuple[float, float]:
        project = copy_of(row.steps, Size(**{row.grows: count}))
        before = sum(os.times()[2:4])
        measured = project.shell(row.line or f"trialbook {row.name} {row.words}", row.code)
        shutil.rmtree(project.root.parent)
        return sum(os.times()[2:4]) - before, measured.megabytes

    print("| command | size | CPU, s | ratio | peak MB | ratio |\n|---|---|---|---|---|---|")
    for row in rows:
        count = getattr(Size(), row.grows) * times
        (seconds, peak), (more_seconds, higher_peak) = cost(row, count), cost(row, 10 * count)
        print(
            f"| `{row.name}` | {count:,} to {10 * count:,} {row.grows} "
            f"| {seconds:.2f} to {more_seconds:.2f} | {more_seconds / seconds:.1f} "
            f"| {peak:.0f} to {higher_peak:.0f} | {higher_peak / peak:.1f} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="*", help="only the rows that start with one of these")
    parser.add_argument("--grow", choices=Size._fields, help="in place of what each row grows")
    parser.add_argument("--times", type=int, default=1, help="start at this many times the usual")
    asked = parser.parse_args()
    starts = tuple(asked.commands) or ""
    rows = [row._replace(grows=asked.grow or row.grows) for row in ROWS]
    if not (rows := [row for row in dict.fromkeys(rows) if row.name.startswith(starts)]):
        parser.error("no row starts so")
    with tempfile.TemporaryDirectory() as scratch, mocks() as url:
        print_table(rows, asked.times, scratch, url)


if __name__ == "__main__":
    main()
