"""Where a project's files are, and what its settings say."""

import os
from pathlib import Path
from typing import NamedTuple

from trialbook.records.settings import Settings
from trialbook.system.git import repository_of
lazy from trialbook.suite.settings_file import read_settings

SETTINGS_FILE = "trialbook.toml"


class Project(NamedTuple):
    root: Path
    settings: Settings
    database: Path


def find_project(db: str | os.PathLike[str] | None = None) -> Project:
    root = find_root()
    settings = Settings()
    if (root / SETTINGS_FILE).is_file():
        settings = read_settings(root / SETTINGS_FILE)
    return Project(root, settings, database_path(root, db))


def database_path(root: Path, db: str | os.PathLike[str] | None) -> Path:
    return Path(db or os.environ.get("TRIALBOOK_DB") or root / "evals" / "results.db").absolute()


def find_root() -> Path:
    """The nearest folder upward with settings or, within the repository, with an evals/."""
    here = Path.cwd()
    top = repository_of(here) or here
    upward = (here, *here.parents)
    with_settings = (each for each in upward if (each / SETTINGS_FILE).is_file())
    with_evals = (each for each in upward if each.is_relative_to(top) and (each / "evals").is_dir())
    return next(with_settings, None) or next(with_evals, here)
