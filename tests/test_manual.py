"""The README and the pages that tie the manual together."""

import re
from pathlib import Path

import pytest

import trialbook

ROOT = Path(__file__).parents[1]
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/*.md")])


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.S)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


def test_the_python_page_runs_and_names_every_function(project):
    page = (ROOT / "docs/python.md").read_text()
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], {})
    functions = {name for name in trialbook.__all__ if name.islower()}
    blocking = {name for name in functions if name[1:] not in functions}
    assert [name for name in blocking if f"`{name}`" not in page] == []
