import re

import pytest

from projects import numbered
from servers import reply
from webapp import Shop, text_of


def written(project, *arguments):
    project.cli("report", *arguments, "--html", "out/report.html", code=0)
    return (project.root / "out/report.html").read_text(encoding="utf-8")


def test_a_runs_file_holds_figures_and_transcripts_and_points_nowhere_else(
    project, agent, provider
):
    Shop(project, agent, provider).good_then_bad()

    html = written(project)

    assert "2 of 4 cases passed" in text_of(html)
    assert "agent So sorry, Zoë." in text_of(html)
    assert "3 of 4 cases passed" in text_of(written(project, "latest~1"))
    targets = set(re.findall(r'(?:href|src|action)="([^"]*)"', html)) - {"data:,"}
    assert len(targets) == 5
    assert targets <= {f"#{name}" for name in re.findall(r' id="([^"]*)"', html)}
    assert "<script" not in html


def test_two_runs_make_a_comparison(project, agent, provider):
    good, bad = Shop(project, agent, provider).good_then_bad()

    text = text_of(written(project, "HEAD~1", "HEAD"))

    assert "regressed refund 5/5 → 0/5" in text
    assert "-Refund at once. +Apologise." in text
    assert "Result sent $40" in text
    report = project.json("report", "HEAD~1", "HEAD", "--html", "c.html")
    assert report["run_ids"] == [good["run_id"], bad["run_id"]]


def test_agents_that_ran_together_share_a_file(project, agent):
    project.cases(*numbered(1))
    project.cli("run", "--agent", agent.url, "--agent", "cmd:echo no", code=1)

    text = text_of(written(project))

    assert "1 of 1 case passed" in text
    assert "0 of 1 case passed" in text


def test_a_large_run_stays_small_enough_to_mail_and_keeps_its_failures(project, agent):
    project.cases(*numbered(350), {"id": "last", "input": "q", "must_include": "never said"})
    agent.answer = lambda request: reply("ok " * 8_000)
    project.cli("run", "--repeats", 1, code=1)

    project.cli("report", "--html", "report.html", code=0)

    html = (project.root / "report.html").read_text(encoding="utf-8")
    assert len(html) < 7_000_000
    assert re.search(r"holds the first \d+ of 351 cases", html)
    assert "<b>last</b>" in html
    assert "4,000 more characters left out" in html


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--html", "evals"], "cannot be written"),
        (["--html", "evals/cases.jsonl/report.html"], "cannot be written"),
        (["--html", "evals/results.db"], "would be overwritten"),
        (["--html", "evals/cases.jsonl"], "would be overwritten"),
        (["r404", "--html", "kept.html"], "neither a run nor a git revision"),
        (["latest", "latest", "--html", "kept.html"], "both name run"),
    ],
)
def test_a_report_that_cannot_be_made_is_one_line_and_harms_nothing(
    project, agent, arguments, cause
):
    project.cases(*numbered(1))
    project.cli("run", code=0)
    kept = project.write("kept.html", "earlier")

    (line,) = project.refusal("report", *arguments).splitlines()

    assert cause in line
    assert kept.read_text() == "earlier"
    assert project.json("show")["passed"] == 3
