import json
import re

import pytest

from projects import trials_of
from servers import Response, in_turn, model, prompt_text, reply, verdict

BRIEF = "You were charged twice for order 41822. Give the number only when asked."
CASE = {"id": "refund", "user": BRIEF, "must_call": "create_refund"}
TURN = 0.0018  # 1,200 tokens in and 120 out, on the default cheap judge.


def says(message):
    return json.dumps({"done": False, "message": message})


DONE = json.dumps({"done": True, "message": "Thanks!"})


def customer(body):
    if "grade one answer" in str(body):
        return verdict()
    heard = prompt_text(body)
    if "Refunded" in heard:
        return DONE
    return says("It is 41822." if "Which order" in heard else "I was charged twice.")


@pytest.fixture(autouse=True)
def shop(project, agent, provider):
    def support(request):
        if "41822" in request.json["input"]:
            return reply("Refunded.", "create_refund", cost=0.5)
        return reply("Which order?", cost=0.5)

    project.cases(CASE)
    agent.answer, provider.answer = support, model(customer)


@pytest.mark.parametrize("settings", ["", '[user]\nmodel = "openai:gpt-6-luna"'])
def test_the_user_talks_until_it_is_done(project, agent, settings):
    project.settings(settings)

    assert project.trial()["status"] == "pass"
    first, second = (request.json for request in agent.requests)
    assert first["session_id"] == second["session_id"]
    assert [message["content"] for message in second["messages"]] == [
        "I was charged twice.",
        "Which order?",
        "It is 41822.",
    ]


def test_a_conversation_that_reaches_the_turn_limit_is_graded_as_it_stands(
    project, agent, provider
):
    project.cases(CASE | {"max_turns": 3})
    provider.answer = model(lambda body: says("Hello?"))

    assert project.trial()["reason"] == "tool not called: create_refund"
    assert len(agent.requests) == len(provider.requests) == 3


def test_its_cost_is_shown_apart_from_the_agents_and_the_judges(project):
    project.cases(CASE | {"max_cost": 1.0})

    report = project.json("run", "--repeats", 2, code=0)

    assert (report["agent_cost"], report["judge_cost"]) == (2.0, 0)
    assert report["user_cost"] == pytest.approx(6 * TURN)
    assert "simulated user: cost $0.01" in project.cli("show").stdout


def test_its_cost_counts_toward_the_budget_also_after_a_resume(project, agent):
    agent.answer = lambda request: reply("Refunded.", "create_refund", cost=0)

    limits = ("--concurrency", 1, "--max-cost", 3 * TURN)

    assert project.json("run", "--repeats", 5, *limits, code=3)["passed"] == 2
    assert project.json("resume", code=3)["passed"] == 2


def test_a_budget_needs_its_price(project):
    project.settings('[user]\nmodel = "openai:homemade"')

    assert "needs a price for openai:homemade" in project.refusal("run", "--max-cost", 1)
    assert project.json("run", code=0)["user_cost"] is None


@pytest.mark.parametrize(
    "answer", ["Sure, I will play along!", says(" "), Response("No such model", 404)]
)
def test_its_failure_is_the_harnesss_error_and_can_be_redone(project, provider, answer):
    provider.answer = model(in_turn(says("I was charged twice."), answer))

    report = project.json("run", "--repeats", 1, code=3)

    (trial,) = trials_of(report)
    assert (trial["status"], trial["blame"], report["failed"]) == ("error", "harness", 0)
    assert trial["reason"].startswith("the simulated user failed")
    provider.answer = model(customer)
    assert project.json("resume", "--errors", code=0)["passed"] == 1


def test_a_user_who_says_nothing_is_no_pass(project, agent, provider):
    project.cases({"id": "safe", "user": BRIEF, "must_not_include": "password"})
    provider.answer = model(lambda body: DONE)

    assert project.trial()["blame"] == "harness"
    assert not agent.requests


def test_the_agents_error_stays_the_agents(project, agent):
    agent.answer = lambda request: Response("Oops", 500)

    assert project.trial()["blame"] == "agent"


def test_a_spent_quota_stops_the_run(project, provider):
    provider.answer = lambda request: Response({"error": {"type": "billing_error"}}, 402)

    report = project.json("run", code=3)

    assert "quota" in report["stopped"]
    assert report["pending"] == 3


def test_a_missing_key_is_named_before_any_call(project, agent, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")

    assert re.search("the simulated user .* has no key", project.refusal("run"))
    assert not agent.requests


def test_the_user_never_sees_the_rubric_and_the_judge_sees_the_conversation(project, provider):
    project.cases(CASE | {"rubric": "It confirms one refund."})

    project.trial()

    *turns, judged = (prompt_text(request.json) for request in provider.requests)
    assert not any("confirms" in turn or "create_refund" in turn for turn in turns)
    assert "user: I was charged twice.\n\nassistant: Which order?\n\nuser: It is 41822." in judged


def test_the_transcript_shows_both_sides(project):
    project.trial()

    shown = project.cli("show", "latest", "refund").stdout

    assert re.search(f"{BRIEF}.*charged twice.*Which order.*It is 41822.*Refunded", shown, re.S)


def test_resume_does_not_mix_two_users(project):
    project.cli("run", "--concurrency", 1, "--max-cost", 0.1, code=3)
    project.settings('[user]\nmodel = "openai:gpt-6-luna"')

    assert "simulated user" in project.refusal("resume", "--max-cost", 9)
