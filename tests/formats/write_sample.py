"""Writes a sample of today's database and baseline, which every later release must open whole.

Usage, when a stored format changes: python tests/formats/write_sample.py NUMBER
"""

import json
import os
import shutil
import sqlite3
import sys
from contextlib import chdir, closing
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1]))

import trialbook
from projects import Project
from servers import Server, model, prompt_text, verdict

AGENT = """\
import json, sys
asked = sys.stdin.read()
if "Crash" in asked:
    sys.exit("no such order")
if "answer.txt" in asked:
    open("answer.txt", "w").write("42\\n")
calls = [{"name": "lookup_order", "arguments": {"id": 7}, "result": {"total": "€24.90"}}]
usage = {"input_tokens": 100, "output_tokens": 20}
output = open("prompt.md").read() + asked
print(json.dumps({"output": output, "tool_calls": calls, "usage": usage, "cost": 0.01}))
"""
SETTINGS = """\
[agents.sample]
command = "python3 agent.py"
watch.prompt = { files = "prompt.md" }

[judge]
cheap = "openai:small"
strict = "openai:large"
"""
CASES = [
    {"id": "checked", "input": "Hello", "must_call": "lookup_order", "must_include": "welcome"},
    {"id": "judged", "tags": ["smoke"], "turns": ["Hi", "Thanks"], "rubric": "It is polite."},
    {"id": "doubted", "input": "Rude", "rubric": "It is polite."},
    {"id": "crashes", "input": "Crash", "must_include": "order"},
]
TASK = {"repo_ref": "HEAD", "prompt": "Write answer.txt.", "check": "cmp answer.txt right.txt"}
VIEWS = ("runs", "results", "trials", "verdicts", "agreement")
KEPT = ("results.db", "baseline.json", "cases.jsonl")


def fill(project):
    project.write("agent.py", AGENT)
    project.write("prompt.md", "Welcome. ")
    project.settings(SETTINGS)
    project.cases(*CASES)
    project.write("evals/tasks/answer.yaml", json.dumps(TASK))
    project.write("evals/tasks/answer/hidden/right.txt", "42\n")
    project.commit()
    trialbook.run(repeats=2)
    project.cli("review", code=0, input="pfpfpfpf")
    trialbook.calibrate()
    trialbook.audit()
    trialbook.baseline("evals/cases.jsonl", repeats=3)
    project.write("prompt.md", "Yes? ")
    trialbook.gate("evals/cases.jsonl")
    trialbook.run("evals/cases.jsonl", repeats=1, judge=False)


def main(number):
    target = Path(__file__).resolve().parent / number
    judge = Server(model(lambda body: verdict("fail" if "Rude" in prompt_text(body) else "pass")))
    os.environ["OPENAI_BASE_URL"] = f"{judge.url}/v1"
    for role in ("AUTHOR", "COMMITTER"):
        os.environ.update({f"GIT_{role}_NAME": "sample", f"GIT_{role}_EMAIL": "sample@example.com"})
    with TemporaryDirectory(prefix="sample-") as folder, chdir(folder):
        fill(Project(Path(folder)))
        views = {view: trialbook.sql(f"SELECT * FROM {view}") for view in VIEWS}
        with closing(sqlite3.connect("evals/results.db")) as db:
            db.execute("VACUUM")
        target.mkdir()
        for name in KEPT:
            shutil.copy(Path("evals", name), target)
    lines = (json.dumps([view, row]) for view, rows in views.items() for row in rows)
    (target / "views.jsonl").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
