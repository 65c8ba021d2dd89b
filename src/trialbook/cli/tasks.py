"""`mine`, `workspace` and `import swebench`."""

import click

COMMANDS: tuple[click.Command, ...] = ()
IMPORTERS: tuple[click.Command, ...] = ()
