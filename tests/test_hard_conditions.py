"""Many writers, many trials, a full disk and a folder that cannot be written to."""

import json
import os
import resource
import shutil
import subprocess
import sys
import threading
import tracemalloc

import pytest

import trialbook
from projects import numbered
from servers import reply


def test_runs_that_make_and_share_one_database_all_finish(project):
    project.cases(*numbered(50))
    project.write("app.py", "async def answer(question): return 'ok'")

    processes = [project.spawn("run", "--agent", "app:answer") for _ in range(3)]

    assert [(each.communicate(timeout=90)[1], each.returncode) for each in processes] == [
        ("", 0)
    ] * 3
    assert (
        project.sql("SELECT count(*), count(output) FROM trials GROUP BY run_id")
        == [(150, 150)] * 3
    )


def test_two_runs_and_a_review_write_at_once_and_lose_no_row(project, agent, provider):
    project.cases(*numbered(10, rubric="x"))
    reviewed = project.json("run", "--repeats", 1, code=0)["run_id"]
    project.cases(*numbered(100))
    both_running = threading.Barrier(3)

    def answer(request):
        if request.json["input"] == "q0":
            both_running.wait(60)
        return reply()

    agent.answer = answer
    processes = [project.spawn("run", "--repeats", 1, "--concurrency", 1) for _ in range(2)]
    both_running.wait(60)

    project.cli("review", reviewed, input="p" * 10, code=0)

    assert [each.communicate(timeout=90)[1] for each in processes] == ["", ""]
    assert project.sql("SELECT count(*) FROM trials WHERE status = 'pass'") == [(210,)]
    assert project.sql("SELECT count(*) FROM agreement") == [(10,)]


def test_memory_does_not_grow_with_the_replies(project):
    async def answer(question):
        return "ok" + question * 30_000

    def peak_bytes(cases):
        tracemalloc.start()
        try:
            trialbook.run(numbered(cases), agent=answer, repeats=1)
            trialbook.grade(suite=numbered(cases))
            assert project.json("show")["passed"] == cases
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak_bytes(1)
    # 300 more replies are over 30 MB.
    assert peak_bytes(320) - peak_bytes(20) < 2_000_000


def test_a_full_disk_stops_the_run_and_loses_nothing(project, agent):
    project.cases(*numbered(30))
    agent.answer = lambda request: reply("ok" * 50_000)

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_500_000, 1_500_000))

    process = project.spawn("run", "--repeats", 1, "--concurrency", 1, preexec_fn=small_disk)
    (message,) = process.communicate(timeout=60)[1].splitlines()

    assert process.returncode == 3
    assert "free space" in message
    assert 0 < project.json("show")["passed"] == len(agent.requests) - 1
    assert project.json("resume", code=0)["passed"] == 30
    assert len(agent.requests) == 31


@pytest.fixture
def read_only(project, agent):
    """Runs a command, with an ordinary user's rights, on a finished run in a read-only folder."""
    project.cases(*numbered(1))
    project.cli("run", code=0)
    agent.requests.clear()
    without_privileges = []
    if os.geteuid() == 0:
        if not shutil.which("setpriv"):
            pytest.skip("root needs setpriv to give up its right to write anywhere")
        without_privileges = ["setpriv", "--bounding-set=-dac_override"]
    (evals := project.root / "evals").chmod(0o555)
    yield lambda *arguments: subprocess.run(
        [*without_privileges, sys.executable, "-m", "trialbook", *arguments],
        capture_output=True,
        text=True,
    )
    evals.chmod(0o755)


def test_a_read_only_folder_is_refused_before_any_call(read_only, agent):
    for command in (["run"], ["run", "--db", "evals/new.db"], ["grade"]):
        done = read_only(*command)

        (message,) = done.stderr.splitlines()
        assert (done.returncode, agent.requests) == (2, [])
        assert "--db" in message


def test_results_in_a_read_only_folder_can_be_shown(read_only):
    done = read_only("show", "--json")

    assert done.stderr == ""
    assert json.loads(done.stdout)["passed"] == 3
