"""`import promptfoo`."""

import click

IMPORTERS: tuple[click.Command, ...] = ()
