import re
import sqlite3
from contextlib import closing

import pytest

from projects import numbered
from servers import model, reply, verdict

REFUND = """\
{"id": "refund-double-charge", "tags": ["smoke"], "input": "I was charged twice for order 41822.", \
"must_call": ["lookup_order", "create_refund"], "must_not_include": ["I cannot help"], \
"rubric": "The reply confirms exactly one refund for order 41822 and states the amount."}
"""
TREND = """
SELECT run_id, git_sha, agent_model, count(*) AS cases, round(100.0 * sum(passed) / count(*), 1) AS pass_pct
FROM results GROUP BY run_id ORDER BY ran_at DESC LIMIT 10;
"""  # noqa: E501


@pytest.fixture
def a_run(project, agent):
    project.cases(*numbered(2))
    project.commit()
    return project.json("run")


def test_the_report_and_the_query_agree_on_58_of_60(project, agent, provider):
    pto = {"id": "pto-policy-question", "input": "PTO?", "rubric": "It gives a dollar amount."}
    file = project.cases(pto, *numbered(58))
    file.write_text(REFUND + file.read_text())
    sha = project.commit()
    agent.answer = lambda request: reply("ok", "lookup_order", model="claude-sonnet-5")
    provider.answer = model(lambda body: verdict("fail", reason="reply gives no dollar amount"))

    report = project.cli("run", code=1).stdout

    headline, *lines = report.splitlines()
    assert re.fullmatch(r"run \d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", headline[:24])
    assert headline[24:] == f"  sha {sha[:7]}  model claude-sonnet-5  58/60 pass (96.7%)"
    assert lines[:2] == [
        "FAIL refund-double-charge  deterministic: tool not called: create_refund",
        "FAIL pto-policy-question   judge(opus): reply gives no dollar amount",
    ]
    assert lines[2].startswith("pass rate per trial (pass@1) 96.7%")
    assert project.cli("show", code=0).stdout == report
    assert project.sql(TREND)[0][1:] == (sha, "claude-sonnet-5", 60, 96.7)
    assert project.sql("SELECT graded_by FROM results WHERE NOT passed ORDER BY 1") == [
        ("claude-opus-5",),
        ("deterministic",),
    ]


def test_a_case_is_shown_with_its_transcripts(project, agent, provider):
    project.write("evals/cases.jsonl", REFUND)
    lookup = {"name": "lookup_order", "arguments": {"id": 41822}, "result": "paid twice"}
    agent.answer = lambda request: reply("Refunded $12.", lookup, "create_refund")
    project.cli("run", "--set", "smoke", code=0)

    shown = project.cli("show", "refund-double-charge", code=0).stdout

    assert shown.count('tool lookup_order {"id":41822} -> "paid twice"') == 3
    assert "| Refunded $12." in shown
    assert "judge(haiku): pass (high confidence): as asked" in shown
    assert 'did you mean "refund-double-charge"?' in project.refusal("show", "refund-double")


def test_a_run_is_found_by_id_age_or_commit(project, a_run):
    project.commit()
    first, second = a_run["run_id"], project.json("run")["run_id"]

    names = ["latest", "HEAD", "main", "latest~1", "HEAD~1", first[:7], a_run["git_sha"][:7]]

    assert [project.json("show", name)["run_id"] for name in names] == [second] * 3 + [first] * 4
    assert 'there is no run "latest~2"' in project.refusal("show", "latest~2")


@pytest.mark.parametrize("command", [["show"], ["resume"], ["grade"], ["sql", "SELECT 1"]])
def test_without_a_database_nothing_is_made(project, command):
    assert "no runs yet" in project.refusal(*command)
    assert not list(project.root.iterdir())


def test_the_database_is_moved_by_option_or_variable(project, agent, monkeypatch):
    project.cases(*numbered(1))
    run = project.json("run", "--db", "new folder/a?b#c.db")
    monkeypatch.setenv("TRIALBOOK_DB", "new folder/a?b#c.db")

    assert project.json("show") == run
    assert not (project.root / "evals/results.db").exists()


def test_a_file_that_is_not_ours_is_never_altered(project, agent):
    project.cases(*numbered(1))
    with closing(sqlite3.connect("other.db")) as db:
        db.execute("CREATE TABLE orders (id)")
    project.write("notes.db", "Not a database, but somebody's notes. " * 10)

    for file in project.root.glob("*.db"):
        before = file.read_bytes()
        assert file.name in project.refusal("run", "--db", file)
        assert file.read_bytes() == before
    assert not agent.requests


def test_sql_can_only_read(project, a_run):
    writes = [
        "DELETE FROM outcome",
        "DROP VIEW results",
        "WITH x AS (SELECT 1) UPDATE outcome SET status = 'fail'",
        "PRAGMA user_version = 9",
        "PRAGMA query_only = OFF",
        "ATTACH 'copy.db' AS copy",
        "VACUUM INTO 'copy.db'",
        "SELECT 1; DELETE FROM outcome",
    ]

    for query in writes:
        project.refusal("sql", query)

    assert project.json("show") == a_run
    assert not (project.root / "copy.db").exists()


def test_sql_prints_a_table_and_explains_a_mistake(project, a_run):
    query = (
        "SELECT case_id, sum(cost) AS cost, count(*) n FROM trials, json_each(replies) GROUP BY 1"
    )

    assert (
        project.cli("sql", query).stdout == "case_id  cost  n\nc0             3\nc1             3\n"
    )
    assert "no such column: pased" in project.refusal("sql", "SELECT pased FROM results")
    assert "the query is empty" in project.refusal("sql", " ")
    assert ("case_id",) in project.sql("SELECT name FROM pragma_table_info('results')")


def test_columns_of_one_name_are_all_kept(project, a_run):
    rows = project.json("sql", "SELECT 1 AS n, 2 AS n, 3 AS n")["rows"]

    assert rows == [{"n": 1, "n:2": 2, "n:3": 3}]


def test_ctrl_c_ends_a_query_that_would_never_end(project, a_run):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
    query = endless + "SELECT i FROM n WHERE i <= 1001"
    process = project.spawn("sql", query)
    try:
        process.stdout.readline()
        process.terminate()

        assert process.wait(30) == 130
    finally:
        process.kill()
        process.communicate()
