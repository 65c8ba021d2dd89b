import json
import os
import pty
import select

import pytest
from pytest import approx

from coding import FIX, calc, workspaces, write_task  # noqa: F401
from mock_judges import judge_with, passes_good, run_answers
from servers import reply, verdict
from trialbook.api.reading import sql
from trialbook.api.reviewing import label, review, review_item, unlabel
from trialbook.records.errors import UsageError


@pytest.fixture(autouse=True)
def judge(provider):
    judge_with(provider, passes_good)


def lines(project):
    return [json.loads(x) for x in (project.root / "evals/labels.jsonl").read_text().splitlines()]


def key_of(case_id, criterion="Is right."):
    return next(x.key for x in review().items if (x.case_id, x.criterion) == (case_id, criterion))


def test_the_worked_sample_gives_the_corrected_rate_and_the_weights(project, agent):
    run_answers(project, agent, ["good"] * 50 + ["bad"] * 10)
    items = review().items
    failed = [int(each.case_id[1:]) >= 50 for each in items]
    assert (len(items), sum(failed)) == (20, 10) and sorted(failed) not in (failed, failed[::-1])
    overturned = failed.index(True), failed.index(False)
    keys = ["fp"[fail == (n in overturned)] for n, fail in enumerate(failed)]
    project.cli("review", input="".join(keys[:-1]))
    assert review().corrected_pass_rate is None
    assert "it is 76.7% (95% interval 51.7-83.3%" in project.cli("review", input=keys[-1]).stdout
    assert sorted(line.get("weight", 1) for line in lines(project)) == [1] * 10 + [5] * 10
    assert sql("SELECT count(*) n, sum(agreed) agreed FROM agreement") == [{"n": 20, "agreed": 18}]
    assert project.json("judge", "calibrate")["agreement"] == approx(54 / 60)


def test_trials_that_no_judge_saw_are_in_the_rate_and_not_in_the_sample(project, agent):
    project.cases(
        {"id": "free", "input": "q", "must_include": "ok"},
        {"id": "checked", "input": "q", "must_include": "absent", "rubric": "Is right."},
        {"id": "judged", "input": "q", "rubric": "Is right."},
    )
    project.cli("run", "--repeats", 1)
    (only,) = review().items
    label(only.key, "pass")
    assert (review().judge_pass_rate, review().corrected_pass_rate) == approx((1 / 3, 2 / 3))


def test_the_verdict_is_hidden_until_the_person_has_given_theirs(project, agent, provider):
    judge_with(provider, lambda asked: verdict("fail", reason="tell-tale"))
    run_answers(project, agent, ["an \x1b[2J answer"])
    assert review_item(key_of("c0")).judge is None
    before = project.cli("review", input="q").stdout + project.cli("review", "--json").stdout
    assert "tell-tale" not in before and "an \\x1b[2J answer" in before
    assert "DISAGREES, fail: tell-tale" in project.cli("review", input="p").stdout


def test_a_label_overrides_the_results_and_never_the_history(project, agent):
    run_answers(project, agent, ["good", "good too", "bad"])
    history = project.json("history")
    label(key_of("c0"), "fail", "wrong amount")
    label(key_of("c1"), "fail")
    label(key_of("c2"), "pass")
    assert "FAIL c0  human: wrong amount" in project.cli("show").stdout
    assert "human: fail: wrong amount" in project.cli("show", "c0").stdout
    results = [tuple(row.values()) for row in sql("SELECT passed, graded_by FROM results")]
    assert results == [(0, "human"), (0, "human"), (1, "human")]
    graders = sql("SELECT graded_by FROM verdicts WHERE case_id = 'c0' AND criterion NOT NULL")
    assert [row["graded_by"] for row in graders] == ["claude-haiku-4-5-20251001", "human"]
    assert project.json("history") == history


def test_a_reviewed_run_compares_like_an_unreviewed_one(project, agent):
    for _ in range(2):
        run_answers(project, agent, ["good"] * 10)
    before = project.json("compare", "latest~1", "latest")
    project.cli("review", input="f" * 10)
    assert project.json("show")["passed"] == 0
    assert project.json("compare", "latest~1", "latest") == before


def test_a_label_survives_grade_but_undoes_no_check_and_follows_no_new_rubric(project, agent):
    run_answers(project, agent, ["bad"])
    label(key_of("c0"), "pass")
    project.cli("grade", "--judge-cheap", "openai:gpt-5-mini", code=0)
    project.cases({"id": "c0", "input": "q0", "rubric": "Is right.", "must_include": "absent"})
    assert "deterministic" in project.cli("grade", code=1).stdout
    project.cases({"id": "c0", "input": "q0", "rubric": "Is something else."})
    assert "judge(opus)" in project.cli("grade", code=1).stdout


