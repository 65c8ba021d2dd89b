"""JUnit, Markdown, the step summary and alerts, each read back by a parser that is not ours."""

import re
import threading
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st
from junitparser import Error, Failure, JUnitXml, Skipped
from markdown_it import MarkdownIt

from projects import numbered, wait_until
from servers import Response, in_turn, model, reply
from trialbook.report.findings import Finding, Findings
from trialbook.report.junit import junit_xml
from trialbook.report.markdown import markdown_text

OUR_TAGS = {
    *("h3", "p", "ul", "li", "strong", "code", "pre", "blockquote", "details", "summary"),
    *("table", "thead", "tbody", "tr", "th", "td"),
}
FILES = ("--junit", "out/junit.xml", "--markdown", "report.md")


class Rendered(HTMLParser):
    """Markdown as a page: its tags, and its text within and outside code."""

    def __init__(self, markdown):
        super().__init__()
        self.tags, self.prose, self.code, self._in_code = [], "", "", False
        self.feed(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self._in_code |= tag == "code"

    def handle_endtag(self, tag):
        self._in_code &= tag != "code"

    def handle_data(self, text):
        if self._in_code:
            self.code += text
        else:
            self.prose += text


def junit_cases(project, name="out/junit.xml"):
    suites = JUnitXml.fromfile(str(project.root / name))
    return {case.name: case for suite in suites for case in suite}


def unpassed(project):
    return {name: type(c.result[0]) for name, c in junit_cases(project).items() if c.result}


def markdown_of(project):
    return (project.root / "report.md").read_text()


def test_junit_has_a_test_for_each_case_and_tells_failures_from_errors(project, agent, provider):
    project.cases(*numbered(4), {"id": "judged", "input": "q0", "rubric": "Kind"})
    flaky = in_turn(reply("ok"), reply("no"), reply("ok"))
    answers = {"q0": reply("ok"), "q1": reply("Sorry, no."), "q2": Response("down", 500)}
    agent.answer = lambda request: answers.get(request.json["input"]) or flaky(request)
    provider.answer = model(lambda body: "no verdict")

    project.cli("run", *FILES, code=1)

    cases = junit_cases(project)
    kinds = {name: [type(each) for each in case.result] for name, case in cases.items()}
    assert kinds == {"c0": [], "c1": [Failure], "c2": [Error], "c3": [Failure], "judged": [Error]}
    (failure,) = cases["c1"].result
    assert (
        failure.message == "deterministic: missing phrase: ok" and failure.message in failure.text
    )
    assert "| q1" in failure.text and "| Sorry, no." in failure.text
    assert cases["c3"].result[0].text.startswith("FLAKY 2/3")
    totals = JUnitXml.fromfile(str(project.root / "out/junit.xml"))
    assert (totals.tests, totals.failures, totals.errors, totals.skipped) == (5, 2, 2, 0)


def test_an_ungraded_case_is_an_error_and_not_a_pass_or_a_skip(project, agent):
    project.cases(*numbered(1, rubric="Kind"))

    project.cli("run", "--no-judge", *FILES, code=3)

    assert isinstance(junit_cases(project)["c0"].result[0], Error)
    assert markdown_of(project).startswith("### trialbook: no decision, 0/1 cases pass (unfin")


def test_markdown_opens_on_the_outcome_and_lists_what_failed(project, agent):
    project.cases(*numbered(2), {"id": "refund", "input": "Refund", "must_call": "create_refund"})

    project.cli("run", *FILES, code=1)

    text = markdown_of(project)
    assert text.startswith("### trialbook: failed, 2/3 cases pass\n")
    assert "- **FAIL 0/3** `refund`: `deterministic: tool not called: create_refund`" in text
    assert "66.7%" in text and Rendered(text).tags.count("details") == 2


@pytest.mark.parametrize("command", ["resume", "grade", "show"])
def test_a_stored_run_is_reported_too(project, agent, command):
    project.cases(*numbered(2))
    project.cli("run", code=0)

    project.cli(command, *FILES, code=0)

    assert [case.is_passed for case in junit_cases(project).values()] == [True, True]
    assert "passed, 2/2" in markdown_of(project)


def test_each_agent_has_its_own_suite(project):
    project.cases(*numbered(1))

    project.cli("run", "--agent", "cmd:echo ok", "--agent", "cmd:echo no", *FILES, code=1)

    suites = JUnitXml.fromfile(str(project.root / "out/junit.xml"))
    assert {each.name: each.failures for each in suites} == {"cmd:echo ok": 0, "cmd:echo no": 1}


def test_a_refused_run_leaves_no_old_pass_standing(project, agent):
    project.cases(*numbered(1))
    project.cli("run", *FILES, code=0)
    project.cases({"id": "c0", "input": "q", "must_inclde": "ok"})

    project.cli("run", *FILES, code=2)

    assert "must_inclde" in junit_cases(project)["trialbook"].result[0].message
    assert markdown_of(project).startswith("### trialbook: no decision")


@pytest.mark.parametrize(("end", "reason"), [("kill", "not finish"), ("terminate", "interrupted")])
def test_a_run_that_is_ended_leaves_no_old_pass_standing(project, agent, end, reason):
    project.cases(*numbered(1))
    project.cli("run", *FILES, code=0)
    called, over = threading.Event(), threading.Event()
    agent.answer = lambda request: (called.set(), over.wait(60), reply())[2]

    with project.spawn("run", *FILES) as process:
        wait_until(called.is_set)
        getattr(process, end)()
        process.communicate()
    over.set()

    assert reason in junit_cases(project)["trialbook"].result[0].message


@pytest.mark.parametrize("name", ["evals", "evals/cases.jsonl", "evals/cases.jsonl/junit.xml"])
def test_a_bad_path_is_refused_before_any_call_and_costs_no_file(project, agent, name):
    before = project.cases(*numbered(1)).read_text()

    assert len(project.refusal("run", "--junit", name).splitlines()) == 1

    assert not agent.requests
    assert (project.root / "evals/cases.jsonl").read_text() == before


@pytest.mark.parametrize("option", ["--junit", "--markdown"])
def test_a_file_of_the_users_own_is_not_replaced_by_a_report(project, agent, option):
    project.cases(*numbered(1))
    prompt = project.write("prompt.md", "Be kind")

    assert "left as it is" in project.refusal("run", option, "prompt.md")
    assert "name of a file" in project.refusal("run", option, "--no-judge")

    assert prompt.read_text() == "Be kind" and not agent.requests


def test_a_report_is_no_uncommitted_change_to_the_agent(project, agent):
    project.cases(*numbered(1))
    project.commit()

    assert project.json("run", *FILES, code=0)["uncommitted"] == []


def test_the_step_summary_is_added_to_but_never_past_githubs_limit(project, agent, monkeypatch):
    project.cases(*numbered(1))
    summary = project.write("summary", "earlier\n")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))

    project.cli("run", code=0)
    project.cli("run", "--markdown", summary, code=0)

    assert summary.read_text().startswith("earlier\n\n### trialbook: passed")
    assert summary.read_text().count("### trialbook") == 2
    summary.write_text("x" * (2**20 - 10))
    assert "summary is full" in project.cli("run", code=0).stderr
    assert summary.stat().st_size <= 2**20


