import itertools
import re
import signal
import threading
from collections import Counter

import pytest

from batch_server import EXPIRED, INVALID, MISSING, NO_CREDIT, OVERLOADED, BatchProvider
from projects import numbered, trials_of, wait_until
from servers import DROP, Response, in_turn, model, prompt_text, reply, verdict
from trialbook.engine import batching, courier
from trialbook.providers import batches

JUDGES = {
    "anthropic": ("anthropic:claude-haiku-4-5", "anthropic:claude-opus-5"),
    "openai": ("openai:gpt-6-luna", "openai:gpt-6.2-sol"),
}
on_both = pytest.mark.parametrize("api", JUDGES, indirect=True)
RUN = ("run", "--repeats", 1, "--batch")
# 1,200 tokens in and 120 out, at half of the list price.
CHEAP, STRICT = 0.0009, 0.0045


@pytest.fixture
def api(request, project, agent, provider, monkeypatch):
    """Six cases with a rubric, an agent whose every reply differs, and a batch API."""
    cheap, strict = JUDGES[getattr(request, "param", "anthropic")]
    project.settings(f'[judge]\ncheap = "{cheap}"\nstrict = "{strict}"\n')
    project.cases(*numbered(6, rubric="It is polite."))
    replies = itertools.count()
    agent.answer = lambda request: reply(f"Reply\u2028{next(replies)}")
    monkeypatch.setattr(courier, "_FIRST_POLL_SECONDS", 0.001)
    provider.answer = BatchProvider()
    return provider.answer


def asked_about(body):
    return re.search(r"\nq(\d+)\n", prompt_text(body))[1]


def is_strict(body):
    return "opus" in body["model"] or "sol" in body["model"]


def fails_odd_cases(body):
    number = asked_about(body)
    return verdict("fail" if int(number) % 2 else "pass", reason=f"about q{number}")


def assert_each_was_asked_once(api, report):
    asked = Counter((is_strict(body), asked_about(body)) for body in api.batched)
    assert asked == Counter([*((False, n) for n in "012345"), *((True, n) for n in "135")])
    assert not api.direct
    assert [(trial["status"], trial["reason"]) for trial in trials_of(report)] == [
        ("fail" if n % 2 else "pass", f"about q{n}") for n in range(6)
    ]


@on_both
def test_the_ladder_takes_two_rounds_whose_results_come_in_any_order(project, api):
    api.write = fails_odd_cases

    assert_each_was_asked_once(api, project.json(*RUN, code=1))
    assert [len(batch.requests) for batch in api.batches] == [6, 3]


@on_both
def test_a_batch_costs_half(project, api):
    api.write = fails_odd_cases

    direct = project.json("run", "--repeats", 1)["judge_cost"]

    assert project.json(*RUN)["judge_cost"] == pytest.approx(direct / 2)


def test_a_price_from_the_settings_is_halved_too(project, api):
    project.settings('[judge]\ncheap = "openai:ours"\n[prices.ours]\ninput = 10\noutput = 0\n')

    assert project.json(*RUN, code=0)["judge_cost"] == pytest.approx(6 * 0.006)


@on_both
@pytest.mark.parametrize("moment", ["before the id is stored", "while waiting"])
def test_no_request_is_paid_twice_after_a_kill(project, agent, api, moment):
    api.write, api.held = fails_odd_cases, True
    killed = threading.Event()
    if moment == "before the id is stored":
        api.on_created = lambda batch: killed.wait(60) and None
    with project.spawn(*RUN) as process:
        if moment == "while waiting":
            assert any("safe to leave" in line for line in process.stderr)
        wait_until(lambda: api.batches)
        process.kill()
    killed.set()
    api.held = False

    assert_each_was_asked_once(api, project.json("resume", code=1))
    assert len(agent.requests) == 6


