"""`serve` and `report`."""

import click

COMMANDS: tuple[click.Command, ...] = ()
