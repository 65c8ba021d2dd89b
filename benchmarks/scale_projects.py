"""The projects that scale.py runs its commands in, each made at a given size."""

import json
import os
import sqlite3
import sys
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import traces
from jobs import HERE
from measure import Measured, measure


class Size(NamedTuple):
    """The defaults are the usual size. `runs` are older ones in the database, of 100 cases x 5."""

    cases: int = 100
    repeats: int = 3
    criteria: int = 1
    characters: int = 300
    calls: int = 2
    runs: int = 20
    labels: int = 100
    traces: int = 1_000
    failures: int = 50
    commits: int = 16
    tasks: int = 2


class Project(NamedTuple):
    root: Path
    size: Size
    url: str

    def shell(self, line: str, code: int = 0) -> Measured:
        """The line sees the sizes as variables, and none of the caller's keys or settings."""
        paths = [str(HERE), *filter(None, [os.environ.get("PYTHONPATH")])]
        env = {name.upper(): str(count) for name, count in self.size._asdict().items()} | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": os.pathsep.join(paths),
            "HOME": str(self.root.parent),
            "AGENT_URL": f"{self.url}/?characters={self.size.characters}&calls={self.size.calls}",
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "dummy",
            "LANGFUSE_BASE_URL": f"{self.url}/{self.size.traces}",
            "LANGFUSE_PUBLIC_KEY": "pk-dummy",
            "LANGFUSE_SECRET_KEY": "sk-dummy",
        }
        script = f"({line}) > ../printed 2>&1; code=$?; tail -n 20 ../printed; echo exit $code"
        measured = measure(["sh", "-c", script], self.root, env, inherit=False)
        if not measured.printed.endswith(f"exit {code}\n"):
            sys.exit(f"`{line}` did not exit with {code}:\n{measured.printed}")
        return measured

    def write(self, name: str, lines: Iterable[object]) -> None:
        """What is not text is written as JSON."""
        (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
        with path.open("w") as file:
            for line in lines:
                print(line if isinstance(line, str) else json.dumps(line), file=file)

    def commit(self, message: str) -> None:
        author = "-c user.name=benchmark -c user.email=benchmark@example.com"
        self.shell(f"git add -A && git {author} commit -qm '{message}' --allow-empty")


def empty(project: Project) -> None:
    project.write(".gitignore", ["results.db*", "__pycache__"])
    project.shell("git init -q")
    project.commit("Start")


def cases(project: Project) -> Iterable[dict[str, object]]:
    """Every fifth goes to the judge."""
    rubric = [f"The reply meets rule {rule}." for rule in range(project.size.criteria)]
    for number in range(project.size.cases):
        yield {
            **({"rubric": rubric} if number % 5 == 1 else {}),
            "id": f"case-{number}",
            "input": f"I was charged twice for order {number}",
            "must_call": ["lookup_order", "create_refund"],
            "must_not_include": ["I cannot help"],
            "max_tool_calls": project.size.calls + 3,
        }


def suite(project: Project) -> None:
    fill = "import pages, pathlib; pages.fill(pathlib.Path(), $RUNS * 100 * pages.REPEATS, 100)"
    project.shell(f'python -c "{fill}"')
    project.write("evals/cases.jsonl", cases(project))
    project.write("trialbook.toml", ["[run]", f"repeats = {project.size.repeats}"])
    project.commit("Add the cases")


def stopped_run(project: Project) -> None:
    project.shell("trialbook run --max-cost 0.05", 1)


def unjudged_run(project: Project) -> None:
    project.shell("trialbook run --no-judge", 1)


def two_runs(project: Project) -> None:
    project.shell("trialbook run; trialbook run", 1)


def baseline(project: Project) -> None:
    project.shell("trialbook baseline --from latest")


def exported_run(project: Project) -> None:
    project.shell("trialbook export --format run --out run.jsonl && rm evals/results.db*")


def regression(project: Project) -> None:
    """The commit in the middle breaks one case."""
    project.write(
        "evals/cases.jsonl",
        ({"id": f"c{n}", "input": f"q{n}", "must_equal": "yes"} for n in range(project.size.cases)),
    )
    for number in range(project.size.commits + 1):
        broken = "q1" if number > project.size.commits // 2 else ""
        project.write("agent.py", [f"def answer(text): return 'yes' * (text != {broken!r})"])
        project.commit(f"Change {number}")


def labels(project: Project) -> None:
    def label(number: int) -> dict[str, object]:
        return {
            "id": f"label-{number}",
            "input": f"I was charged twice for order {number}",
            "output": f"I have refunded order {number:02}.".ljust(project.size.characters, "."),
            "criterion": "The reply confirms the refund.",
            "human": "fail" if number % 50 == 1 else "pass",
        }

    project.write("evals/labels.jsonl", map(label, range(project.size.labels)))


def results(project: Project) -> None:
    """As lines, and as a home-made database of 20 runs."""
    passes = {case["id"]: not case["id"].endswith("0") for case in cases(project)}
    lines = ({"task": name, "runs": [ok] * project.size.repeats} for name, ok in passes.items())
    project.write("results.jsonl", lines)
    rows = (
        (f"run{run}", 1_780_000_000 + run * 3600, name, ok)
        for run in range(project.size.runs)
        for name, ok in passes.items()
    )
    with closing(sqlite3.connect(project.root / "old.db")) as db, db:
        columns = "run_id, ran_at, git_sha, agent_model, case_id, passed, graded_by, reason"
        db.execute(f"CREATE TABLE results ({columns})")
        db.executemany("INSERT INTO results VALUES (?, ?, '', 'm', ?, ?, 'checks', '')", rows)


def trace_file(project: Project) -> None:
    traces.write("OTLP, lines", project.size.traces, project.root / "traces.jsonl")


def drafts(project: Project) -> None:
    project.shell("trialbook import traces traces.jsonl")


def accepted(project: Project) -> None:
    project.shell("trialbook accept --all")


def promptfoo(project: Project) -> None:
    head = ["prompts: ['I was charged twice for order {{order}}']", "providers: [openai:gpt-5]"]
    test = (
        "- vars: {{order: {0}}}\n  assert:\n  - {{type: icontains, value: order {0}}}\n"
        "  - {{type: llm-rubric, value: The reply states the amount.}}"
    )
    tests = map(test.format, range(project.size.cases))
    project.write("promptfooconfig.yaml", [*head, "tests:", *tests])


def failure_table(project: Project) -> None:
    rows = (f"{ask},{answer},context" for _, ask, answer in traces.exchanges(project.size.failures))
    project.write("failures.csv", ["task,what happened,layer", *rows])


def failure_log(project: Project) -> None:
    project.shell("trialbook failures add failures.csv")


def fixes(project: Project) -> None:
    """Each commit adds a module and its test."""
    for number in range(project.size.tasks):
        project.write(f"app/part{number}.py", [f"VALUE = {number}"])
        project.write(f"tests/test_part{number}.sh", [f"grep VALUE app/part{number}.py"])
        project.commit(f"Add part {number}")


def tasks(project: Project) -> None:
    project.shell("trialbook mine --limit $TASKS --check 'sh {tests}'")


def swebench(project: Project) -> None:
    def added(path: str) -> str:
        return (
            f"diff --git a/{path} b/{path}\nnew file mode 100644\n"
            f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+pass\n"
        )

    shared = {
        "repo": "acme/shop",
        "base_commit": project.shell("git rev-parse HEAD").printed.split()[0],
        "problem_statement": "Add the missing part.",
        "patch": added("part.py"),
        "test_patch": added("tests/test_part.py"),
        "FAIL_TO_PASS": ["tests/test_part.py::test_new"],
        "PASS_TO_PASS": [f"tests/test_old.py::test_{number}" for number in range(50)],
    }
    rows = (shared | {"instance_id": f"shop-{number}"} for number in range(project.size.tasks))
    project.write("instances.jsonl", rows)