def test_ctrl_c_leaves_the_batch_for_resume(project, api):
    api.write, api.held = fails_odd_cases, True
    with project.spawn(*RUN) as process:
        assert any("safe to leave" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert "to finish: trialbook resume" in process.stdout.read()
    api.held = False

    assert process.returncode == 130
    assert_each_was_asked_once(api, project.json("resume", code=1))


@on_both
def test_no_wait_leaves_at_once_and_each_resume_takes_what_has_ended(project, api):
    api.write, api.held = fails_odd_cases, True
    api.on_created = lambda batch: setattr(api, "held", True)

    assert project.json("run", "--repeats", 1, "--no-wait", code=3)["pending"] == 6
    assert "still out in a batch" in project.cli("resume", "--no-wait", code=3).stdout
    api.held = False
    assert project.json("resume", "--no-wait", code=3)["passed"] == 3
    api.held = False
    assert_each_was_asked_once(api, project.json("resume", "--no-wait", code=1))


@on_both
@pytest.mark.parametrize("lost", [DROP, Response("Bad gateway", 502)], ids=["dropped", "502"])
def test_a_batch_whose_confirmation_is_lost_is_found_among_other_peoples(project, api, lost):
    theirs = {f"theirs-{n}": {"model": "m", "messages": [{"content": "\nq1\n"}]} for n in range(6)}
    others = [api.add(theirs)]
    api.write = fails_odd_cases

    def lose(batch):
        others.extend(api.add(theirs) for _ in range(3))
        return lost

    api.on_created = lose
    report = project.json(*RUN, code=1)

    api.batches = [batch for batch in api.batches if batch not in others]
    assert_each_was_asked_once(api, report)


@on_both
def test_a_batch_that_never_arrived_is_sent_again_only_after_time_to_show(
    project, provider, api, monkeypatch
):
    def is_submission(request):
        return request.method == "POST" and request.path.endswith("/batches")

    api.write = fails_odd_cases
    provider.answer = lambda request: DROP if is_submission(request) else api(request)
    project.cli(*RUN, "--no-wait", code=3)
    provider.answer = api

    project.cli("resume", "--no-wait", code=3)
    assert not api.batches
    monkeypatch.setattr(batches, "_SETTLING_SECONDS", 0)
    assert_each_was_asked_once(api, project.json("resume", code=1))


@pytest.mark.parametrize("status", [400, 500])
def test_a_provider_that_takes_no_batch_stops_the_run(project, provider, api, monkeypatch, status):
    monkeypatch.setattr(batches, "_SETTLING_SECONDS", 0)
    refusal = Response({"error": {"message": "not today"}}, status)
    provider.answer = lambda request: refusal if request.method == "POST" else api(request)

    assert "not today" in project.json(*RUN, code=3)["stopped"]
    provider.answer = api
    assert project.json("resume", code=0)["passed"] == 6


@on_both
@pytest.mark.parametrize(
    "fate", [EXPIRED, OVERLOADED, MISSING, "Fine."], ids=["expired", "errored", "missing", "prose"]
)
def test_an_item_without_a_verdict_is_asked_once_more_and_then_is_an_error(project, api, fate):
    fates = {"0": in_turn(fate, verdict()), "1": in_turn(fate)}
    api.write = lambda body: fates.get(asked_about(body), lambda _: verdict())(body)

    trials = trials_of(project.json(*RUN, code=3))

    assert [trial["status"] for trial in trials[:3]] == ["pass", "error", "pass"]
    assert trials[1]["blame"] == "judge"
    assert [len(batch.requests) for batch in api.batches] == [6, 2]
    api.write = lambda body: verdict()
    assert project.json("resume", "--errors", code=0)["passed"] == 6
    assert [len(batch.requests) for batch in api.batches] == [6, 2, 1]


def test_unusable_answers_are_paid_for(project, api):
    api.write = lambda body: "Fine."

    assert project.json(*RUN, code=3)["judge_cost"] == pytest.approx(12 * CHEAP)


@on_both
def test_an_invalid_request_is_not_asked_again(project, api):
    api.write = lambda body: INVALID

    assert project.json(*RUN, code=3)["errors"] == 6
    assert len(api.batches) == 1


def test_one_criterions_error_waits_for_the_others_without_being_asked_again(project, api):
    project.cases({"id": "c", "input": "q0", "rubric": ["It is polite.", "It is short."]})

    def write(body):
        if "polite" in prompt_text(body):
            return INVALID
        return verdict() if is_strict(body) else verdict(confidence="low")

    api.write, api.held = write, True
    api.on_created = lambda batch: setattr(api, "held", True)
    project.cli(*RUN, "--no-wait", code=3)
    for _ in range(2):
        api.held = False
        report = project.json("resume", "--no-wait", code=3)

    assert (report["errors"], report["pending"], len(api.batched)) == (1, 0, 3)


@on_both
def test_a_spent_quota_stops_the_run_and_keeps_what_was_answered(project, api):
    api.write = lambda body: verdict() if asked_about(body) in "01" else NO_CREDIT

    report = project.json(*RUN, code=3)

    assert "quota is spent" in report["stopped"]
    assert (report["passed"], report["pending"], len(api.batches)) == (2, 4, 1)
    api.write = lambda body: verdict()
    assert project.json("resume", code=0)["passed"] == 6
    assert len(api.batched) == 10


@pytest.mark.parametrize(
    ("api", "status", "said"),
    [
        ("anthropic", "cancelled", "cancelled"),
        ("openai", "cancelled", "cancelled"),
        ("openai", "failed", "token_limit_exceeded"),
        ("openai", "shelved", "unknown status"),
    ],
    indirect=["api"],
)
def test_a_batch_that_was_cancelled_or_refused_is_not_sent_again_unasked(
    project, api, status, said
):
    api.on_created = lambda batch: setattr(batch, "status", status)

    report = project.json(*RUN, code=3)

    assert said in report["stopped"]
    assert (report["pending"], len(api.batches)) == (6, 1)


def test_waiting_outlasts_a_providers_passing_faults(project, provider, api):
    polls = in_turn(DROP, Response("Bad gateway", 502), Response("<html>"), None)
    provider.answer = lambda r: (r.path.endswith("batch_0") and polls(r)) or api(r)

    assert project.json(*RUN, code=0)["passed"] == 6
    assert len(api.batches) == 1


def test_a_batch_that_this_key_cannot_see_is_not_paid_again(project, api):
    api.held = True
    project.cli(*RUN, "--no-wait", code=3)
    api.batches.clear()

    assert "not known to this key" in project.json("resume", code=3)["stopped"]
    assert not api.batches


def test_the_key_is_not_sent_to_the_address_that_a_batch_names(project, provider, serve, api):
    elsewhere = serve(lambda request: {})

    def answer(request):
        answered = api(request)
        is_batch = isinstance(answered, dict) and "results_url" in answered
        return answered | {"results_url": elsewhere.url} if is_batch else answered

    provider.answer = answer

    project.cli(*RUN, code=0)
    assert not elsewhere.requests


def test_grade_takes_over_a_batch_that_is_out_and_then_costs_nothing(project, api):
    api.write, api.held = fails_odd_cases, True
    project.cli(*RUN, "--no-wait", code=3)
    api.held = False

    assert project.json("grade", "--batch")["judge_cost"] == pytest.approx(6 * CHEAP + 3 * STRICT)
    again = project.json("grade", "--batch", code=1)

    assert again["judge_cost"] == 0
    assert_each_was_asked_once(api, again)


def test_equal_questions_are_sent_and_paid_once(project, agent, api):
    agent.answer = lambda request: reply("The same")

    report = project.json("run", "--batch", "--agent", agent.url, "--agent", f"{agent.url}/b")

    assert [run["passed"] for run in report["runs"]] == [18, 18]
    assert sum(run["judge_cost"] for run in report["runs"]) == pytest.approx(6 * CHEAP)
    assert len(api.batched) == 6


def test_a_batch_holds_no_more_than_the_budget_allows(project, agent, api):
    project.cases(*numbered(40, rubric="It is polite."))

    report = project.json(*RUN, "--max-cost", 10 * CHEAP, "--concurrency", 1, code=3)

    assert "budget" in report["stopped"]
    assert 10 <= len(api.batched) == report["passed"] <= 12
    assert report["judge_cost"] == pytest.approx(len(api.batched) * CHEAP)
    assert len(agent.requests) <= 15


def test_a_large_round_is_split(project, api, monkeypatch):
    monkeypatch.setattr(batching, "MOST_REQUESTS", 4)

    assert project.json(*RUN, code=0)["passed"] == 6
    assert [len(batch.requests) for batch in api.batches] == [4, 2]


def test_a_judge_with_no_batch_api_is_asked_directly(project, serve, api):
    chat = model(lambda body: verdict(confidence="low"))
    local = serve(lambda request: chat(request) if request.body else Response("Not found", 404))
    project.settings(f'[judge.cheap]\nmodel = "openai:small"\nbase_url = "{local.url}/v1"\n')

    result = project.cli(*RUN, code=0)

    assert "has no batch API" in result.stderr
    assert [is_strict(body) for body in api.batched] == [True] * 6
