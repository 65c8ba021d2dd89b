"""Coding trials on a real Dask scheduler and two workers, each with folders of its own."""

import json
import os
import subprocess
import sys

import pytest

from coding import FIX, write_task
from projects import trials_of, wait_until

QUIET = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@pytest.fixture
def cluster(tmp_path, workspaces):
    """The scheduler's address, and the workers' processes."""
    processes = []

    def start(name, *arguments):
        (folder := tmp_path / name).mkdir()
        env = os.environ | {"TRIALBOOK_CACHE": str(folder / "cache"), "WORKER_KEY": "canary-7f3a"}
        command = [sys.executable, "-m", *arguments, *QUIET]
        processes.append(subprocess.Popen(command, cwd=folder, env=env, stderr=subprocess.DEVNULL))

    def address():
        return (text := file.exists() and file.read_text()) and json.loads(text)["address"]

    file = tmp_path / "scheduler.json"
    start("scheduler", "distributed.cli.dask_scheduler", "--port", "0", "--scheduler-file", file)
    try:
        for name in ("one", "two"):
            options = ("--scheduler-file", file, "--nthreads", "1", "--no-nanny")
            start(name, "distributed.cli.dask_worker", *options)
        from distributed import Client

        with Client(wait_until(address), set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address(), processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_gives_a_local_runs_verdicts_though_a_worker_dies(calc, cluster, serve, tmp_path):
    address, workers = cluster

    def answer(request):
        if len(server.requests) == 4:
            workers[0].kill()
        return {}

    server = serve(answer)
    calc.write("tools/fix.sh", f"printenv KEY | tee key.txt; grep -q add && {FIX}; true")
    calc.settings(
        f"[agents.a]\nenv = {{ KEY = '${{WORKER_KEY}}' }}\ncommand = '''sh tools/fix.sh; "
        f"python -c 'import urllib.request as r; r.urlopen(\"{server.url}\")' '''\n"
    )
    write_task(calc, check="grep -q 'a + b' calc.py")
    write_task(calc, "other", prompt="Do something else.", check="grep -q 'a + b' calc.py")

    report = calc.json("run", "--cluster", address, "--repeats", 4, code=1)

    assert [trial["status"] for trial in trials_of(report)] == ["pass"] * 4 + ["fail"] * 4
    assert calc.sql("SELECT count(*), count(DISTINCT trial_id) FROM trials") == [(8, 8)]
    assert 8 <= len(server.requests) <= 9
    assert len(list(tmp_path.glob("two/cache/workspaces/g-*"))) == 1
    shown = calc.cli("show", "fix-add").stdout
    assert "[masked]" in shown
    assert "canary-7f3a" not in shown

    assert "WORKER_KEY, which is not set" in calc.refusal("run")
    calc.settings("[agents.a]\ncommand = 'true'\nenv = { KEY = '${NOBODYS_KEY}' }\n")
    assert "the worker tcp://" in calc.refusal("run", "--cluster", address)


def test_an_address_that_is_no_clusters_is_refused(calc):
    assert "dask scheduler" in calc.refusal("run", "--agent", "cmd:true", "--cluster", "ftp://x:1")
