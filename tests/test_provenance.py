import socket
import subprocess
import sys
from pathlib import Path

import pytest

from projects import numbered, wait_until
from trialbook.system.ports import free_port

MCP_SERVER = str(Path(__file__).with_name("mcp_server.py"))


@pytest.fixture(autouse=True)
def one_case(project, agent):
    project.cases(*numbered(1))


def watch(project, what):
    project.settings(f'[agents.a]\nurl = "${{AGENT_URL}}"\nwatch.it = {{ {what} }}')


def watched(project):
    return project.json("run", "--repeats", 1, code=0)["watched"]["it"]


def test_a_run_records_its_commit_and_changes_and_keeps_out_of_git(project, monkeypatch):
    project.write("my app.py", "")
    sha = project.commit()
    run = project.json("run")
    assert (run["git_sha"], run["git_branch"], run["uncommitted"]) == (sha, "main", [])
    assert project.git("status", "--porcelain") == ""

    project.write("my app.py", "pass")
    project.write("prompts/new.md", "")
    project.write("run.log", "")
    monkeypatch.setenv("GIT_DIR", "/set/by/a/hook")

    assert project.json("run")["uncommitted"] == ["my app.py", "prompts/new.md"]


def test_watched_files_change_with_their_text_and_not_their_line_ends(project):
    watch(project, 'files = ["prompts/*.md", "index"]')
    project.write("prompts/a.md", "Be brief.\n")
    project.write("index/vectors.bin", b"\0\xff")
    before = watched(project)
    assert list(before) == ["prompts/a.md", "index/vectors.bin"]

    project.write("prompts/a.md", "Be brief.\r\n")
    assert watched(project) == before
    project.write("index/vectors.bin", b"\0\xfe")
    assert [name for name, _ in watched(project).items() - before.items()] == ["index/vectors.bin"]


def test_a_watched_command_changes_with_what_it_prints(project):
    watch(project, 'command = "cat VERSION"')
    project.write("VERSION", "1")
    before = watched(project)
    project.write("VERSION", "2")

    assert watched(project) != before


def test_an_mcp_servers_tools_are_recorded_alike_over_http_and_stdio(project):
    project.write("description", "Finds an order.")
    port = free_port()
    with subprocess.Popen([sys.executable, MCP_SERVER, str(port)]) as server:
        try:
            wait_until(lambda: listens(port))
            watch(project, f'mcp = "http://127.0.0.1:{port}/mcp"')
            before = watched(project)
        finally:
            server.kill()
    project.write("description", "Finds a parcel.")
    watch(project, f'mcp = ["{sys.executable}", "{MCP_SERVER}"]')

    after = watched(project)

    assert list(before) == list(after) == ["create_refund", "lookup_order"]
    assert [before[name] == after[name] for name in before] == [True, False]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.parametrize(
    ("what", "cause"),
    [
        ('files = "prompts/*.md"', 'no file matches "prompts/*.md"'),
        ('command = "cat VERSION"', "exit code 1"),
        ('mcp = "./no-such-server"', "No such file"),
        ("""mcp = "sh -c 'exit 1'" """, "cannot list the MCP server's tools"),
        ('mcp = "${AGENT_URL}/mcp"', "cannot list the MCP server's tools"),
    ],
)
def test_what_cannot_be_watched_is_refused_and_not_recorded_as_nothing(project, agent, what, cause):
    agent.close()
    watch(project, what)

    (message,) = project.refusal("run").splitlines()

    assert message.startswith("error: watch.it: ")
    assert cause in message
