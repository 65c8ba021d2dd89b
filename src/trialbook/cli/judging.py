"""`judge` and `review`."""

import click

COMMANDS: tuple[click.Command, ...] = ()
