"""Asking git, without being misled by the variables that it hands to hooks."""

import os
import subprocess
from pathlib import Path

# From `git rev-parse --local-env-vars`. With these set, git acts on the hook's repository.
_LOCAL_VARIABLES = frozenset(
    f"GIT_{name}"
    for name in (
        "ALTERNATE_OBJECT_DIRECTORIES", "COMMON_DIR", "CONFIG", "CONFIG_COUNT",
        "CONFIG_PARAMETERS", "DIR", "GRAFT_FILE", "IMPLICIT_WORK_TREE", "INDEX_FILE",
        "INTERNAL_SUPER_PREFIX", "NO_REPLACE_OBJECTS", "OBJECT_DIRECTORY", "PREFIX",
        "REPLACE_REF_BASE", "SHALLOW_FILE", "WORK_TREE",
    )
)  # fmt: skip


def environment_without_git() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _LOCAL_VARIABLES}


def ask_git(folder: Path, *arguments: str) -> str | None:
    """What git prints, or None if it fails or is not installed. It never alters the index."""
    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", *arguments],
            cwd=folder,
            env=environment_without_git(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
    except FileNotFoundError:
        return None
    return os.fsdecode(done.stdout).removesuffix("\n") if done.returncode == 0 else None


def commit_of(folder: Path, revision: str) -> str | None:
    return ask_git(folder, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")


def repository_of(folder: Path) -> Path | None:
    """The top of the working tree that holds a folder."""
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)
