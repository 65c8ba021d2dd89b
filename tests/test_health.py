"""`health`: each finding appears when it is true, and not when it is nearly true."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import cycle

import pytest

import trialbook
from trialbook.analysis.health.loosening import loosenings
from trialbook.api.health import health
from trialbook.suite.case_fields import read_case


def case(name, **fields):
    return {"id": name, "input": f"ask {name}", **(fields or {"must_include": "yes"})}


class Agent:
    """One agent, whatever it is made to answer."""

    answer = "yes"

    @staticmethod
    def respond(text):
        return Agent.answer(text) if callable(Agent.answer) else Agent.answer


def run(answer="yes", days_ago=0, repeats=1, **options):
    Agent.answer = answer
    run_id = trialbook.run(agent=Agent.respond, repeats=repeats, **options).run_id
    change(
        "UPDATE run SET started_at = :at, record = json_set(record, '$.started_at', :at)"
        " WHERE id = :id",
        at=ago(days_ago),
        id=run_id,
    )


def ago(days, today=datetime.now(UTC)):  # noqa: B008
    moment = today - timedelta(days=days) if days else datetime.now(UTC)
    return moment.isoformat(timespec="milliseconds")[:-6] + "Z"


def change(statement, **values):
    with closing(sqlite3.connect("evals/results.db")) as db, db:
        db.execute(statement, values)


def found(kind, **options):
    """The finding's cases with their details; None if there is no such finding."""
    findings = [each for each in health(**options).findings if each.kind == kind]
    assert all(each.fix for each in findings)
    return {item.case_id: item.detail for item in findings[0].cases} if findings else None


def test_a_gates_single_trials_do_not_make_the_suite_look_small(project, agent):
    project.cases(*(case(str(number), must_include="ok") for number in range(12)))
    project.cli("baseline", code=0)
    before = health().agents[0]
    project.cli("gate", code=0)
    after = health().agents[0]
    assert (after.runs, after.flaky_share) == (2, 0)
    assert after.smallest_detectable_drop == before.smallest_detectable_drop


def test_a_sound_suite_has_no_findings(project):
    project.cases(*(case(str(number)) for number in range(30)))
    run(repeats=3)
    output = project.cli("health", "--strict", code=0).output
    assert output.startswith("no findings in 30 cases and 1 run")
    assert "none in 90 trials" in output


def test_cases_that_cannot_fail_are_found_with_no_run_and_no_call(project, agent, provider):
    project.cases(
        case("polite", must_not_include="damn"),
        case("budget", max_tool_calls=3, max_cost=1, must_not_call="delete"),
        {"id": "talk", "turns": ["a", "b"], "max_words": 50},
        case("helps", must_not_include="can't help"),
        case("judged", rubric="Is right"),
        case("unfinished", missing_checks="javascript"),
        case("sound"),
    )
    assert list(found("cannot_fail")) == ["polite", "budget", "talk"]
    assert found("missing_checks") == {"unfinished": "javascript"}
    assert "whether rubrics can fail" in project.cli("health", "--strict", code=1).output
    assert not (agent.requests or provider.requests or (project.root / "evals/results.db").exists())


def test_a_task_that_passes_untouched_cannot_fail(project):
    project.write("evals/tasks/idle.yaml", "{repo_ref: main, prompt: Do it, check: 'true'}")
    project.write("evals/tasks/real.yaml", "{repo_ref: main, prompt: Do it, check: test -f done}")
    project.commit()
    assert found("cannot_fail") is None
    project.cli("run", "--agent", "cmd:echo ok", "--no-sandbox", "--repeats", 1, code=1)
    assert list(found("cannot_fail")) == ["idle"]


def test_too_few_cases_says_how_many_would_do(project):
    project.cases(*(case(str(number)) for number in range(5)))
    run(repeats=3)
    (finding,) = health().findings
    assert "52 points" in finding.text
    assert "27 cases" in finding.fix
    project.cases(*(case(str(number)) for number in range(27)))
    run(repeats=3)
    assert found("too_few_cases") is None


