import json
import signal
import socket

import pytest

from projects import numbered
from trialbook.api.reviewing import review
from webapp import App, Shop, running_app


@pytest.fixture
def app(project, agent):
    project.cases(*numbered(1))
    project.cli("run", code=0)
    with running_app() as app:
        yield app


def test_serve_prints_a_loopback_address_and_ends_cleanly_on_ctrl_c(project, app):
    with project.spawn("serve", "--port", 0, "--json") as process:
        try:
            served = App(json.loads(process.stdout.readline())["url"])
            assert "1 of 1 case passed" in served.get().text
        finally:
            process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate()[1]

    assert process.returncode == 130
    assert served.host.startswith("127.0.0.1:")
    assert served.prefix != app.prefix
    assert len(served.prefix.strip("/")) >= 32


@pytest.mark.parametrize("target", ["/", "/runs", "/0123/runs", "/%C3%A9/", "//runs", "/%0A"])
def test_nothing_is_shown_without_the_token(app, target):
    answer = app.ask("GET", target)

    assert answer.status == 403
    assert "trialbook serve" in answer.html
    assert app.prefix not in answer.html


def test_a_name_that_only_resolves_to_this_machine_is_refused(app):
    def status(host):
        return app.ask("GET", app.prefix, {"Host": host}).status

    assert {status(host) for host in ("example.com", "localhost.example.com", "")} == {403}
    assert {status(host) for host in (app.host, "localhost:9000", "[::1]:9000")} == {200}


def test_only_the_apps_own_pages_may_give_a_label(project, agent, provider):
    Shop(project, agent, provider).run("Refund.", "Begin")
    form = f"item={review().next_key}&label=fail"

    with running_app() as app:

        def post(**headers):
            headers["Content-Type"] = "application/x-www-form-urlencoded"
            return app.ask("POST", f"{app.prefix}review", headers, form).status

        others = ("null", "http://example.com", "http://127.0.0.1:1")
        assert {post(), *(post(Origin=origin) for origin in others)} == {403}
        app.get("review", item=form[5:].partition("&")[0], label="fail")
        assert review().labelled == 0
        assert post(Origin=f"http://{app.host}") == 303
    assert review().labelled > 0


def test_every_answer_carries_a_strict_policy_and_sets_no_cookie(app):
    for answer in (app.get(), app.get("nowhere", 404), app.ask("GET", "/")):
        policy = answer.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy
        assert "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
        assert answer.headers["Cache-Control"] == "no-store"
        assert "Set-Cookie" not in answer.headers


def test_a_port_in_use_is_one_clear_line(project, app):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        (line,) = project.refusal("serve", "--port", port).splitlines()

    assert f"port {port}: it is in use; name another with --port" in line


def test_a_missing_database_is_one_clear_line_and_is_not_made(project):
    (line,) = project.refusal("serve", "--port", 0).splitlines()

    assert "no runs yet" in line
    assert not (project.root / "evals").exists()


def test_an_unknown_run_case_or_agent_is_a_helpful_404(app):
    assert '"r404" is neither a run nor a git revision' in app.get("run", 404, run="r404").text
    assert 'did you mean "c0"?' in app.get("trial", 404, case="c00").text
    assert "its last is 3" in app.get("trial", 404, case="c0", repeat=4).text
    assert 'unknown agent "other"' in app.get("grid", 404, agent="other").text
    assert "See the runs" in app.get("nowhere", 404).text


@pytest.mark.parametrize("value", ["%00", "%ED%A0%BD", "-1", "--help", "%C2%B2", "9" * 5000])
def test_nonsense_in_an_address_is_never_an_internal_error(app, value):
    fields = {
        "": ["agent", "run"],
        "runs": ["page"],
        "grid": ["search", "page"],
        "run": ["run", "search", "tag", "result"],
        "trial": ["case", "case=c0&repeat"],
        "compare": ["before"],
        "review": ["run"],
    }
    for page, names in fields.items():
        for name in names:
            status = app.ask("GET", f"{app.prefix}{page}?{name}={value}").status
            assert status in (200, 404), (page, name)
