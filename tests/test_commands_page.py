import runpy
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def test_the_command_reference_is_what_help_says_today():
    today = runpy.run_path(str(DOCS / "write_commands.py"))["page"]()

    assert (DOCS / "commands.md").read_text(encoding="utf-8") == today, (
        "docs/commands.md is stale; to regenerate it, run: python docs/write_commands.py"
    )
