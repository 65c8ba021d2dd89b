"""`import promptfoo`."""

import os
from collections.abc import Iterable
from pathlib import Path

from trialbook.importers.promptfoo.losses import PromptfooImport
from trialbook.importers.promptfoo.project import import_project
from trialbook.suite.project import SETTINGS_FILE, find_project
from trialbook.suite.settings_file import read_settings


def import_promptfoo(
    source: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    drop: str | Iterable[str] = (),
) -> PromptfooImport:
    """Adds a configuration's tests and providers to the project in `out`, by default this one.

    An assertion that cannot be carried over keeps its case from passing, unless its type is
    among `drop`.
    """
    project = find_project()
    root = Path(out).absolute() if out else project.root
    root = root.parent if root.name == "evals" else root
    has_own = (root / SETTINGS_FILE).is_file()
    settings = read_settings(root / SETTINGS_FILE) if has_own else project.settings
    types = {drop} if isinstance(drop, str) else set(drop)
    return import_project(Path(source).absolute(), root, settings.redaction, types)
