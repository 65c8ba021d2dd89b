import json
import os
import signal
import threading
from collections import Counter

import pytest

import trialbook
from projects import numbered, trials_of, wait_until
from servers import DROP, in_turn, model, reply, verdict


@pytest.fixture
def hang():
    """A function that returns only when the test is over."""
    over = threading.Event()
    yield lambda: over.wait() and DROP
    over.set()


def stop_at_call(project, server, calls, signal_number, *command):
    process = project.spawn(*command, "--json")
    wait_until(lambda: len(server.requests) == calls)
    process.send_signal(signal_number)
    return *process.communicate(timeout=60), process.returncode


def test_after_kill_9_resume_repeats_only_the_calls_in_flight(project, agent, hang):
    project.cases(*numbered(10))
    agent.answer = lambda request: reply() if request.json["input"] < "q5" else hang()

    stop_at_call(project, agent, 7, signal.SIGKILL, "run", "--repeats", 1, "--concurrency", 2)
    assert "5/10 pass (50.0%)  UNFINISHED" in project.cli("show", code=0).stdout
    stop_at_call(project, agent, 9, signal.SIGKILL, "resume")
    agent.answer = lambda request: reply()

    assert project.json("resume", code=0)["passed"] == 10
    calls = Counter(request.json["input"] for request in agent.requests)
    assert calls == {f"q{n}": 3 if n in (5, 6) else 1 for n in range(10)}
    assert not list(project.root.glob("evals/*.lock"))


def test_a_kill_between_the_two_judges_costs_only_the_strict_call(project, agent, provider, hang):
    project.cases(*numbered(1, rubric="x"))
    project.settings('[judge]\ncheap = "openai:cheap"\nstrict = "openai:strict"')
    provider.answer = model(lambda body: verdict("fail") if body["model"] == "cheap" else hang())
    stop_at_call(project, provider, 2, signal.SIGKILL, "run", "--repeats", 1)
    provider.answer = model(lambda body: verdict())

    project.cli("resume", code=0)

    assert [each.json["model"] for each in provider.requests] == ["cheap", "strict", "strict"]
    assert len(agent.requests) == 1


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_reports_what_it_has_and_exits_130(project, agent, hang, signal_number):
    project.cases(*numbered(1))
    agent.answer = lambda request: reply() if len(agent.requests) < 3 else hang()

    out, err, code = stop_at_call(project, agent, 3, signal_number, "run", "--concurrency", 1)

    run = json.loads(out)
    assert (code, run["passed"], run["pending"], err) == (130, 2, 1, "stopped: interrupted\n")


def test_a_run_in_progress_can_be_read_but_not_taken_over(project, agent, hang):
    project.cases(*numbered(1))
    agent.answer = lambda request: hang()
    process = project.spawn("run")
    wait_until(lambda: agent.requests)

    try:
        assert project.json("show", code=0)["pending"] == 3
        assert "in use by another process" in project.refusal("resume")
        assert "in use by another process" in project.refusal("grade")
    finally:
        process.kill()
        process.communicate()


FORKING_AGENT = """
import multiprocessing, os, signal, time

def answer(question):
    if not os.path.exists("worker"):
        worker = multiprocessing.get_context("fork").Process(target=time.sleep, args=[60])
        worker.start()
        with open("worker", "w") as file:
            file.write(str(worker.pid))
        os.kill(os.getpid(), signal.SIGKILL)
    return "ok"
"""


def test_a_forked_worker_that_outlives_a_killed_run_does_not_keep_its_lock(project):
    project.cases(*numbered(1))
    project.write("app.py", FORKING_AGENT)
    project.spawn("run", "--agent", "app:answer", "--repeats", 1, stdout=None, stderr=None).wait()

    try:
        wait_until(lambda: project.cli("resume").exit_code == 0, seconds=20)
    finally:
        os.kill(int((project.root / "worker").read_text()), signal.SIGKILL)


def test_resume_rerolls_neither_a_failure_nor_an_agents_error(project, agent):
    project.cases(*numbered(1))
    agent.answer = in_turn(reply("no"), DROP, reply())
    first = project.json("run", code=1)

    assert project.json("resume", "--errors", code=1) == first
    assert len(agent.requests) == 3


@pytest.fixture
def stopped_run(project, agent, provider):
    project.cases(*numbered(2, rubric="x"))
    project.settings('[agents.a]\nurl = "${AGENT_URL}"\nwatch.index = { command = "cat .index" }\n')
    project.write(".gitignore", ".index")
    project.write(".index", "1")
    project.write("app.py", "")
    project.commit()
    agent.answer = lambda request: reply(cost=1)
    project.cli("run", "--max-cost", 1, "--concurrency", 1, code=3)
    agent.requests.clear()


def add_setting(project, line):
    project.settings((project.root / "trialbook.toml").read_text() + line)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda project: project.commit(), "the commit"),
        (lambda project: project.write("app.py", "pass"), "uncommitted changes in app.py"),
        (lambda project: project.write(".index", "2"), "watch.index"),
        (lambda project: add_setting(project, 'model = "other"'), "the agent's settings"),
        (lambda project: add_setting(project, '[judge]\ncheap = "openai:x"'), "judge has changed"),
    ],
)
def test_resume_refuses_to_mix_two_agents_or_judges(project, agent, stopped_run, change, named):
    change(project)

    assert named in project.refusal("resume", "--max-cost", 9)
    assert not agent.requests


def test_resume_keeps_to_its_plan_whatever_became_of_the_suite(project, stopped_run):
    project.cases(*numbered(5, must_include="never"))
    project.write("agent.log", "noise")

    assert project.json("resume", "--max-cost", 9, code=0)["passed"] == 6


def test_a_stopped_run_can_be_graded_by_a_new_judge_and_then_finished(project, agent, stopped_run):
    add_setting(project, '[judge]\ncheap = "anthropic:claude-sonnet-5"')

    assert project.json("grade", code=3)["passed"] == 1
    run = project.json("resume", "--max-cost", 9, code=0)

    assert {trial["graded_by"] for trial in trials_of(run)} == {"claude-sonnet-5"}
    assert len(agent.requests) == 5
    assert project.json("show") == run


def test_agents_that_ran_together_are_resumed_together(project, agent):
    project.cases(*numbered(2))
    agent.answer = lambda request: reply(cost=1)
    project.cli("run", "--agent", f"{agent.url}/a", "--agent", f"{agent.url}/b", "--max-cost", 2)

    runs = project.json("resume", "--max-cost", 99, code=0)["runs"]

    assert [run["passed"] for run in runs] == [6, 6]
    assert Counter(request.path for request in agent.requests) == {"/a": 6, "/b": 6}


def test_a_run_of_a_function_is_resumed_by_handing_it_over_again(project):
    def answer(question):
        return reply(cost=1)

    trialbook.run(numbered(2), agent=answer, max_cost=1, concurrency=1)

    with pytest.raises(trialbook.UsageError, match="name it with --agent"):
        trialbook.resume(max_cost=9)
    assert trialbook.resume(agent=answer, max_cost=9).passed == 6
