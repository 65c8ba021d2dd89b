"""`failures` and `health`."""

import click

COMMANDS: tuple[click.Command, ...] = ()
