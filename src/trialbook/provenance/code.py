"""Which files differ between the trees that two runs were made in."""

import hashlib
import os
from pathlib import Path

from trialbook.records.origin import Origin
from trialbook.suite.project import SETTINGS_FILE
from trialbook.system.git import ask_git, repository_of


def changed_files(root: Path, before: Origin, after: Origin) -> list[str] | None:
    """Relative to the project, less its settings and evals/. None if git lacks a commit."""
    committed: set[str] = set()
    if before.commit != after.commit:
        options = ("--name-only", "--no-renames", "--no-relative", "-z", "--end-of-options")
        listed = ask_git(root, "diff", *options, f"{before.commit}", f"{after.commit}", "--")
        if listed is None:
            return None
        committed = set(filter(None, listed.split("\0")))
    paths = committed | before.uncommitted.keys() | after.uncommitted.keys()
    top, changed = repository_of(root) or root, []
    for path in sorted(paths):
        name = os.path.relpath(top / path, root)
        if name == SETTINGS_FILE or name.startswith("evals/"):
            continue
        old, new = before.uncommitted.get(path), after.uncommitted.get(path)
        if old and new:
            same = old == new
        elif (old or new) and path in committed:  # An edit may have been committed since.
            same = _holds(root, after.commit if old else before.commit, path, old or new)
        else:
            same = False
        if not same:
            changed.append(name)
    return changed


def text_at(root: Path, commit: str | None, path: str) -> list[str]:
    """A committed file, with and without the last line break, which `ask_git` does not tell."""
    text = ask_git(root, "cat-file", "blob", "--end-of-options", f"{commit}:{path}")
    return [] if text is None else [f"{text}\n", text]


def _holds(root: Path, commit: str | None, path: str, content_hash: str | None) -> bool:
    hashes = [hashlib.sha256(os.fsencode(t)).hexdigest()[:24] for t in text_at(root, commit, path)]
    return content_hash in (hashes or ["absent"])
