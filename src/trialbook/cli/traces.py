"""`import traces` and `import langfuse`."""

import click

IMPORTERS: tuple[click.Command, ...] = ()
