"""The guides to importing from promptfoo, the failure log and health, as printed."""

import re

import pytest

from test_guides import blocks, follow, page_text
from test_promptfoo import EXAMPLES


@pytest.mark.parametrize("page", ["promptfoo.md", "failures.md", "health.md"])
def test_a_guide_works_as_printed(project, page):
    assert blocks(page, "console")
    follow(project, page)


def test_the_table_of_examples_holds_the_tested_figures():
    rows = re.findall(r"^\| (\S+) \| (\d+) \| (\d+) \| (\d+) \|", page_text("promptfoo.md"), re.M)
    assert {name: tuple(map(int, figures)) for name, *figures in rows} == EXAMPLES
