"""`compare`, `baseline`, `gate`, `bisect` and `plan`."""

import click

COMMANDS: tuple[click.Command, ...] = ()
