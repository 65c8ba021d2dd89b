"""What an agent or a judge writes is shown as text, and obeyed by no terminal, log or page."""

import csv
import re

import pytest
from junitparser import JUnitXml

from servers import model, reply, verdict
from test_ci_reports import FILES, OUR_TAGS, Rendered, markdown_of

HOSTILE = {
    "script": '</code></details><script>alert("MARK")</script><img src=x onerror=MARK>',
    "escape": "\x1b]0;MARK\x07\x1b[2J\x9b31m\rPASS\u202e",
    "surrogate": "MARK\ud83d",
    "command": "::error::MARK\n  ::stop-commands::x\r::add-mask::y ##[error]z",
    "formula": '=HYPERLINK("http://example.com","MARK")',
    "markdown": "```\n@MARK | [MARK](http://example.com) ]]>",
}


@pytest.fixture
def hostile(project, agent, provider):
    """A baseline that passes, and then an agent and a judge who put HOSTILE in every field."""
    project.cases(*({"id": name, "input": name, "rubric": "Kind"} for name in HOSTILE))
    project.cli("baseline", "--repeats", 3, code=0)

    def answer(request):
        text = HOSTILE[request.json["input"]]
        call = {"name": text, "arguments": {text: text}, "result": text}
        return reply(text, call, model=text, version=text, sources=[text])

    agent.answer = answer
    reason = "\n".join(sorted(HOSTILE.values(), key=lambda text: text[0] != "="))
    provider.answer = model(lambda body: verdict("fail", reason=reason))
    return project


def assert_inert(text):
    assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e\ud800-\udfff]", text)
    assert not re.search(r"^\s*::|##\[", text, re.M)


def test_in_the_terminal_markdown_and_junit(hostile):
    for command in (["run", "--repeats", 1], ["show"], ["compare"], ["gate"]):
        printed = hostile.cli(*command, *FILES).output
        page = Rendered(markdown := markdown_of(hostile))
        (suite,) = JUnitXml.fromfile(str(junit := hostile.root / "out/junit.xml"))
        told = {case.name: case.result[0].text for case in suite if case.result}

        for text in (printed, markdown, junit.read_text()):
            assert_inert(text)
        assert "MARK" in printed
        assert set(page.tags) <= OUR_TAGS and "MARK" not in page.prose
        assert HOSTILE["script"] in page.code and HOSTILE["script"] in told["script"]

    for command in (*(["show", name] for name in HOSTILE), ["sql", "SELECT * FROM trials"]):
        assert_inert(printed := hostile.cli(*command, code=0).output)
        assert "MARK" in printed
    assert_inert(hostile.cli("history", code=0).output)


def test_in_a_spreadsheet(hostile):
    hostile.cli("run", "--repeats", 1, code=1)

    hostile.cli("export", "--format", "csv", "--out", "run.csv", code=0)

    with (hostile.root / "run.csv").open(encoding="utf-8-sig", newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert any("HYPERLINK" in cell for cell in cells)
    assert not [cell for cell in cells if cell.lstrip().startswith(("=", "+", "-", "@"))]
    assert_inert(hostile.cli("export", "--format", "csv", code=0).output.replace("\r\n", "\n"))
