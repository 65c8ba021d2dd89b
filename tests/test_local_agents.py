"""Agents that are a function, a command, or a model with a prompt; and those that we start."""

import json
import os
import signal
import sys

import pytest

import trialbook
from projects import is_running, numbered, wait_until
from servers import Response, completion, model

CONVERSATION = {"id": "a", "turns": ["one", "two"], "must_not_include": "sorry"}
MESSAGES = [
    {"role": "user", "content": "one"},
    {"role": "assistant", "content": "ok"},
    {"role": "user", "content": "two"},
]


@pytest.fixture(autouse=True)
def one_case(project):
    project.cases(*numbered(1))


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("def answer(q): return 'ok'", "all checks passed"),
        ("async def answer(q): return {'output': 'ok', 'tool_calls': []}", "all checks passed"),
        ("def answer(q): print('noise'); return 'ok\\ud83d'", "all checks passed"),
        ("def answer(q): return {'output': 'ok', 'extra': object()}", "all checks passed"),
        ("import asyncio\ndef answer(q): return asyncio.run(asyncio.sleep(0, 'ok'))", "all checks"),
        ("import asyncio\nA = asyncio.run(asyncio.sleep(0, 'ok'))\nanswer = lambda q: A", "all ch"),
        ("def answer(q): raise KeyError('ok')", "KeyError: 'ok'"),
        ("import json\ndef answer(q): return json.loads(q)", "(char 0) (at app.py:2)"),
        ("def answer(q): raise SystemExit(0)", "SystemExit: 0"),
        ("def answer(q): raise TimeoutError('mine')", "TimeoutError: mine"),
        ("def answer(q): return next(iter(()))", "StopIteration"),
        ("def answer(q): pass", "the function returned None"),
        ("def answer(q): yield 'ok'", "must return text or JSON data"),
        ("def answer(q): return {'output': (c for c in 'ok')}", "must return text or JSON data"),
        ("def answer(q): return 'ok' * 6_000_000", "larger than the limit"),
    ],
)
def test_a_function_answers_or_errs(project, source, expected):
    project.write("app.py", source)

    assert expected in project.trial("--agent", "app:answer")["reason"]


@pytest.mark.parametrize(
    ("agent", "cause"),
    [
        ("app:anser", 'did you mean "answer"?'),
        ("missing:answer", 'cannot import "missing"'),
        ("../app.py:answer", "lies outside the project"),
        ("app:idle", "must take the input"),
        ("app:needy", "must take the input"),
    ],
)
def test_a_function_that_cannot_be_called_is_refused(project, agent, cause):
    project.write("app.py", "def answer(q): ...\ndef idle(): ...\ndef needy(q, user): ...")

    assert cause in project.refusal("run", "--agent", agent)


def test_what_a_functions_child_prints_stays_out_of_the_json(project):
    project.write("my-agent/app.py", "import os\ndef answer(q): os.system('echo x'); return 'ok'")

    process = project.spawn("run", "--agent", f"{project.root}/my-agent/app.py:answer", "--json")

    assert json.loads(process.communicate(timeout=60)[0])["passed"] == 3


def test_a_function_that_hangs_holds_up_neither_the_run_nor_the_exit(project):
    project.write("app.py", "import time\ndef answer(q): time.sleep(300)")

    process = project.spawn("run", "--agent", "app:answer", "--timeout", 0.1)

    assert "agent: timed out after 0.1 s" in process.communicate(timeout=60)[0]
    assert process.returncode == 3


def test_a_function_gets_the_conversation_in_the_form_that_it_asks_for(project):
    seen = []

    def run(function, case=CONVERSATION):
        trialbook.run(case, agent=function, repeats=1)
        return seen[-1]

    assert run(lambda q: seen.append(q) or "ok") == MESSAGES
    assert run(lambda q, messages: seen.append((q, messages)) or "ok") == ("two", MESSAGES)
    assert run(lambda q, session_id: seen.append((q, session_id)) or "ok") == ("two", seen[-2][1])
    assert run(lambda messages, session_id: seen.append(messages) or "ok") == MESSAGES
    lone = run(lambda messages: seen.append(messages) or "ok", numbered(1))
    assert lone == [{"role": "user", "content": "q0"}]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('test "$(cat)" = q0 && echo ok', "all checks passed"),
        ("""echo log; echo '{"output": "no"}'; echo ok >&2""", "missing phrase"),
        ("""printf 'log\\n{\\n "output": "no",\\n "x": "ok"\\n}\\n'""", "missing phrase"),
        ("""echo "{'output': 'no', 'x': 'ok'}" """, "printed a Python dict"),
        ("""echo '{"status": "ok"}'""", "all checks passed"),
        ("printf 'ok\\377'", "all checks passed"),
        ("echo ok; echo broke >&2; exit 4", "exit code 4: broke"),
        ("true", "the command printed nothing"),
        ("yes ok", "larger than the limit"),
        ("yes log | head -c 30000000 >&2; echo ok", "all checks passed"),
    ],
)
def test_a_command_answers_or_errs(project, line, expected):
    assert expected in project.trial("--agent", f"cmd:{line}")["reason"]


