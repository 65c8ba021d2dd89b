import os
import sys

import pytest
from hypothesis import settings

from projects import Project
from servers import Server, model, reply, verdict

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

pytest_plugins = ["coding"]

# Slow checks against real programs run only when named: pytest tests/real
collect_ignore = ["real"]

_OUTSIDE = ("ANTHROPIC_", "OPENAI_", "LANGFUSE_", "AGENT_", "TRIALBOOK_", "GIT_", "GITHUB_")


@pytest.fixture(autouse=True)
def own_environment(monkeypatch):
    """No test may reach a real provider, or depend on the settings of whoever runs it."""
    for name in list(os.environ):
        if name.startswith(_OUTSIDE):
            monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "tests")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "tests@example.com")


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty project, as the working directory."""
    (root := tmp_path / "project").mkdir()
    monkeypatch.chdir(root)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    before = set(sys.modules)
    yield Project(root)
    for name in sys.modules.keys() - before:
        if str(vars(sys.modules[name]).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def serve():
    """Starts loopback servers, which end with the test."""
    servers = []

    def start(answer):
        servers.append(Server(answer))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture
def agent(serve, monkeypatch):
    """The agent at AGENT_URL. Set its `answer` to change what it says."""
    server = serve(lambda request: reply())
    monkeypatch.setenv("AGENT_URL", server.url)
    return server


@pytest.fixture
def provider(serve, monkeypatch):
    """Both model providers, as a judge that passes everything. Set `answer = model(...)`."""
    server = serve(model(lambda body: verdict()))
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-anthropic-key")
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-openai-key")
    return server
