"""The guides' examples, as printed. A block that starts with `# PATH` is that file."""

import re
import shlex
from pathlib import Path

import pytest

from servers import reply
from trialbook.suite.case_fields import CASE_READERS
from trialbook.suite.settings_file import read_settings

DOCS = Path(__file__).parents[1] / "docs"


def page_text(page):
    return (DOCS / page).read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page_text(page), re.S | re.M)


def timeless(line):
    return re.sub(r"^run \S+  sha \w+", "", line)


def follow(project, page):
    for block in blocks(page, r"\w+"):
        if named := re.match(r"# (\S+)\n", block):
            project.write(named[1], block)
    for block in blocks(page, "toml"):
        read_settings(project.write("example.toml", block))
    for step in re.split(r"^\$ trialbook ", "".join(blocks(page, "console")), flags=re.M)[1:]:
        command, *promised = step.splitlines()
        result = project.cli(*shlex.split(command))
        assert result.exit_code != 2, result.output
        assert promised or result.exit_code == 0, result.output
        printed = list(map(timeless, result.stdout.splitlines()))
        assert [line for line in promised if timeless(line) not in printed] == [], result.output


@pytest.mark.parametrize("page", ["cases.md", "agents.md", "running.md"])
def test_a_guide_works_as_printed(project, agent, page):
    follow(project, page)


def test_every_field_of_a_case_is_described():
    assert [name for name in CASE_READERS if f"`{name}`" not in page_text("cases.md")] == []


def test_the_views_have_the_columns_described_and_answer_the_queries(project, agent, provider):
    project.cases({"id": "greets", "input": "Hello", "rubric": "It greets."})
    agent.answer = lambda request: reply("Hello", "lookup_order")
    project.cli("run", code=0)

    follow(project, "database.md")

    assert all(project.sql(query) for query in blocks("database.md", "sql"))
    views = re.findall(r"^## `(\w+)`\n(.*?)(?=^## )", page_text("database.md"), re.S | re.M)
    assert len(views) == 5
    for view, text in views:
        described = re.findall(r"`(\w+)`", "".join(re.findall(r"^\|[^|]*", text, re.M)))
        assert sorted(described) == sorted(project.json("sql", f"SELECT * FROM {view}")["columns"])