def test_a_command_gets_a_conversation_as_json_and_may_ignore_a_long_input(project):
    project.cases(CONVERSATION)
    assert project.trial("--agent", "cmd:cat > given; echo ok")["status"] == "pass"
    assert json.loads((project.root / "given").read_text()) == MESSAGES

    project.cases({"id": "a", "input": "x" * 1_000_000, "must_equal": "ok"})
    assert project.trial("--agent", "cmd:echo ok")["status"] == "pass"


@pytest.mark.parametrize(
    ("rest", "options", "status"),
    [
        ("echo ok", [], "pass"),
        ("while :; do echo ok; sleep 0.05; done", ["--timeout", 0.3], "error"),
    ],
)
def test_no_child_of_a_command_outlives_its_trial(project, rest, options, status):
    line = f"cmd:for n in 1 2 3; do (sleep 300 & echo $! >> children) done; {rest}"
    listed = project.write("children", "")

    assert project.trial("--agent", line, *options)["status"] == status

    children = listed.read_text().split()
    assert len(children) == 3 or status == "error"  # A loaded machine can time out sooner.
    wait_until(lambda: not any(map(is_running, children)))


def daemon_of_a_passed_trial(project, options=""):
    project.write(
        "agent.py",
        f"""import subprocess, sys
sleeper = [sys.executable, "-uc", "import time; print(); time.sleep(300)"]
daemon = subprocess.Popen(sleeper, stdout=subprocess.PIPE, start_new_session=True, {options})
daemon.stdout.readline()
print("ok", daemon.pid)""",
    )
    line = f"cmd:{sys.executable} agent.py"
    assert project.trial("--agent", line)["status"] == "pass"
    return int(project.sql("SELECT output FROM trials")[0][0].split()[1])


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_child_that_leaves_the_process_group_ends_with_its_trial(project):
    daemon = daemon_of_a_passed_trial(project)
    wait_until(lambda: not is_running(daemon))


def test_a_daemon_that_keeps_a_commands_output_open_does_not_hold_up_the_trial(project):
    os.kill(daemon_of_a_passed_trial(project, "env={}"), signal.SIGKILL)


def test_whatever_a_function_raises_is_its_trials_error(project):
    project.write("app.py", "import pytest\ndef answer(question): pytest.fail('no')")
    trial = project.trial("--agent", "app:answer")
    assert (trial["status"], trial["reason"]) == ("error", "Failed: no (at app.py:2)")


def test_no_child_of_a_command_outlives_a_killed_run(project):
    process = project.spawn("run", "--repeats", 1, "--agent", "cmd:sleep 300 & echo $! > pid; wait")
    pid_file = project.root / "pid"
    child = wait_until(lambda: pid_file.exists() and pid_file.read_text().strip())

    process.kill()
    process.communicate()

    wait_until(lambda: not is_running(child))


@pytest.mark.parametrize("name", ["anthropic:claude-haiku-4-5", "openai:gpt-4o"])
def test_a_model_with_a_system_prompt_is_an_agent(project, provider, name):
    project.cases(CONVERSATION)
    project.settings(f'[agents.a]\nchat = "{name}"\nsystem_file = "prompt.md"')
    project.write("prompt.md", "Be brief.")
    provider.answer = model(lambda body: "ok")

    run = project.json("run", "--repeats", 1, code=0)

    assert provider.requests[-1].json["messages"][-3:] == MESSAGES
    assert b"Be brief." in provider.requests[-1].body
    assert (run["agent_model"], run["input_tokens"]) == (name.partition(":")[2], 2400)
    assert run["agent_cost"] > 0
    assert list(run["watched"]) == ["system prompt"]


