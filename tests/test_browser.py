"""The app and the report file in a real browser."""

import json
import shutil
import threading
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from projects import numbered, wait_until
from servers import reply
from webapp import HOSTILE_AS_SHOWN, SCRIPT, Shop, hostile_runs, running_app

expect.set_options(timeout=60_000)

_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def browsing(home, path="", **options):
    """A page, which must log no error (a refusal by the policy is one) and load nothing else."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "the browser tests need chromium on the PATH"
    errors, asked = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_OFFLINE)
        page = browser.new_page(**options)
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: asked.append(request.url))
        page.goto(home + path)
        yield page
        browser.close()
    assert not errors
    assert all(url.startswith(home) for url in asked)


def press(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def test_every_page_is_reached_by_keyboard_and_fits_a_phone(project, agent, provider):
    Shop(project, agent, provider).good_then_bad()
    project.cli("failures", "add", "Refund", "Only apologised", "--layer", "specification", code=0)
    phone = {"viewport": {"width": 375, "height": 700}, "color_scheme": "dark"}

    with running_app() as app, browsing(app.url, **phone) as page:

        def shows(heading, words):
            expect(page.locator("h1")).to_contain_text(heading)
            expect(page.locator("main")).to_contain_text(words)
            assert page.evaluate("document.documentElement.scrollWidth") == 375, page.url

        shows("Worse since commit", "Make it warmer")
        expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 22)")
        page.keyboard.press("j")
        press(page, "Enter")
        shows("refund", "So sorry")
        press(page, "2")
        shows("Runs", "prompt")
        press(page, "c")
        shows("Worse", "Refunded.")
        press(page, "2")
        page.keyboard.press("j")
        press(page, "Enter")
        shows("2 of 4 cases passed", "pass^5")
        page.keyboard.press("/")
        page.keyboard.type("go away")
        press(page, "Enter")
        expect(page.locator("tbody th")).to_have_text(["polite"])
        page.keyboard.press("j")
        press(page, "Enter")
        press(page, "]")
        shows("polite", "it is curt")
        expect(page.locator("[aria-current=true]")).to_contain_text("Repeat 2")
        for key, heading, words in (
            ("3", "Cases by runs", "0/5"),
            ("4", "Agents", "Cost against pass rate"),
            ("5", "Review", "Does the answer meet this?"),
            ("6", "The judge", "judge calibrate"),
            ("7", "Health", "polite"),
            ("8", "Failure log", "Only apologised"),
        ):
            press(page, key)
            shows(heading, words)


def test_a_trial_is_labelled_by_keyboard_before_the_judges_verdict_shows(project, agent, provider):
    Shop(project, agent, provider).run("Refund.", "Begin")
    labels = project.root / "evals/labels.jsonl"

    with running_app() as app, browsing(app.url, "review") as page:
        if "polite" not in page.locator("h2").first.inner_text():
            press(page, "p")
        assert "it is curt" not in page.content()
        press(page, "f")
        press(page, "u")
        assert "Go away" not in labels.read_text()
        page.keyboard.press("n")
        page.keyboard.type("fair enough\n")
        page.keyboard.press("Escape")
        press(page, "p")
        expect(page.get_by_role("status")).to_contain_text("you: pass ✕ judge: fail it is curt")

    lines = map(json.loads, labels.read_text().splitlines())
    (line,) = (each for each in lines if each["output"] == "Go away")
    assert (line["human"], line["note"]) == ("pass", "fair enough")
    query = "SELECT passed, graded_by FROM results WHERE case_id = 'polite'"
    assert project.sql(query) == [(1, "human")]


def test_a_runs_page_follows_it_while_it_writes(project, agent):
    project.cases(*numbered(3))
    released = threading.Event()
    agent.answer = lambda request: (request.json["input"] == "q0" or released.wait(60)) and reply()

    with project.spawn("run", "--repeats", 1, "--concurrency", 1) as run:
        try:
            wait_until(lambda: len(agent.requests) == 2)
            with running_app() as app, browsing(app.url, "run") as page:
                expect(page.locator("main")).to_contain_text("2 of 3 trials pending")
                page.get_by_role("searchbox").fill("half typed")
                released.set()
                expect(page.locator("h1")).to_have_text("3 of 3 cases passed")
                expect(page.get_by_role("searchbox")).to_have_value("half typed")
        finally:
            released.set()
    assert run.returncode == 0


def assert_only_text(page):
    assert page.evaluate("window.ran") is None
    assert page.locator("img, main script").count() == 0
    assert not {"\x1b", "\u202e"} & set(page.content())


def test_hostile_text_stays_text_on_every_page(project, agent, provider):
    hostile_runs(project, agent, provider)
    label = {"id": SCRIPT, "input": "Hi", "output": SCRIPT, "criterion": SCRIPT, "human": "fail"}
    project.write("evals/labels.jsonl", json.dumps(label))
    project.cli("judge", "calibrate", code=1)
    project.cli("failures", "add", SCRIPT, SCRIPT, "--layer", "state", code=0)

    # Without the policy, so that it is the escaping that is tested.
    with running_app() as app, browsing(app.url, bypass_csp=True) as page:
        pages = "", "runs", "grid", "agents", "review", "judge", "health", "failures", "compare"
        for path in (*pages, "run"):
            page.goto(app.url + path)
            assert_only_text(page)
            assert path == "health" or SCRIPT in page.locator("main").text_content(), path
        with page.expect_navigation():
            page.locator("tbody th a").click()
        assert_only_text(page)
        assert page.title() == f"{SCRIPT} · trialbook"
        assert page.locator(".agent .prose").text_content() == HOSTILE_AS_SHOWN + "\ufffd"


def test_hostile_text_stays_text_in_the_report_files(project, agent, provider):
    hostile_runs(project, agent, provider)
    project.cli("report", "--html", "run.html", code=0)
    project.cli("report", "latest~1", "latest", "--html", "comparison.html", code=0)

    with browsing(project.root.as_uri(), "/run.html", bypass_csp=True) as page:
        for name in ("run.html", "comparison.html"):
            page.goto((project.root / name).as_uri())
            replies = page.locator("details .agent .prose")
            assert_only_text(page)
            assert replies.last.text_content() == HOSTILE_AS_SHOWN + "\ufffd"
            expect(replies.first).to_be_hidden()
            page.get_by_role("link", name=SCRIPT).click()
            expect(replies.first).to_be_visible()