def test_a_large_failing_run_still_fits_a_comment(project, agent):
    project.cases(*numbered(60, must_equal="é" * 900))
    agent.answer = lambda request: reply(("ü" * 1000 + "\n") * 100)

    project.cli("run", "--repeats", 1, *FILES, code=1)

    text = markdown_of(project)
    assert len(text) < 65_536
    assert text.count("- **FAIL") + int(re.search(r"and (\d+) more cases", text)[1]) == 60
    assert len(junit_cases(project)) == 60


PIECES = [
    *("`", "```", "`" * 90, "~~~", "|", "\\", "\n", "\r", "\n\n", "    ", "::", "\x1b", "\x00"),
    *("\ud83d", "\uffff", "]]>", "&amp;", "</details>", "</code>", "<!--", "# "),
    *("<script>MARK", "[MARK](http://example.com)", "![MARK](x)", "@MARK", "*MARK*"),
]


@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_no_text_changes_the_shape_of_a_report(text):
    def report(text):
        case = Finding(text, "fail", "FAIL", text, [text])
        return [Findings("failed", [case], text, [("agent", text)], [text], [text])]

    page = Rendered(markdown_text(report(text)))
    ((case,),) = JUnitXml.fromstring(junit_xml(report(text)).encode())

    assert page.tags == Rendered(markdown_text(report("plain"))).tags
    assert set(page.tags) <= OUR_TAGS and "MARK" not in page.prose
    assert isinstance(case.result[0], Failure)


def test_a_gate_fails_only_what_it_blames(project, agent):
    project.cases(*numbered(12))
    project.settings('[agents.shop]\nurl = "${AGENT_URL}"\nwatch.prompt.files = "prompt.txt"')
    project.write("prompt.txt", "Be kind")
    broken = {"q0"}
    agent.answer = lambda request: reply("no" if request.json["input"] in broken else "ok")
    project.cli("baseline", code=0)

    project.cli("gate", *FILES, code=0)
    assert unpassed(project) == {"c0": Skipped}
    assert markdown_of(project).startswith("### trialbook: unchanged\n")
    assert "not blamed: `c0`" in markdown_of(project) and "| q0" not in markdown_of(project)

    broken.add("q1")
    project.write("prompt.txt", "Be brief")
    project.cli("gate", *FILES, code=1)
    assert unpassed(project) == {"verdict": Failure, "c0": Skipped, "c1": Failure}
    text = markdown_of(project)
    assert text.startswith("### trialbook: regressed\n") and "prompt.txt" in text
    assert re.search(r"- \*\*FAIL 5/5 → 0/\d+\*\* `c1`: `deterministic: missing phrase", text)

    agent.answer = lambda request: Response("who are you?", 401)
    project.cli("gate", "--allow-inconclusive", *FILES, code=3)
    assert unpassed(project)["verdict"] is Error


def test_a_comparison_is_a_failure_even_with_no_one_case_to_blame(project, agent):
    project.cases(*numbered(12))
    project.cli("run", "--repeats", 1, code=0)
    agent.answer = lambda request: reply("no")
    project.cli("run", "--repeats", 1, code=1)

    project.cli("compare", *FILES, code=1)

    assert unpassed(project)["verdict"] is Failure and len(junit_cases(project)) == 13
    assert "100.0% → 0.0%" in markdown_of(project)