def test_flaky_and_never_passing_cases_are_told_apart_until_edited(project):
    cases = [case("flaky"), case("dead", must_include="never"), case("solid")]
    project.cases(*cases)
    replies = cycle(["yes", "yes", "yes", "no", "no"])
    run(lambda text: next(replies) if "flaky" in text else "yes", repeats=5)
    assert found("flaky") == {"flaky": "3/5 passed; two trials disagree 60% of the time"}
    assert found("never_passes") == {"dead": "0/5 passed"}
    (figures,) = health().agents
    assert (figures.flaky_share, figures.flip_rate) == pytest.approx((1 / 3, 0.2))

    project.cases(cases[0], case("dead", must_include="other"), cases[2])
    assert found("never_passes") is None


@pytest.mark.parametrize(
    ("days", "is_stuck"),
    [([30, 23, 16, 9, 0.5], False), ([31, 24, 17, 10, 1], True), ([60, 40, 20, 1], False)],
)
def test_stuck_takes_five_perfect_runs_over_thirty_days(project, days, is_stuck):
    project.cases(case("a"), case("b"))
    run("no", days_ago=70)
    for each in days:
        run(days_ago=each)
    run("no", days_ago=15, cases="a")
    assert (found("stuck", runs=2) is not None) == is_stuck
    run("no")
    assert found("stuck") is None


@pytest.mark.parametrize("again", [lambda: run("refund"), trialbook.grade], ids=["run", "grade"])
def test_a_check_loosened_as_its_case_turned_green_is_found_until_restored(project, again):
    strict = [case("a", must_include=["refund", "$40"]), case("b", must_include=["refund", "e"])]
    project.cases(*strict)
    run("refund")
    project.cases(case("a", must_include="refund"), case("b", must_include="refund"))
    again()
    assert list(found("loosened")) == ["a"]
    assert found("loosened")["a"].startswith('must_include lost "$40"')
    project.cases(*strict)
    assert found("loosened") is None


def test_an_edit_of_the_users_own_check_counts_as_loosening(project):
    project.cases(case("a", check_with="mine:fits"))
    for verdict in ("False", "True"):
        project.write("mine.py", f"def fits(output):\n    return {verdict}\n")
        project.spawn("run", "--agent", "cmd:cat", "--repeats", 1).communicate()
    assert found("loosened")["a"].startswith("the file of mine:fits changed")


def test_a_repair_that_comes_with_a_tighter_check_is_no_loosening(project):
    project.cases(case("a"))
    run("no")
    project.cases(case("a", must_include=["yes", "sir"], max_tool_calls=0))
    run({"output": "yes sir", "tool_calls": []})
    assert found("loosened") is None


@pytest.mark.parametrize(
    ("strict", "loose"),
    [
        ({"must_include": "$40"}, {"must_include": "40"}),
        ({"must_not_include": "sorry"}, {"must_not_include": "so sorry"}),
        ({"must_include_any": ["a"]}, {"must_include_any": ["a", "b"]}),
        ({"must_call": ["a", "a"]}, {"must_call": "a"}),
        ({"must_call": {"name": "a", "arguments": {"n": 1}}}, {"must_call": "a"}),
        ({"must_call": ["a", "b"], "in_order": True}, {"must_call": ["a", "b"]}),
        ({}, {"max_tool_calls": 13}),
        ({"max_tool_calls": 50}, {"max_tool_calls": None}),
        ({"max_cost": 0}, {}),
        ({"min_words": 5}, {"min_words": 4}),
        ({"must_equal": "a"}, {"must_equal": "a", "max_edits": 1}),
        ({"must_equal": ""}, {}),
        ({"must_be_json": {"type": "array"}}, {"must_be_json": True}),
        ({"must_cite": "doc"}, {"must_cite": True}),
        ({"must_cite": True}, {}),
        ({"rubric": ["a", "b"]}, {"rubric": "a"}),
    ],
)
def test_loosening_is_told_from_tightening(strict, loose):
    before, after = (read_case(case("a", must_match="x", **fields)) for fields in (strict, loose))
    assert list(loosenings(before, after))
    assert not list(loosenings(after, before))


