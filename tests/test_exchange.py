"""`import results` and `export`."""

import csv
import io
import json
import sqlite3
from contextlib import closing

import pytest
from pytest import approx

from projects import shared_data
from servers import Response, model, reply, verdict
from shop import FAIL, PASS, Shop

HOMEMADE = (
    "CREATE TABLE results (run_id TEXT NOT NULL, ran_at TEXT NOT NULL, git_sha TEXT NOT NULL,"
    " agent_model TEXT NOT NULL, case_id TEXT NOT NULL, passed INTEGER NOT NULL,"
    " graded_by TEXT NOT NULL, reason TEXT)"
)
TREND = (
    "SELECT run_id, git_sha, agent_model, count(*) AS cases,"
    " round(100.0 * sum(passed) / count(*), 1) AS pass_pct"
    " FROM results GROUP BY run_id ORDER BY ran_at DESC LIMIT 10"
)
MONDAY = ("2026-08-03T09:00:00Z", "2026-08-03T09:00:00Z", "4f1c9ab", "m1")
TUESDAY = ("2", "2026-08-04 11:00:00+02:00", "77aa001", "m2")
HISTORY = [
    (*MONDAY, "refund", 1, "claude-haiku-4-5-20251001", "states the amount"),
    (*MONDAY, "pto", 1, "deterministic", None),
    (*TUESDAY, "refund", 0, "claude-opus-5", "no amount"),
    (*TUESDAY, "pto", 0, "deterministic", "tool not called: search"),
]


def homemade(project, rows, name="evals/results.db", *statements):
    path = project.write(name, "")
    with closing(sqlite3.connect(path)) as db, db:
        for statement in (*statements, HOMEMADE):
            db.execute(statement)
        db.executemany("INSERT INTO results VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
    return path


def query(path, sql):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(sql).fetchall()


def test_the_published_figures_of_tau_bench_are_reproduced(project):
    source = shared_data("trials/tau-airline-gpt-4o.jsonl")

    printed = project.cli("import", "results", source, code=0).stdout

    assert "pass^k  42.0%  27.3%  22.0%  20.0%" in printed
    assert project.cli("export", code=0).stdout == source.read_text()


def test_the_published_figures_of_bc_bench_are_reproduced(project):
    expected = json.loads(shared_data("expected.json").read_text())
    files = sorted(shared_data("trials/bc-bench").iterdir())
    assert len(files) == 17
    for file in files:
        published = expected[f"trials/bc-bench/{file.name}"]["published"]

        result = project.json("import", "results", file, code=0)

        assert result["pass_rate"] == approx(published["average"], abs=5e-4), file.name
        assert result["pass_pow_k"]["5"] == approx(published["pass_hat_5"], abs=5e-4), file.name


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("r.jsonl", '{"task": "a", "runs": [true, false]}\n{"task": 7, "runs": [true, true]}'),
        (
            "r.txt",
            '\ufeff{"Task": "a", "Runs": [1, 0], "x": 0}\r\n{"task": "7", "runs": [1, "PASS"]}',
        ),
        ("r.yaml", "- {task: a, runs: [yes, no]}\n- {task: 7, runs: [true, 1]}"),
        ("r.csv", "Results\nTask;Run 1;Run 2\na;TRUE;FALSE\n;;\n7;pass;yes\n"),
        ("r.csv", 'task,runs\na,"[true, false]"\n7,"1, 1"\n'),
    ],
)
def test_results_are_read_as_people_save_them(project, name, content):
    result = project.json("import", "results", project.write(name, content), "--model", "m", code=0)

    assert [(c["case_id"], c["passes"]) for c in result["results"]] == [("a", 1), ("7", 2)]
    assert (result["trials"], result["agent_model"]) == (4, "m")
    assert (result["agent_cost"], result["median_seconds"]) == (None, None)


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ('{"task": "b", "runs": []}', '"runs" must be a list of 1 to'),
        ('{"task": "b", "runs": 1}', '"runs" must be a list of 1 to'),
        ('{"task": "b", "runs": [0.5]}', '"runs" must hold true or false, not 0.5'),
        ('{"task": "b", "runs": [null]}', '"runs" must hold true or false, not null'),
        ('{"task": "a", "runs": [true]}', 'the task "a" is already on line 1'),
        ('{"id": "b"}', 'needs "task" and "runs"'),
        ('{"task": "b", ', "not valid JSON"),
    ],
)
def test_a_bad_line_is_named_and_nothing_is_stored(project, line, told):
    project.write("r.jsonl", '{"task": "a", "runs": [true]}\n' + line)

    assert f"r.jsonl:2: {told}" in project.refusal("import", "results", "r.jsonl")
    assert not (project.root / "evals/results.db").exists()


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
def test_a_home_made_harness_switches_with_one_command(project, agent, journal):
    path = homemade(project, HISTORY, "evals/results.db", f"PRAGMA journal_mode = {journal}")
    project.write("evals/cases.jsonl", '{"id": "pto", "input": "Days off?", "must_call": ["look"]}')
    trend = query(path, TREND)
    assert "trialbook import results" in project.refusal("run")

    result = project.json("import", "results", code=0)

    assert query(path, TREND) == trend
    assert query(project.root / result["backup"], "SELECT * FROM results") == HISTORY
    assert query(path, "PRAGMA journal_mode") == [("wal",)]
    assert project.json("show", MONDAY[0])["passed_cases"] == 2
    assert "FAIL refund  judge(opus): no amount" in project.cli("show", "2").stdout
    assert project.json("compare", code=3)["changed"] == ["model", "code"]
    agent.answer = lambda request: PASS
    project.cli("run", code=0)
    story = project.json("history", "pto")
    assert [point["pass_rate"] for point in story["runs"]] == [1, 0, 1]
    assert story["runs"][1]["ran_at"] == "2026-08-04T09:00:00.000Z"
    assert "already is a trialbook database" in project.refusal("import", "results")


