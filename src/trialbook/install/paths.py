"""`--paths`: the files whose change calls for the evals. In doubt, a pattern matches more."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from trialbook.records.errors import UsageError
from trialbook.suite.project import SETTINGS_FILE
from trialbook.system.git import ask_git

# A change to the evals themselves is always tested, or a suite could be weakened unseen.
ALWAYS = ("evals/*", SETTINGS_FILE)


def patterns_of(root: Path, given: Sequence[str]) -> list[str]:
    """Relative to the project. Their only wildcard is `*`, which also crosses folders."""
    patterns = []
    for written in filter(None, (each.strip() for text in given for each in text.split(","))):
        pattern = os.path.relpath(root / written, root)
        if (root / pattern).is_dir():
            pattern = "*" if pattern == "." else f"{pattern}/*"
        patterns.append(re.sub(r"(\*\*/|\*|\?|\[[^/]*?\])+", "*", pattern))
    return patterns


def checked_paths(root: Path, given: Sequence[str]) -> list[str]:
    """A misspelt path would switch the evals off for good."""
    for pattern in (patterns := patterns_of(root, given)):
        if not ask_git(root, "ls-files", "--cached", "--others", "--", pattern):
            raise UsageError(f'--paths "{pattern}" matches no file under {root}')
    return patterns