def test_an_id_that_vanished_is_found_but_not_one_from_another_file(project):
    project.write("other.jsonl", json.dumps(case("elsewhere")))
    project.cases(case("kept"), case("dropped"), case("old"))
    run("no")
    run(suite="other.jsonl")
    run(cases="kept")
    assert found("vanished") is None

    project.cases(case("kept"), case("old") | {"id": "new"})
    gone = found("vanished")
    assert (list(gone), gone["old"].endswith("new has its input")) == (["dropped", "old"], True)


def test_growing_tool_calls_and_cost_are_found(project):
    def using(calls, cost):
        return lambda text: {
            "output": "yes",
            "tool_calls": ["search"] * (calls if text == "ask 0" else 3),
            "cost": cost,
        }

    project.cases(*(case(str(number)) for number in range(6)))
    run(using(3, 0.010))
    run(using(4, 0.011))
    assert (found("growing_tool_calls"), found("growing_cost")) == (None, None)
    run(using(11, 0.015))
    assert found("growing_tool_calls") == {"0": "3.0 -> 11.0 a trial"}
    assert "cost grew to 1.5 times in a typical case" in project.cli("health").output


def test_the_judge_is_due_for_calibration_review_and_audit(project, provider):
    def due():
        return {each.kind for each in health().findings} - {"too_few_cases"}

    project.cases(case("a", rubric="Is right"))
    run()
    assert due() == {"judge_uncalibrated", "review_overdue", "audit_overdue"}

    project.cli("review", input="p\n")
    project.cli("judge", "audit")
    project.cli("judge", "calibrate")
    assert due() == {"judge_uncalibrated"}
    assert "failed its calibration" in project.cli("health").output
    change("UPDATE calibration SET figures = json_set(figures, '$.trusted', json('true'))")
    assert due() == set()

    change("UPDATE label SET labelled_at = :at", at=ago(8))
    audits = "UPDATE grading SET record = json_set(record, '$.started_at', :at) WHERE purpose = :is"
    change(audits, at=ago(29), **{"is": "audit"})
    assert due() == {"review_overdue"}
    change(audits, at=ago(31), **{"is": "audit"})
    run(judge_strict="openai:another")
    assert due() == {"judge_uncalibrated", "review_overdue", "audit_overdue"}
    assert "has changed since" in project.cli("health").output


def test_logged_failures_with_no_case_are_known_gaps(project):
    project.cases(case("a"))
    project.cli("failures", "add", "Cancel it", "it refunded", "state", code=0)
    assert found("known_gaps") == {}


def test_mtbf_and_mttr_come_from_the_newest_runs(project):
    project.cases(case("a"))
    for days, result in zip(range(7, 0, -1), "PFFPFPF", strict=True):
        run("yes" if result == "P" else "no", days_ago=days)
    (figures,) = project.json("health", code=0)["agents"]
    assert figures["reliability"]["mtbf"]["in_trials"] == 7 / 4
    assert figures["reliability"]["mttr"]["mean_seconds"] == 1.5 * 86400
    assert health(runs=2).agents[0].reliability.mtbf.trials == 2


def test_imported_results_need_no_suite(project):
    assert "no runs yet" in project.cli("health", code=2).output
    rows = [{"task": "dead", "runs": [False] * 3}, {"task": "shaky", "runs": [True, False, True]}]
    project.cli("import", "results", project.write("r.jsonl", "\n".join(map(json.dumps, rows))))
    assert (list(found("never_passes")), list(found("flaky"))) == (["dead"], ["shaky"])
    assert "unknown agent" in project.cli("health", "--agent", "nobody", code=2).output


def test_an_edit_of_the_metadata_that_a_check_reads_counts_as_loosening(project):
    project.write("mine.py", "def short(output, case): return len(output) < case.metadata['most']")
    for most in (2, 9):
        project.cases(case("a", check_with="mine:short", metadata={"most": most}))
        run()

    (finding,) = (each for each in health().findings if each.kind == "loosened")
    assert "the metadata that check_with reads changed" in finding.cases[0].detail
