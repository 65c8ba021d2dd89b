"""A throwaway project, and the command line run in it."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from trialbook.cli.main import cli

_SHARED = Path(__file__).resolve().parents[2] / "shared"


def shared_data(name):
    """A path under the public data sets, which are kept beside the checkout and not in it."""
    if not (path := _SHARED / "data" / name).exists():
        pytest.skip(f"needs the public data in ../shared/data/{name}")
    return path


def wait_until(condition, seconds=60):
    """Waits for something that another process or thread does, and returns what it found."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.01)
    return found


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


def numbered(count, **fields):
    """Cases c0, c1 … that ask q0, q1 … and, unless other fields are given, want to hear "ok"."""
    checks = fields or {"must_include": "ok"}
    return [{"id": f"c{n}", "input": f"q{n}", **checks} for n in range(count)]


def trials_of(report):
    return [trial for case in report["results"] for trial in case["trials"]]


class Project:
    def __init__(self, root):
        self.root = root

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def cases(self, *cases):
        return self.write("evals/cases.jsonl", "".join(json.dumps(case) + "\n" for case in cases))

    def settings(self, text):
        return self.write("trialbook.toml", text)

    def cli(self, *arguments, code=None, input=None):
        """Runs a command in this process. `code` is the exit code that it must end with."""
        result = CliRunner().invoke(cli, list(map(str, arguments)), input, catch_exceptions=False)
        assert code in (None, result.exit_code), f"exit {result.exit_code}\n{result.output}"
        return result

    def json(self, *arguments, code=None):
        result = self.cli(*arguments, "--json", code=code)
        assert result.stdout, result.output
        return json.loads(result.stdout)

    def refusal(self, *arguments):
        """What a command says when it refuses to run."""
        return self.cli(*arguments, code=2).stderr

    def trial(self, *arguments):
        """The trial of a run of one case, once."""
        (trial,) = trials_of(self.json("run", "--repeats", 1, *arguments))
        return trial

    def sql(self, query):
        return [tuple(row.values()) for row in self.json("sql", query, code=0)["rows"]]

    def spawn(self, *arguments, **options):
        """Starts a command as a process of its own."""
        command = [sys.executable, "-P", "-m", "trialbook", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, cwd=self.root, **pipes | options)

    def git(self, *arguments):
        done = subprocess.run(["git", *arguments], cwd=self.root, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, message="Change something"):
        if not (self.root / ".git").exists():
            self.git("init", "--initial-branch=main")
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")