@pytest.mark.parametrize("review", ["2", "review-week-32"])
def test_human_rows_become_labels(project, review):
    person = (review, "2026-08-07T10:00:00Z", *TUESDAY[2:], "refund", 1, "Human", "it is there")
    homemade(project, [*HISTORY, person])

    result = project.json("import", "results", code=0)

    assert (result["imported_runs"], result["labels"], result["passed_cases"]) == (2, 1, 1)
    assert project.sql("SELECT run_id, human, judge, judge_model, note FROM agreement") == [
        ("2", "pass", "fail", "claude-opus-5", "it is there")
    ]
    assert project.json("history")["runs"][0]["pass_rate"] == 0


def test_a_short_sha_finds_an_imported_run(project):
    sha = project.commit()
    homemade(project, [("first try", "1785747600", sha[:7], "m", "a", 1, "deterministic", None)])
    project.cli("import", "results", code=0)

    assert project.json("show", "HEAD")["ran_at"] == "2026-08-03T09:00:00.000Z"


def test_a_database_elsewhere_is_left_alone_and_imported_once(project):
    path = homemade(project, HISTORY, "old.db")
    before = path.read_bytes()

    counts = [project.json("import", "results", path, code=0) for _ in range(2)]

    assert [(c["imported_runs"], c["skipped_runs"]) for c in counts] == [(2, 0), (0, 2)]
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("spoil", "told"),
    [
        (
            "UPDATE results SET passed = 7 WHERE rowid = 3",
            "row 3 of results: passed must be 1 or 0",
        ),
        ("UPDATE results SET ran_at = '03/08/2026'", "ran_at must be a time such as"),
        ("ALTER TABLE results DROP COLUMN git_sha", "lacks the columns git_sha"),
        ("ALTER TABLE results RENAME TO other", 'the table "results" is missing'),
    ],
)
def test_a_database_that_cannot_be_converted_stays_as_it_was(project, spoil, told):
    path = homemade(project, HISTORY)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(spoil)
    before = path.read_bytes()

    assert told in project.refusal("import", "results")
    assert path.read_bytes() == before


