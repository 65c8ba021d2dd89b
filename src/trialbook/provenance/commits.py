"""The commits between a good one and a bad one."""

from collections.abc import Sequence
from pathlib import Path

from trialbook.records.errors import UsageError
from trialbook.records.outside_json import whole_characters
from trialbook.system.git import ask_git, commit_of


def ends_of(root: Path, good: str, bad: str) -> tuple[str, str]:
    first, last = commit_of(root, good), commit_of(root, bad)
    if first is None or last is None:
        raise UsageError(
            f'"{bad if first else good}" is no commit in this repository; '
            "in a shallow clone, run `git fetch --unshallow` first"
        )
    if first == last or ask_git(root, "merge-base", "--is-ancestor", first, last) is None:
        raise UsageError(f'"{good}" must come before "{bad}" in its history: bisect GOOD BAD')
    return first, last


def candidates(root: Path, bad: str, goods: Sequence[str]) -> list[str]:
    """Those that may be the first bad one, `bad` too. Those that halve the rest best come first."""
    listed = ask_git(root, "rev-list", "--bisect-all", bad, "--not", *goods, "--") or ""
    return [line.partition(" ")[0] for line in listed.splitlines()]


def described(root: Path, commit: str) -> tuple[str, list[str]]:
    """Its subject, and the files that it changes."""
    subject = ask_git(root, "log", "-1", "--no-show-signature", "--format=%s", commit, "--") or ""
    files = ask_git(root, "diff", "--name-only", "-z", f"{commit}^", commit, "--") or ""
    return whole_characters(subject), [*filter(None, whole_characters(files).split("\0"))]
