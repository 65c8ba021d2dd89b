import json

from projects import numbered
from servers import DROP, Response, in_turn, model, reply


def test_grade_applies_todays_checks_calls_no_agent_and_keeps_earlier_verdicts(project, agent):
    project.cases(*numbered(1, must_include="$50"))
    first = project.json("run", "--repeats", 1, code=1)
    project.cases(*numbered(1))

    graded = project.json("grade", code=0)

    assert (graded["run_id"], graded["passed"], len(agent.requests)) == (first["run_id"], 1, 1)
    assert project.sql("SELECT passed FROM results") == [(1,)]
    assert project.sql("SELECT verdict, shown FROM verdicts ORDER BY shown") == [
        ("fail", 0),
        ("pass", 1),
    ]


def test_grade_judges_what_a_run_left_ungraded_and_keeps_agents_errors(project, agent, provider):
    project.cases(*numbered(1, rubric="x"))
    agent.answer = in_turn(DROP, reply())
    project.cli("run", "--no-judge", code=3)

    run = project.json("grade", code=3)

    assert (run["passed"], run["errors_by_blame"], run["finished"]) == (2, {"agent": 1}, True)
    assert (len(agent.requests), len(provider.requests)) == (3, 1)


def test_a_case_whose_input_changed_keeps_its_old_checks(project, agent):
    project.cases(*numbered(3, must_include="never"))
    project.cli("run", code=1)
    same, edited, _ = numbered(3)
    project.cases(same, edited | {"input": "another question"})

    run = project.json("grade", code=1)

    assert [case["passed"] for case in run["results"]] == [True, False, False]
    assert [note.rpartition(": ")[2] for note in run["notes"]] == ["c1", "c2"]
    project.cases(edited | {"input": "another question"})
    assert "`trialbook run` makes new trials" in project.refusal("grade")


def test_grade_finds_the_suite_that_the_run_read(project, agent, monkeypatch):
    project.settings("")
    suite = project.write("more/refunds.jsonl", json.dumps(numbered(1, must_include="never")[0]))
    project.cli("run", "more/refunds.jsonl", code=1)
    suite.write_text(json.dumps(numbered(1)[0]))
    monkeypatch.chdir(suite.parent)

    project.cli("grade", code=0)


def test_a_grading_that_stops_hides_no_finished_one_and_can_be_resumed(project, agent, provider):
    project.cases(*numbered(1, must_include="never"))
    project.cli("run", code=1)
    project.cases(*numbered(1, rubric="x"))
    working, provider.answer = provider.answer, model(lambda body: Response({}, 402))

    assert project.json("grade", code=3)["pending"] == 3
    assert project.json("show")["failed"] == 3
    provider.answer = working
    assert project.json("resume", code=0)["passed"] == 3
    assert project.json("show")["passed"] == 3


def test_a_check_that_broke_is_redone_without_calling_the_agent(project, agent):
    project.write("mine.py", "def check(output): return open('wanted').read() == output")
    project.cases(*numbered(1, check_with="mine:check"))
    assert project.json("run", code=3)["errors_by_blame"] == {"harness": 3}
    project.write("wanted", "ok")

    assert project.json("resume", "--errors", code=0)["passed"] == 3
    assert len(agent.requests) == 3