def test_a_label_settles_only_its_own_criterion(project, agent, provider):
    judge_with(provider, lambda it: verdict("fail", reason=f"not {it['criterion']}"))
    run_answers(project, agent, ["x"], rubric=["A", "B"])
    label(key_of("c0", "A"), "pass")
    assert sql("SELECT passed, reason FROM results") == [{"passed": 0, "reason": "not B"}]
    label(key_of("c0", "B"), "pass")
    assert project.json("show")["passed"] == 1


def test_repeats_with_the_same_answer_are_asked_about_once(project, agent):
    run_answers(project, agent, ["bad"], "--repeats", 3)
    assert "3 of 3 answers labelled" in project.cli("review", input="p").stdout
    assert [line["weight"] for line in lines(project)] == [3]
    assert project.json("show")["passed"] == 3


def test_undo_leaves_the_store_and_the_file_as_they_were(project, agent):
    typed = b'\xef\xbb\xbf# mine\r\n{"id":"x",  "human":"yes"}\r\n'
    path = project.write("evals/labels.jsonl", typed)
    before = run_answers(project, agent, ["good", "bad"])
    project.cli("review", input="fp")
    assert path.read_bytes().startswith(typed) and path.read_bytes().count(b"\r\n") == 4
    unlabel(review().last_key)
    project.cli("review", input="u")
    assert path.read_bytes() == typed and project.json("show") == before


def test_notes_and_skipping(project, agent):
    run_answers(project, agent, ["a", "b", "c"])
    project.cli("review", input=f"n{'x' * 601}\npnfirst\np?sflsecond\nq")
    assert [(x.human, x.note) for x in review().items] == [
        ("pass", "first"),
        (None, None),
        ("fail", "second"),
    ]
    assert [line["note"] for line in lines(project)] == ["first", "second"]


def test_a_review_is_resumed_before_a_newer_run_is_begun(project, agent):
    first = run_answers(project, agent, ["a", "b"])["run_id"]
    project.cli("review", input="p")
    second = run_answers(project, agent, ["c", "d"])["run_id"]
    assert (review().run_id, review("latest").run_id) == (first, second)
    project.cli("review", input="p")
    assert review().run_id == second


def test_the_labels_file_is_redacted(project, agent):
    project.cases(
        {"id": "c0", "input": "I am kim@corp.io", "rubric": ["Is right.", "Has kim@corp.io"]}
    )
    call = {"name": "lookup", "result": {"customer_name": "Kimiko Varga"}}
    agent.answer = lambda request: reply("Kimiko Varga, we wrote to kim@corp.io", call)
    project.cli("run", "--repeats", 1)
    project.cli("review", input="nring +1 415 867 5309\npp")
    plain, private = lines(project)
    assert not any(value in str([plain, private]) for value in ("kim@corp", "Varga", "867"))
    # Today's rubric would ask for the real address, which the answer no longer holds.
    assert (plain["case_id"], private.get("case_id")) == ("c0", None)
    assert private["criterion"].split()[-1] in private["output"]


def test_a_coding_task_is_reviewed_by_its_diff(calc):  # noqa: F811
    write_task(calc, check="true", rubric="Is right.")
    calc.cli("run", "--agent", f"cmd:{FIX}", "--repeats", 1, code=1)
    assert "+    return a + b" in calc.cli("review", input="p").stdout
    assert calc.json("show")["tasks"]["solved"] == 1
    assert calc.json("judge", "calibrate")["false_fail"] == 1


def test_nothing_is_stored_if_the_file_cannot_be_written(project, agent):
    run_answers(project, agent, ["good"])
    (project.root / "evals/labels.jsonl").mkdir()
    with pytest.raises(UsageError, match=r"labels\.jsonl"):
        label(key_of("c0"), "fail")
    assert review().labelled == 0


def test_what_cannot_be_reviewed_says_why(project, agent):
    run_id = run_answers(project, agent, ["good"], "--no-judge")["run_id"]
    assert "no finished run" in project.cli("review", code=2).stderr
    assert "trialbook grade" in project.cli("review", "latest", code=2).stderr
    project.cli("grade")
    for key, human in (("x", "pass"), (f"{run_id}-0-0-00000000", "pass"), (key_of("c0"), "eh")):
        with pytest.raises(UsageError):
            label(key, human)


def test_a_terminal_needs_no_enter_key(project, agent):
    run_answers(project, agent, ["good"])
    keyboard, terminal = pty.openpty()
    with project.spawn("review", stdin=terminal, stdout=terminal) as process:
        shown = b""
        # A key that comes before the terminal is listened to is dropped, so press until it is seen.
        for key, done in ((b"f", b"DISAGREES"), (b"q", b"1 of 1 answer labelled")):
            while done not in shown and process.poll() is None:
                if select.select([keyboard], [], [], 0.1)[0]:
                    shown += os.read(keyboard, 4096)
                else:
                    os.write(keyboard, key)
    os.close(keyboard)
    os.close(terminal)
    assert process.returncode == 0 and review().items[0].human == "fail"
