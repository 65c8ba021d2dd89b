"""The commit that a run is made at, and what differs from it."""

import hashlib
import re
from pathlib import Path

from trialbook.records.outside_json import whole_characters
from trialbook.records.run import GitState
from trialbook.system.git import ask_git, repository_of

# An untracked file counts only if it looks like code, a prompt or settings. Logs and reports
# change during a run, and would make every run look like another agent.
_SOURCE = re.compile(
    r"\.(py|m?js|tsx?|go|rs|java|kt|cs|rb|php|ex|sh|sql|md|prompt|j2|jinja|toml|ya?ml)$"
)
_MOST_UNTRACKED = 1_000


def git_state(root: Path) -> GitState:
    top = repository_of(root)
    options = ("--porcelain=v2", "--branch", "-z", "--no-renames", "--untracked-files=all")
    status = top and ask_git(root, "status", "--no-ahead-behind", *options)
    if not top or not status:
        return GitState()
    headers, changed, untracked = {}, [], []
    for line in filter(None, status.split("\0")):
        if line[0] == "#":
            name, _, value = line[2:].partition(" ")
            headers[name] = (
                None if value in ("(initial)", "(detached)") else whole_characters(value)
            )
        elif line[0] != "?":
            changed.append(line.split(" ", 10 if line[0] == "u" else 8)[-1])
        elif _SOURCE.search(line):
            untracked.append(line[2:])
    # The shallowest first, so that an unignored node_modules cannot crowd out the agent.
    changed += sorted(untracked, key=lambda path: path.count("/"))[:_MOST_UNTRACKED]
    changes = {whole_characters(path): _content_hash(top / path) for path in changed}
    return GitState(headers.get("branch.oid"), headers.get("branch.head"), changes)


def _content_hash(path: Path) -> str:
    if path.is_dir():  # A submodule.
        state = git_state(path) if (path / ".git").exists() else GitState()
        return f"{state.sha} {state.changes_hash}"
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:24]
    except OSError:
        return "absent"
