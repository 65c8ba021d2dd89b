import gzip
import itertools
import json
import threading
import time

import pytest

from projects import numbered, trials_of
from servers import DROP, Response, in_turn, reply

AT_ONCE = {"Retry-After": "0"}


@pytest.fixture(autouse=True)
def a_case_that_any_reply_would_pass(project):
    project.cases(*numbered(1, must_not_include="sorry"))


def test_each_repeat_is_a_call_of_its_own(project, agent):
    answers = itertools.cycle([reply("fine"), reply("sorry")])
    agent.answer = lambda request: next(answers)

    report = project.cli("run", "--repeats", 4, code=1).stdout

    assert "FLAKY c0 2/4  deterministic: forbidden phrase: sorry" in report
    assert len({request.headers["Trialbook-Trial"] for request in agent.requests}) == 4


def test_a_conversation_carries_its_messages_and_one_session(project, agent):
    project.cases({"id": "a", "turns": ["one", "two"], "must_include": "ok"})

    project.cli("run", "--repeats", 2, "--concurrency", 1, code=0)

    first, second, third, _ = (request.json for request in agent.requests)
    assert second["input"] == "two"
    assert [message["content"] for message in second["messages"]] == ["one", "ok", "two"]
    assert first["session_id"] == second["session_id"] != third["session_id"]


def test_another_request_and_reply_shape(project, agent):
    project.cases({"id": "a", "input": '$session_id "x"', "must_call": "get", "must_equal": "hi"})
    project.settings("""
        [agents.a]
        url = "${AGENT_URL}/ask"
        headers = { X-Team = "${AGENT_TEAM:-support}", content-type = "text/json" }
        request = { question = "Q: $input", chat = { history = "$messages" }, stream = false }
        response = { output = "answer.text", tool_calls = "steps[].tool" }
    """)
    agent.answer = lambda request: {"answer": {"text": "hi"}, "steps": [{"tool": "get"}]}

    assert project.trial()["status"] == "pass"
    (request,) = agent.requests
    assert (request.path, request.headers["X-Team"]) == ("/ask", "support")
    assert request.headers.get_all("Content-Type") == ["text/json"]
    assert request.json == {
        "question": 'Q: $session_id "x"',
        "chat": {"history": [{"role": "user", "content": '$session_id "x"'}]},
        "stream": False,
    }


def flood():
    yield b'{"output": "'
    yield from itertools.repeat(b"x" * 1_000_000, 100)
    yield b'"}'


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (Response({"output": "oops"}, 500), "HTTP 500"),
        (Response("down", 503), "HTTP 503"),
        (Response("", 307, {"Location": "/elsewhere"}), "use the address /elsewhere"),
        (DROP, "the connection was dropped"),
        ("<html>", "not JSON"),
        ("", "not JSON"),
        pytest.param("[" * 100_000, "nested deeper", id="deep"),
        ({"output": None}, 'no "output"'),
        ('{"output": NaN}', 'no "output"'),
        ([], 'no "output"'),
        ({"output": "ok", "tool_calls": "get"}, "not a list"),
        ({"output": "ok", "tool_calls": [{"tool": "get"}]}, 'no "name"'),
        (Response(flood()), "larger than the limit of 10 MB"),
        (Response(gzip.compress(b" " * 11_000_000), 200, {"Content-Encoding": "gzip"}), "larger"),
    ],
)
def test_a_bad_answer_is_the_agents_error_and_is_not_retried(project, agent, answer, cause):
    agent.answer = lambda request: answer

    trial = project.trial()

    assert (trial["status"], trial["blame"], len(agent.requests)) == ("error", "agent", 1)
    assert cause in trial["reason"]


def test_an_agent_that_trickles_is_timed_out(project, agent):
    def trickle():
        while True:
            yield b" "
            time.sleep(0.01)

    agent.answer = lambda request: Response(trickle())

    assert project.trial("--timeout", 0.2)["reason"] == "timed out after 0.2 s"