@pytest.fixture
def exported(project, agent, provider, monkeypatch):
    """A run with an error, a secret, a watched prompt, two gradings and a label."""
    from trialbook.records.label import Label
    from trialbook.records.run import Slot
    from trialbook.records.verdict import Outcome
    from trialbook.store import database, labels, runs

    monkeypatch.setenv("TOKEN", "canary-7f3a")
    project.write("prompt.md", "Be brief.")
    project.settings(
        '[judge]\ncheap = "openai:small"\nstrict = "openai:large"\n[agents.a]\nurl = "${AGENT_URL}"'
        '\nheaders.Authorization = "${TOKEN}"\nwatch.prompt.files = "prompt.md"'
    )
    shop = Shop(project, agent, 3)
    shop.cases[0]["rubric"] = "It is polite."
    shop.save()
    shop.answers(0, reply("=ok canary-7f3a", "look", cost=0.5, model="m1"))
    shop.answers(1, PASS, FAIL, Response("oops", 500))
    project.cli("run", "--concurrency", 1, code=1)
    provider.answer = model(lambda body: verdict("fail"))
    project.cli("grade", "--judge-cheap", "openai:other", code=1)
    with database.open_database(project.root / "evals/results.db") as db:
        label = Label("It is polite.", "pass", "2026-08-07T10:00:00.000Z", Outcome("fail"))
        labels.set_label(db, next(runs.newest_runs(db)), Slot(0, 1, 1), label.criterion, label)
    project.cli("export", "--format", "run", "--out", "run.jsonl", code=0)
    return project.root / "run.jsonl"


def test_a_whole_run_moves_to_another_database_without_loss(project, exported):
    other = ("--db", "other.db")

    project.cli("import", "results", exported, *other, code=0)

    views = ("runs", "results", "trials", "verdicts", "agreement")
    for command in [["show"], ["show", "c0"], *(["sql", f"SELECT * FROM {v}"] for v in views)]:
        assert project.cli(*command, *other).stdout == project.cli(*command).stdout, command
    assert project.cli("export", "--format", "run", *other).stdout == exported.read_text()
    assert project.json("import", "results", exported, *other, code=0)["skipped_runs"] == 1
    assert "Be brief." in exported.read_text()
    assert "canary" not in exported.read_text()


def test_an_export_that_lost_or_mixed_up_lines_is_refused_whole(project, exported):
    lines = exported.read_text().splitlines()
    spoilt = [
        lines[:-1],
        [line for line in lines if '"status":"fail"' not in line],
        [lines[0], *lines[3:]],
        [*lines, *lines],
        [line.replace('"slot":[2,', '"slot":[9,') for line in lines],
        [line.replace("Be brief.", "Be long.") for line in lines],
        [lines[0][:-9]],
    ]
    for each in spoilt:
        project.write("bad.jsonl", "\n".join(each))
        assert "bad.jsonl:" in project.refusal("import", "results", "bad.jsonl", "--db", "other.db")
    assert project.json("history", "--db", "other.db")["runs"] == []


def test_csv_has_a_row_for_each_trial_and_no_formula(project, exported):
    rows = list(csv.DictReader(io.StringIO(project.cli("export", "--format", "csv").stdout)))

    assert [row["status"] for row in rows[3:6]] == ["pass", "fail", "error"]
    assert rows[0]["output"].startswith("'=ok ")
    assert (len(rows), rows[0]["cost"], rows[3]["cost"]) == (9, "0.5", "")
    assert '{"task": "c1", "runs": [true, false, false]}' in project.cli("export").stdout
    assert "the database itself" in project.refusal("export", "--out", "evals/results.db")
