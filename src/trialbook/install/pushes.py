"""What a push holds, from the lines that git gives a pre-push hook."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from trialbook.install.paths import ALWAYS, patterns_of
from trialbook.provenance.commit import git_state
from trialbook.records.errors import UsageError, some_of
from trialbook.suite.project import SETTINGS_FILE
from trialbook.system.git import ask_git, commit_of

_OR_SKIP = "or skip the evals with `git push --no-verify`"


class Push(NamedTuple):
    """One ref. `old` is None for a new one."""

    new: str
    old: str | None


def pushes_to_test(root: Path, lines: str, paths: Sequence[str]) -> list[Push]:
    patterns = patterns_of(root, paths)
    return [push for push in _pushes_in(lines) if not patterns or _touches(root, push, patterns)]


def require_testable(root: Path, pushes: Sequence[Push], paths: Sequence[str]) -> None:
    """The evals see the working tree, so a pass must not vouch for what is not in it."""
    if commits := _out_of_reach(root, pushes):
        raise UsageError(
            f"you push {commits[0][:7]}, but the evals can only test what is checked out; "
            f"check it out and push again, {_OR_SKIP}"
        )
    if files := _edited_since(root, pushes, paths):
        raise UsageError(
            f"you push a change to {some_of(files)}, but the evals would test your uncommitted "
            f"edits to it; commit or stash them, {_OR_SKIP}"
        )


def is_working_tree(root: Path, pushes: Sequence[Push]) -> bool:
    state = git_state(root)
    return not state.changes and all(commit_of(root, push.new) == state.sha for push in pushes)


def _out_of_reach(root: Path, pushes: Sequence[Push]) -> list[str]:
    """Pushed commits with new work on the project that is not in what is checked out."""
    return [
        push.new
        for push in pushes
        if ask_git(root, "ls-tree", push.new, "evals", SETTINGS_FILE)
        and ask_git(root, "rev-list", "--max-count=1", push.new, "--not", "HEAD", "--remotes")
    ]


def _edited_since(root: Path, pushes: Sequence[Push], paths: Sequence[str]) -> list[str]:
    """Files that the push changes, and whose pushed content an uncommitted edit hides."""
    patterns = patterns_of(root, paths)
    among = [*patterns, *ALWAYS] if patterns else ["."]

    def files(command: str, *arguments: str) -> set[str]:
        listing = ("--name-only", "-z", "--no-renames", "--no-relative")
        return set((ask_git(root, command, *listing, *arguments, "--", *among) or "").split("\0"))

    commits = [push.new for push in pushes]
    pushed = files("log", "--format=", "--no-show-signature", *commits, "--not", "--remotes")
    return sorted((pushed & files("diff", "HEAD")) - {""})


def _pushes_in(lines: str) -> list[Push]:
    """Deletions are left out. A hook manager may pass no lines on: then HEAD is taken as pushed."""
    if not (refs := re.findall(r" ([0-9a-f]{40,}) \S+ ([0-9a-f]{40,})$", lines, re.M)):
        return [Push("HEAD", None)]
    return [Push(new, old if int(old, 16) else None) for new, old in refs if int(new, 16)]


def _touches(root: Path, push: Push, paths: Sequence[str]) -> bool:
    """Also true if git cannot tell, as when the remote is at a commit that we never fetched."""
    if push.old:
        question = ["diff", "--name-only", "--no-relative", push.old, push.new]
    else:
        question = ["rev-list", "--max-count=1", "--full-history", push.new, "--not", "--remotes"]
    return ask_git(root, *question, "--", *paths, *ALWAYS) != ""
