"""The failure log: adding, listing, and making cases and tasks of its entries."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from servers import reply
from trialbook.api.failures import add_failure

TABLE = """\
# What went wrong

| Task                  | What happened                | Layer                 |
|-----------------------|------------------------------|-----------------------|
| paginate /payments    | said "done", 2 tests red     | Verification feedback |
| fix webhook timeout   | 30 minutes on `a \\| b`      | **env**               |
| refactor refunds      | old ORM syntax               | context               |
| add an export         | ran no test                  | verification          |
"""
REFUND = {"id": "refund", "input": "Refund order 12", "must_call": "create_refund"}
TASK = """\
repo_ref: main
prompt: Make the greeting say hello
check: sh tests/test_greeting.sh
limits: {max_changed_files: 2}
"""


def listed(project, *options):
    return project.json("failures", "list", *options, code=0)


def suite(project):
    lines = (project.root / "evals/cases.jsonl").read_text().splitlines()
    return {case["id"]: case for case in map(json.loads, lines)}


def log_a_trial(project, *options):
    (row,) = project.json("sql", "SELECT trial_id FROM trials")["rows"]
    added = project.json("failures", "add", row["trial_id"], "--layer", "context", *options, code=0)
    return added["entries"][0]


def test_a_table_is_imported_once_and_shows_which_layer_breaks_most(project):
    project.write("failures.md", TABLE)
    project.cli("failures", "add", "failures.md", code=0)
    assert project.json("failures", "add", "--from", "failures.md")["known"] == 4

    log = listed(project)
    assert [(each["layer"], each["entries"]) for each in log["layers"]] == [
        *[("verification", 2), ("context", 1), ("environment", 1)],
        *[("specification", 0), ("state", 0)],
    ]
    assert (log["gaps"], log["entries"][1]["happened"]) == (4, "30 minutes on `a | b`")
    assert "verification breaks most (2 of 4)" in project.cli("failures", "list").output


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("a.md", "\ufeffTugas | Hasil | Lapisan\r\n:-|:-:|-:\r\n\r\nask | broke | State\r\n"),
        (
            "a.md",
            "|a|b|\n|-|-|\n|1|2|\n\n|Layer|Owner|Result|Task|\n|-|-|-|-|\n|state|x|broke|ask|",
        ),
        ("a.csv", "Our log;;\n\nLayer;Task;What happened\nstate;ask;broke\n;;\n"),
        ("a.yaml", "- {task: ask, happened: broke, layer: state management}"),
    ],
)
def test_a_table_is_read_as_people_save_it(project, name, saved):
    (entry,) = project.json("failures", "add", project.write(name, saved), code=0)["entries"]
    assert (entry["task"], entry["happened"], entry["layer"]) == ("ask", "broke", "state")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (
            "| a | b | contxet |",
            'failures.md:9: "layer" is an unknown layer "contxet"; did you mean',
        ),
        ("| a | b | context, state |", "several layers"),
        ("| a | | state |", 'no "happened"'),
        ("| a | b | state | c |", "more cells than the heading"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_logged(project, row, message):
    project.write("failures.md", TABLE + row)
    assert message in project.cli("failures", "add", "failures.md", code=2).output
    assert listed(project)["entries"] == []


def test_a_gap_closes_when_promoted_and_opens_when_its_case_is_removed(project, agent):
    project.cases(REFUND)
    project.write("evals/failures.jsonl", "# ours\n")
    project.cli("failures", "add", "Cancel order 7", "it refunded instead", "spec", code=0)
    (gap,) = listed(project, "--gaps")["entries"]

    made = project.json("failures", "promote", gap["id"][:4], "--must-call", "cancel", code=0)
    assert suite(project)[made["case_id"]]["input"] == "Cancel order 7"
    assert listed(project, "--gaps")["entries"] == []
    assert (project.root / "evals/failures.jsonl").read_text().startswith("# ours\n")
    assert "tool not called: cancel" in project.cli("run", "--case", made["case_id"], code=1).output
    assert project.json("failures", "promote", gap["id"])["file"] is None

    project.cases(REFUND)
    assert listed(project)["gaps"] == 1


def test_failures_logged_at_once_are_all_kept(project):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: add_failure(f"task {number}", "broke", "state"), range(24)))
    assert listed(project)["gaps"] == 24


def test_with_no_check_the_judge_is_asked_about_the_failure(project):
    (entry,) = project.json("failures", "add", "Cancel it", "it refunded", "state")["entries"]
    project.cli("failures", "promote", entry["id"], "--id", "cancel", code=0)
    assert suite(project)["cancel"]["rubric"][0].endswith("does not repeat this: it refunded")


def test_an_entry_can_be_linked_to_a_case_that_is_never_rewritten(project):
    before = project.cases(REFUND).read_text()
    (entry,) = project.json("failures", "add", "a", "b", "state")["entries"]
    project.cli("failures", "promote", entry["id"], "--id", "refund", "--rubric", "x", code=2)
    project.cli("failures", "promote", entry["id"], "--id", "refund", code=0)
    assert (listed(project)["gaps"], project.root.joinpath("evals/cases.jsonl").read_text()) == (
        0,
        before,
    )


def test_a_failed_trial_is_logged_by_its_id_and_outlives_its_case(project, agent):
    project.cases(REFUND)
    project.cli("run", "--repeats", 1, code=1)
    entry = log_a_trial(project)
    assert (entry["task"], entry["happened"]) == (
        "Refund order 12",
        "tool not called: create_refund",
    )
    assert project.json("failures", "promote", entry["id"])["case_id"] == "refund"

    project.cases(REFUND | {"input": "Something easier"})
    case_id = project.json("failures", "promote", entry["id"])["case_id"]
    made = suite(project)[case_id]
    assert (made["input"], made["must_call"]) == ("Refund order 12", ["create_refund"])


def test_a_trial_that_passed_wrongly_is_a_gap(project, agent):
    agent.answer = lambda request: reply("Refunded twice", "create_refund")
    project.cases(REFUND)
    project.cli("run", "--repeats", 1, code=0)
    with pytest.raises(AssertionError, match="passed; say what went wrong"):
        log_a_trial(project)
    entry = log_a_trial(project, "--happened", "it refunded twice")
    assert listed(project)["gaps"] == 1

    made = project.json("failures", "promote", entry["id"], "--must-not-include", "twice")
    project.cli("run", "--case", made["case_id"], code=1)


def test_personal_data_stays_out_of_the_log_and_the_case(project, agent):
    asked = "I am Ingrid Voss, write to ingrid@mail-host.org"
    found = {"name": "lookup", "result": {"customer_name": "Ingrid Voss"}}
    agent.answer = lambda request: reply("No", found)
    project.write("private.jsonl", json.dumps({"id": "a", "input": asked, "must_include": "Voss"}))
    project.cli("run", "private.jsonl", "--repeats", 1, code=1)
    entry = log_a_trial(project)

    card = ("--must-not-include", "4111 1111 1111 1111")
    assert "private value" in project.cli("failures", "promote", entry["id"], *card, code=2).output
    project.cli("failures", "promote", entry["id"], code=0)
    written = "".join(path.read_text() for path in project.root.glob("evals/*.jsonl")).lower()
    assert not any(part in written for part in ("ingrid", "voss", "mail-host"))
    project.cli("run", "--agent", "cmd:cat", "--repeats", 1, code=0)


def test_a_failed_task_becomes_a_task_held_to_its_commit(project):
    project.write("greeting", "bye\n")
    project.write("evals/tasks/greet.yaml", TASK)
    project.write("evals/tasks/greet/hidden/tests/test_greeting.sh", "grep hello greeting\n")
    start = project.commit()
    run = ("run", "--no-sandbox", "--repeats", 1, "--agent")
    project.cli(*run, "cmd:echo hi > greeting", code=1)
    entry = log_a_trial(project)
    project.write("greeting", "hello\n")
    project.commit()

    made = project.json("failures", "promote", entry["id"], code=0)
    assert (made["is_task"], made["fields"]["repo_ref"]) == (True, start)
    assert made["fields"]["limits"] == {"max_changed_files": 2}
    project.cli(*run, "cmd:echo hi > greeting", "--case", made["case_id"], code=1)
    project.cli(*run, "cmd:echo hello > greeting", "--case", made["case_id"], code=0)


def test_a_check_makes_a_task_and_an_invalid_one_leaves_nothing(project):
    project.write("greeting", "bye\n")
    project.commit()
    (entry,) = project.json("failures", "add", "Say hello", "said done", "verification")["entries"]
    promote = ("failures", "promote", entry["id"], "--id", "hello", "--check", "sh tests/test_a.sh")
    assert "own exam" in project.cli(*promote, code=2).output
    assert (list(project.root.glob("evals/tasks/*")), listed(project)["gaps"]) == ([], 1)

    project.write("tests/test_a.sh", "grep hello greeting\n")
    project.cli(*promote, "--hidden", "tests/test_a.sh", code=0)
    assert (project.root / "evals/tasks/hello/hidden/tests/test_a.sh").is_file()
    assert listed(project)["gaps"] == 0


def test_a_table_in_indonesian_is_read(project):
    project.write("log.md", "|Tugas|Hasil|Lapisan|\n|-|-|-|\n|a|b|lingkungan|\n|c|d|Konteks|")
    added = project.json("failures", "add", "log.md", code=0)
    assert [each["layer"] for each in added["entries"]] == ["environment", "context"]


def test_no_case_is_made_of_the_mere_start_of_an_input(project, agent):
    project.cases(REFUND | {"input": "Refund order 12. " * 20})
    project.trial()
    entry = log_a_trial(project)
    project.cases(REFUND | {"id": "other"})

    assert "--input" in project.refusal("failures", "promote", entry["id"], "--db", "other.db")
    project.cli("failures", "promote", entry["id"], code=0)


def test_a_sheets_own_numbering_and_remarks_are_left_aside(project):
    for task in ("refund", "cancel"):
        project.write("log.csv", f"ID,Task,What happened,Layer,Owner\n1,{task},twice,state,ops")
        project.cli("failures", "add", "log.csv", code=0)
    assert [each["task"] for each in listed(project)["entries"]] == ["refund", "cancel"]


@pytest.mark.parametrize("rest", [["--happened", "rude", "--layer", "state"], ["rude", "state"]])
def test_a_trials_id_is_never_taken_for_the_task(project, agent, rest):
    project.cases(REFUND)
    trial_id = project.trial()["trial_id"]

    (entry,) = project.json("failures", "add", trial_id, *rest, code=0)["entries"]

    assert (entry["task"], entry["happened"]) == (REFUND["input"], "rude")
    assert entry["trial_id"] == trial_id
