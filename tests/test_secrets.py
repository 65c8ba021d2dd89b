import json

import pytest

from projects import numbered
from servers import Response, model, reply, verdict

CANARY = "canary-7f3a"


@pytest.fixture
def leaks(project, monkeypatch):
    """Runs a command and then every report, and returns the places that hold the canary."""
    monkeypatch.setenv("AGENT_TOKEN", CANARY)
    project.cases(*numbered(1, rubric="x"))

    def search(*run):
        commands = [run, ("check", "--call", *run[1:]), ("grade",), ("show", "c0"), ("history",)]
        said = {
            command: project.cli(*command).output + project.cli(*command, "--json").output
            for command in commands
        }
        said |= {f.name: f.read_text("latin-1") for f in project.root.glob("evals/results.db*")}
        assert "[masked]" in said["results.db"]
        return [place for place, text in said.items() if CANARY in text]

    return search


def echo(request):
    return request.headers["Authorization"]


@pytest.mark.parametrize(
    "answer",
    [
        lambda r: reply(echo(r), {"name": "a", "arguments": {echo(r): [echo(r)]}}, model=echo(r)),
        lambda r: Response(f"{'x' * 576}{echo(r)}", 500),
        lambda r: f"not JSON: {echo(r)}",
    ],
)
@pytest.mark.parametrize("token", ["${AGENT_TOKEN}", CANARY])
def test_a_headers_value_is_stored_and_shown_nowhere(
    project, agent, provider, leaks, answer, token
):
    project.settings(f"""
        [agents.a]
        url = "${{AGENT_URL}}"
        headers = {{ Authorization = "Bearer {token}" }}
        watch.env = {{ command = "env | grep AGENT_T" }}
    """)
    agent.answer = answer

    assert leaks("run") == []
    assert echo(agent.requests[0]) == f"Bearer {CANARY}"
    assert not any(CANARY.encode() in request.body for request in provider.requests)


@pytest.mark.parametrize("address", ["http://me:{0}@{1}/", "http://{1}/?api_key={0}"])
def test_credentials_in_an_address_are_not_stored(project, agent, provider, leaks, address):
    project.commit()
    project.git("remote", "add", "origin", f"https://user:{CANARY}@example.com/repo.git")
    agent.answer = lambda request: reply(f"Your password is {CANARY}")

    assert leaks("run", "--agent", address.format(CANARY, agent.url.removeprefix("http://"))) == []


def test_a_variable_that_a_command_names_is_masked(project, provider, leaks):
    assert leaks("run", "--agent", 'cmd:echo "$AGENT_TOKEN"') == []


def test_a_key_that_the_agent_only_inherits_is_masked(project, provider, leaks):
    assert leaks("run", "--agent", "cmd:env") == []


def test_the_judges_key_is_masked(project, agent, provider, leaks, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", CANARY)
    provider.answer = model(lambda body: verdict("fail", reason=f"I was given {CANARY}"))

    assert leaks("run") == []


def test_a_refusal_that_quotes_a_program_is_masked(project, leaks):
    project.settings("""
        [agents.a]
        url = "http://127.0.0.1:${TRIALBOOK_PORT}/"
        start = "echo bad key $AGENT_TOKEN; exit 1"
    """)

    assert "exit code 1: bad key [masked]" in project.refusal("run", "--no-judge")


def test_checks_see_a_leaked_secret_and_new_checks_never_see_its_mask(project, agent, monkeypatch):
    monkeypatch.setenv("AGENT_TOKEN", CANARY)
    project.settings('[agents.a]\nurl = "${AGENT_URL}"\nheaders = { X-Id = "${AGENT_TOKEN}" }')
    project.cases(*numbered(1, must_not_include="canary-"))
    agent.answer = lambda request: json.dumps(reply(CANARY))

    assert project.trial()["status"] == "fail"
    assert project.json("grade", code=1)["failed"] == 1
    project.cases(*numbered(1, must_not_include="canary"))
    assert "a secret was masked in this reply" in project.cli("grade", code=3).stdout


def test_what_is_typed_beside_a_dollar_sign_is_not_stored_and_a_keyword_is_no_key(project, agent):
    project.settings(f"""
        [agents.a]
        url = "${{AGENT_URL}}"
        headers = {{ Cookie = "sid={CANARY}; user=${{WHO:-me}}" }}
        request = {{ q = "$input", password = "pa$${CANARY}", keywords = "about shipping" }}
    """)
    project.cases(*numbered(1))
    agent.answer = lambda request: reply("shipping is ok")

    project.trial()

    assert project.sql("SELECT output FROM trials") == [("shipping is ok",)]
    assert not any(CANARY in f.read_text("latin-1") for f in project.root.glob("evals/results.db*"))


def test_a_model_or_version_that_a_variable_names_is_recorded(project, agent, monkeypatch):
    monkeypatch.setenv("MODEL", "claude-sonnet-5")
    monkeypatch.setenv("APP_VERSION", "2026.08.1")
    project.cases({"id": "a", "input": "x", "must_include": "ok"})
    project.settings("""
        [agents.a]
        url = "${AGENT_URL}"
        request = { input = "$input", model = "${MODEL}" }
        reset = "echo $APP_VERSION"
    """)
    agent.answer = lambda request: reply(model=request.json["model"], version="2026.08.1")

    run = project.json("run", code=0)

    assert (run["agent_model"], run["agent_version"]) == ("claude-sonnet-5", "2026.08.1")