def test_errors_stay_in_the_denominator(project, agent):
    project.cases(*numbered(10))
    agent.answer = in_turn(reply(), DROP)

    run = project.json("run", "--repeats", 1, code=3)

    assert (run["passed"], run["errors"], run["trials"], run["pass_rate"]) == (1, 9, 10, 0.1)
    assert "1 passed, 0 failed, 9 errors (9 agent)" in project.cli("show").stdout


def test_one_pass_and_two_errors_is_not_a_reliable_case(project, agent):
    agent.answer = in_turn(reply(), DROP)

    run = project.json("run", code=3)

    assert (run["pass_pow_k"]["3"], run["passed_cases"], run["errors"]) == (0, 0, 2)


def test_half_a_surrogate_pair_and_terminal_codes_are_graded_stored_and_shown(project, agent):
    project.cases({"id": "a", "input": "x", "must_equal": "b"})
    agent.answer = lambda request: json.dumps(reply("a\ud83d\x1b[2J\n::error::x", "\ud83d"))

    shown = [project.cli("run", code=1), project.cli("show", "a", code=0)]
    shown.append(project.cli("sql", "SELECT output FROM trials", code=0))

    for result in shown:
        assert "a\ufffd" in result.stdout
        assert "\x1b" not in result.stdout
        assert "::error" not in [line.strip()[:7] for line in result.stdout.splitlines()]
    assert project.json("show", "a")["failed"] == 3


def test_no_more_calls_are_in_flight_than_the_concurrency(project, agent):
    project.cases(*numbered(6))
    together, room = threading.Barrier(3), threading.Semaphore(3)

    def answer(request):
        if not room.acquire(blocking=False):
            return reply("too many")
        together.wait(60)
        room.release()
        return reply()

    agent.answer = answer

    project.cli("run", "--concurrency", 3, code=0)


@pytest.mark.parametrize("status", [429, 503])
def test_a_rate_limit_is_waited_out(project, agent, status):
    asked_at = []
    answers = in_turn(Response("", status, {"Retry-After": "0.2"}), reply())
    agent.answer = lambda request: asked_at.append(time.monotonic()) or answers(request)

    assert project.trial()["status"] == "pass"
    assert asked_at[1] - asked_at[0] >= 0.2


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (Response("", 429, AT_ONCE), "still rate limited"),
        (Response("", 429, {"Retry-After": "3600"}), "asks us to wait 3600 s"),
        (Response("bad key", 401), "refuses our key (HTTP 401: bad key)"),
    ],
)
def test_an_agent_that_turns_us_away_stops_the_run_for_resume(project, agent, answer, cause):
    project.cases(*numbered(20))
    agent.answer = lambda request: answer

    run = project.json("run", code=3)

    assert cause in run["stopped"]
    assert run["pending"] == 60 > len(agent.requests)
    agent.answer = lambda request: reply()
    assert project.json("resume", code=0)["passed"] == 60


def test_a_403_for_one_case_is_that_cases_error(project, agent):
    project.cases(*numbered(3))
    agent.answer = lambda request: Response("", 403) if request.json["input"] == "q1" else reply()

    run = project.json("run", "--repeats", 7, code=3)

    assert [trial["status"] for trial in trials_of(run)[::7]] == ["pass", "error", "pass"]
    assert (run["errors"], run["pending"]) == (7, 0)


def test_an_agent_that_is_down_leaves_its_trials_pending(project, agent):
    agent.close()

    report = project.cli("run", code=3).stdout

    assert "UNFINISHED" in report
    assert report.count("the agent cannot be reached") == 1
    assert "3 pending" in report


def test_the_reply_names_the_model_the_version_and_false_claims(project, agent):
    project.cases(*numbered(2, must_equal="q0"))
    agent.answer = lambda request: reply(
        request.json["input"], model="m-2026", version="v7", claimed_done=True
    )

    run = project.json("run", "--model", "a label", code=1)

    assert (run["agent_model"], run["agent_version"], run["false_done_rate"]) == (
        "m-2026",
        "v7",
        0.5,
    )
    assert run["agent_cost"] is None
