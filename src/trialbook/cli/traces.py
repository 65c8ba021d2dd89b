"""`import traces` and `import langfuse`."""

import click

IMPORTERS: tuple[click.Command, ...] = ()
COMMANDS: tuple[click.Command, ...] = ()
