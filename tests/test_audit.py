import pytest
from pytest import approx

from batch_server import BatchProvider
from mock_judges import CHEAP, STRICT, judge_with, passes_good, reading, run_answers
from projects import numbered
from servers import Response
from trialbook.api.reading import sql

ANSWERS = ["good"] * 8 + ["sly", "bad"]


def fooled(asked):
    return passes_good(asked) or (asked["model"] == CHEAP and asked["answer"] == "sly")


@pytest.fixture
def run(project, agent, provider):
    judge_with(provider, fooled)
    result = run_answers(project, agent, ANSWERS)
    provider.requests.clear()
    return result


def test_it_shows_where_the_judges_differ_and_what_the_ladder_saved(project, provider, run):
    audit = project.json("judge", "audit", code=0)
    assert [request.json["model"] for request in provider.requests] == [STRICT] * 9
    assert (audit["agreed"], audit["only_ladder_passed"], audit["strict_pass_rate"]) == (9, 1, 0.8)
    assert [each["case_id"] for each in audit["differences"]] == ["c8"]
    costs = [audit[key] for key in ("cost", "ladder_cost", "strict_cost", "saved")]
    assert costs == approx([0.081, 0.027, 0.09, 0.063])
    assert project.json("show") == run
    text = project.cli("judge", "audit").stdout
    assert "DIFFERS c8 repeat 1: Is right." in text and "saved $0.0630 (70.0%)" in text
    assert "this audit cost $0.00" in text and "this judge is not calibrated" in text


def test_agreement_below_the_bar_exits_1_and_errors_exit_3(project, provider, run):
    judge_with(provider, lambda asked: "prose")
    assert project.json("judge", "audit", code=3)["errors"] == 9
    judge_with(provider, lambda asked: False)
    assert project.json("judge", "audit", code=1)["only_ladder_passed"] == 9


def test_checks_are_not_run_again_and_their_failures_are_not_judged(project, agent, provider):
    project.write("own.py", "def check(*_):\n    open('calls', 'a').write('x')\n    return True\n")
    run_answers(project, agent, ["good", "bad"], must_include="good", check_with="own:check")
    calls = (project.root / "calls").read_text()
    assert project.json("judge", "audit", code=0)["trials"] == 1
    assert (project.root / "calls").read_text() == calls


def test_resume_finishes_an_audit_that_a_spent_quota_stopped(project, provider, run):
    spent = Response({"error": {"type": "billing_error", "message": "no credit"}}, 402)
    judge_with(provider, lambda asked: spent if asked["task"] == "q4" else fooled(asked))
    text = project.cli("judge", "audit", "--concurrency", 1, code=3).stdout
    assert "UNFINISHED, 6 of 10" in text and f"trialbook resume {run['run_id']}" in text
    assert sql("SELECT finished FROM runs") == [{"finished": 1}]
    judge_with(provider, fooled)
    assert "agrees with the ladder on 9 of 10" in project.cli("resume", code=0).stdout
    assert len(provider.requests) == 5


@pytest.mark.parametrize("collect", [("resume",), ("judge", "audit")])
def test_a_batch_is_collected_later_and_paid_for_once(project, provider, run, collect):
    batches = provider.answer = BatchProvider(reading(fooled))
    batches.held = True
    assert project.json("judge", "audit", "--batch", "--no-wait", code=3)["pending"] == 9
    batches.held = False
    result = project.json(*collect, code=0)
    audit = result.get("audit", result)
    assert (len(batches.batched), batches.direct, audit["agreed"]) == (9, [], 9)
    assert (audit["cost"], audit["strict_cost"]) == approx((0.0405, 0.09))


def test_a_gate_on_a_few_cases_is_not_the_run_to_audit_or_review(project, agent, provider):
    project.cases(*numbered(2, rubric="x", tags="smoke"), {"id": "z", "input": "z", "rubric": "x"})
    project.cli("baseline", code=0)
    whole = project.json("gate", "--allow-inconclusive", code=0)["run_id"]
    project.cli("gate", "--set", "smoke", "--allow-inconclusive", code=0)

    assert project.json("judge", "audit")["run_id"] == project.json("review")["run_id"] == whole