def test_a_models_cut_off_answer_is_an_error_that_is_still_paid_for(project, provider):
    provider.answer = lambda request: Response(
        completion(request.path, request.json, "ok") | {"stop_reason": "max_tokens"}
    )

    trial = project.trial("--agent", "anthropic:claude-haiku-4-5")

    assert (trial["status"], trial["cost"]) == ("error", 0.0018)


SERVER = """
import http.server, os, pathlib
class Agent(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"output": "ok"}')
    do_GET = do_POST
pathlib.Path("pid").write_text(str(os.getpid()))
http.server.HTTPServer(("127.0.0.1", int(os.environ["TRIALBOOK_PORT"])), Agent).serve_forever()
"""


@pytest.mark.parametrize("ready", ["", 'ready = "http://127.0.0.1:${TRIALBOOK_PORT}/health"'])
def test_start_launches_the_agent_and_stops_it_afterwards(project, ready):
    project.write("server.py", SERVER)
    project.settings(f"""
        [agents.a]
        url = "http://127.0.0.1:${{TRIALBOOK_PORT}}/"
        start = "{sys.executable} server.py"
        {ready}
    """)

    project.cli("run", code=0)

    wait_until(lambda: not is_running((project.root / "pid").read_text()))


def test_a_start_that_fails_or_would_be_bypassed_is_refused(project, agent):
    start = '[agents.a]\nurl = "${AGENT_URL}"\nstart = '
    project.settings(f'{start}"true"')
    assert "something already listens" in project.refusal("run")
    agent.close()

    project.settings(f'{start}"echo no module >&2; exit 1"')
    assert "failed with exit code 1: no module" in project.refusal("run")
    project.settings(f'{start}"sleep 300"\nstart_timeout = 0.1')
    assert "was not up 0.1 s after `start`" in project.refusal("run")


def test_reset_runs_before_each_trial_and_one_trial_at_a_time(project):
    project.settings('[agents.a]\ncommand = "printf A >> log; echo ok"\nreset = "printf r >> log"')

    project.cli("run", "--concurrency", 3, code=0)

    assert (project.root / "log").read_text() == "rArArA"


def test_a_failed_reset_is_the_harnesss_error_and_can_be_redone(project):
    project.settings('[agents.a]\ncommand = "echo ok"\nreset = "test -e seeded"')
    assert project.json("run", code=3)["errors_by_blame"] == {"harness": 3}
    project.write("seeded", "")

    assert project.json("resume", "--errors", code=0)["passed"] == 3


def test_a_sample_call_meets_the_users_own_check_too(project):
    project.write("mine.py", "def never(output): return 'too short'")
    project.cases({"id": "a", "input": "x", "check_with": "mine:never"})
    assert (
        "fail: mine:never: too short" in project.cli("check", "--call", "--agent", "cmd:cat").stdout
    )


def test_a_projects_modules_replace_none_that_trialbook_needs(project, provider):
    for name in ("email", "http", "tempfile", "calendar", "platform", "queue", "regex", "rich"):
        project.write(f"{name}.py", "")
    project.write("app.py", "def answer(question): return 'refund'")
    project.cases({"id": "a", "input": "Hi", "must_match": "ref+", "rubric": "It is kind."})

    run = project.spawn("run", "--agent", "app:answer")
    printed, errors = run.communicate()

    assert run.returncode == 0, errors
    assert "3 passed" in printed


def test_a_hidden_module_is_named_and_an_installed_one_gives_way(project):
    project.write("calendar.py", "def book(question): return 'booked'")
    project.write("app.py", "from calendar import book")
    project.write("junitparser.py", "def answer(question): return 'booked'")
    project.cases({"id": "a", "input": "Hi", "must_include": "booked"})

    refused = project.spawn("run", "--agent", "app:book")
    _, errors = refused.communicate()
    shadowing = project.spawn("run", "--agent", "junitparser:answer")
    shadowing.communicate()

    assert refused.returncode == 2
    assert "hide the project's calendar" in errors
    assert shadowing.returncode == 0


def test_an_agent_and_a_check_may_name_types_that_only_a_type_checker_imports(project):
    project.write("app.py", "def answer(question: Text) -> Reply: return 'refund'")
    project.write("checks.py", "def refunds(output: Text) -> Answer: return output == 'refund'")
    project.cases({"id": "a", "input": "Hi", "check_with": "checks:refunds"})

    assert project.trial("--agent", "app:answer")["status"] == "pass"
