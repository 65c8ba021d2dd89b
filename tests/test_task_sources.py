"""Tasks from a repository's history, and from SWE-bench's rows."""

import json
import shutil

import pytest

from coding import BROKEN, FIX, HIDDEN, attempt

MENDED = BROKEN.replace("a - b", "a + b")
SKIPPED = "\n\nimport pytest\n@pytest.mark.skip\ndef test_windows(): pass\n"


@pytest.fixture
def history(calc):
    shutil.rmtree(calc.root / "evals")
    return calc


def test_mine_keeps_only_the_commits_that_make_proven_tasks(history):
    history.write("calc.py", MENDED)
    history.write("tests/test_add.py", HIDDEN + SKIPPED)
    fix = history.commit("Use a plus sign\n\nFixes #7\n\nSigned-off-by: A <a@example.com>")
    history.write("calc.py", MENDED + "# tidy\n")
    history.write("tests/test_more.py", "def test_more(): pass\n")
    history.commit("Tidy up")
    history.write("calc.py", MENDED)
    history.commit("Change only code")
    tickets = [{"number": 7, "title": "add() subtracts", "body": "Mail ann@corp.io for more."}]
    history.write("tickets.json", json.dumps(tickets))

    made = history.json("mine", "--tickets", "tickets.json", code=0)

    assert list(made["skipped"].values()) == ["passes untouched, so it checks nothing"]
    (path,) = made["written"]
    text = (history.root / path).read_text()
    assert all(part in text for part in (history.start, fix, "add() subtracts", "test_windows"))
    assert "ann@corp.io" not in text
    assert attempt(history, FIX)["status"] == "pass"
    assert history.json("mine", fix)["written"] == []


def test_a_merge_is_told_by_its_commits_and_may_remove_a_test(history):
    history.git("switch", "--create", "topic")
    history.write("calc.py", MENDED)
    history.write("tests/test_add.py", HIDDEN)
    history.git("rm", "tests/test_double.py")
    history.commit("Make add() add")
    history.git("switch", "main")
    history.git("merge", "--no-ff", "--no-edit", "topic")

    (path,) = history.json("mine", code=0)["written"]

    assert "prompt: Make add() add\n" in (history.root / path).read_text()


def test_mine_keeps_the_newest_and_leaves_no_copy_of_what_it_dropped(history, workspaces):
    for number, wait in enumerate((0, 0.3)):
        history.write(f"part{number}.sh", f"sleep {wait} # {history.root}")
        history.write(f"tests/test_{number}.sh", f"sh part{number}.sh")
        history.commit(f"Write part{number}.sh")
    (path,) = history.json("mine", "--check", "sh {tests}", "--limit", 1)["written"]
    assert "Write part1.sh" in (history.root / path).read_text()

    for number in range(35):
        history.write("calc.py", f"# {number}")
        history.write("tests/test_0.sh", f"# {number}")
        history.commit()
    kept = set(workspaces.glob("[gs]-*"))
    made = history.json("mine", "--check", "false", "--concurrency", 1, code=3)
    assert "30 in a row gave no task" in made["skipped"]["7 older"]
    assert set(workspaces.glob("[gs]-*")) <= kept


def test_mine_says_why_it_has_nothing_to_go_by(history):
    assert "changes both code and tests" in history.refusal("mine")
    assert "cannot read the history" in history.refusal("mine", "no-such-branch")
    history.write("tickets.json", '{"number": 1}')
    assert "gh issue list" in history.refusal("mine", "--tickets", "tickets.json")


def test_swebench_rows_become_tasks_that_can_be_proven(history):
    history.write("calc.py", MENDED)
    history.write("tests/test_add.py", HIDDEN + SKIPPED)
    history.commit()
    row = {
        "instance_id": "acme__calc-1",
        "repo": "acme/calc",
        "base_commit": history.start,
        "problem_statement": "add() subtracts: {{ a }}\r\n\ttabbed",
        "patch": history.git("diff", history.start, "HEAD", "calc.py") + "\n",
        "test_patch": history.git("diff", history.start, "HEAD", "tests"),
        "FAIL_TO_PASS": '["tests/test_add.py::test_add"]',
        "PASS_TO_PASS": ["tests/test_add.py::test_windows", "tests/test_double.py::test_double[a"],
    }
    other = row | {"instance_id": "other-1", "base_commit": "0" * 40}
    history.write("rows.jsonl", f"{json.dumps(row)}\n{json.dumps(other)}\n")
    command = ("import", "swebench", "rows.jsonl", "--repo", ".", "--test-command", "pytest")

    made = history.json(*command, code=0)

    assert made["written"] == ["evals/tasks/acme__calc-1.yaml"]
    assert "is not in" in made["skipped"]["rows.jsonl:2"]
    assert history.json("check", "--tasks", code=0)["proofs"][0]["status"] == "proven"
    assert "exists already" in history.json(*command, code=3)["skipped"]["rows.jsonl:1"]
