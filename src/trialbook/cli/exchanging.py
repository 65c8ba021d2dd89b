"""`import results` and `export`."""

import click

COMMANDS: tuple[click.Command, ...] = ()
IMPORTERS: tuple[click.Command, ...] = ()
