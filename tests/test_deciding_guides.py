import pytest

from test_guides import follow


@pytest.mark.parametrize("page", ["gate.md", "compare.md", "import-export.md"])
def test_a_guide_works_as_printed(project, page):
    follow(project, page)
