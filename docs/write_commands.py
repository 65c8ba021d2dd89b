"""Writes docs/commands.md from `--help`. Run it after changing a command or an option."""

from collections.abc import Iterator
from pathlib import Path

import click

from trialbook.cli.main import cli

PAGE = Path(__file__).with_name("commands.md")
_WIDTH = 100


def page() -> str:
    top, *commands = _contexts(cli, "trialbook", None)
    index = (
        f"| [`{each.command_path.removeprefix('trialbook ')}`]"
        f"(#{each.command_path.replace(' ', '-')}) | {each.command.get_short_help_str(200)} |"
        for each in commands
        if not isinstance(each.command, click.Group)
    )
    blocks = [
        "# Commands",
        "<!-- Written from --help by `python docs/write_commands.py`. Do not edit it by hand. -->",
        "\n".join(["| command | does |", "|---|---|", *index]),
        *(f"## {each.command_path}\n\n```\n{each.get_help()}\n```" for each in (top, *commands)),
    ]
    return "\n\n".join(blocks) + "\n"


def _contexts(
    command: click.Command, name: str, parent: click.Context | None
) -> Iterator[click.Context]:
    context = click.Context(
        command, parent, name, terminal_width=_WIDTH, **command.context_settings
    )
    yield context
    for inner_name, inner in getattr(command, "commands", {}).items():
        if not inner.hidden:
            yield from _contexts(inner, inner_name, context)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
