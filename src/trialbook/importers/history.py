"""Drafts of tasks, from the commits of a repository that change both code and tests."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from trialbook.records.errors import UsageError
from trialbook.records.outside_json import parse_json
from trialbook.records.paths import is_test, names_a_test
from trialbook.suite.files import read_text, shown
from trialbook.workspace.git import split_paths, users_git

_PROSE = (".md", ".rst", ".txt", ".adoc")
_TRAILER = re.compile(r"^[A-Za-z-]+-(by|Id|to): .*\n?", re.M | re.I)
_MERGES = re.compile(r"Merge (branch|remote-tracking branch|pull request|tag|commit) ")
_CLOSES = re.compile(r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? #(\d+)", re.I)


class Change(NamedTuple):
    """`tests` are the test files that the commit added or changed."""

    commit: str
    parent: str
    message: str
    tests: list[str]
    removed_tests: list[str]

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]


def changes_in(repo: Path, revisions: str, since: str | None, left_out: str) -> Iterator[Change]:
    """Newest first. A merge counts as one change, against its first parent."""
    options = ["--first-parent", "--min-parents=1", "--diff-merges=first-parent", "--no-renames"]
    options += ["--no-show-signature", "--name-status", "-z", "--format=%x01%H %P%x02%B%x02"]
    options += [f"--since={since}"] if since else []
    log = users_git(repo, "log", *options, "--end-of-options", revisions, "--")
    for record in log.split(b"\x01")[1:]:
        ids, _, rest = record.partition(b"\x02")
        message, _, listed = rest.rpartition(b"\x02")
        fields = split_paths(listed.lstrip(b"\0\n"))
        files = {
            path: status
            for status, path in zip(fields[::2], fields[1::2], strict=False)
            if not path.startswith(f"{left_out}/")
        }
        of_tests = {path for path in files if is_test(path) or path.endswith("conftest.py")}
        tests = sorted(path for path in of_tests if files[path] != "D")
        has_code = any(not path.endswith(_PROSE) for path in files.keys() - of_tests)
        if has_code and any(map(names_a_test, tests)):
            commit, parent, *_ = ids.decode().split()
            removed = sorted(of_tests.difference(tests))
            yield Change(commit, parent, message.decode(errors="replace"), tests, removed)


def with_merged_messages(repo: Path, change: Change) -> Change:
    """A merge's own message says little or nothing of the work, so its commits' are added."""
    if not _MERGES.match(change.message):
        return change
    options = ("--no-merges", "--reverse", "--no-show-signature", "-z", "--format=%B")
    log = users_git(repo, "log", *options, f"{change.parent}..{change.commit}", "--")
    messages = [change.message.partition("\n")[2], *log.decode(errors="replace").split("\0")]
    told = dict.fromkeys(filter(None, map(str.strip, messages)))
    return change._replace(message="\n\n".join(told))


def message_of(change: Change) -> str:
    return _TRAILER.sub("", change.message).strip()


def ticket_for(change: Change, tickets: Mapping[int, str]) -> str | None:
    """The ticket that the commit closes or names, since a message often gives the answer away."""
    numbers = [*_CLOSES.findall(change.message), *re.findall(r"#(\d+)", change.message)]
    found = (tickets[int(number)] for number in numbers if int(number) in tickets)
    return next(found, "").strip() or None


def read_tickets(path: Path) -> dict[int, str]:
    """From `gh issue list --state closed --json number,title,body`."""
    try:
        tickets: Any = parse_json(read_text(path))
        closed = (each for each in tickets if str(each.get("state")).lower() != "open")
        return {int(each["number"]): _text_of(each) for each in closed}
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise UsageError(
            f"{shown(path)}: not a list of tickets ({error}); make it with "
            "`gh issue list --state closed --limit 1000 --json number,title,body`"
        ) from None


def _text_of(ticket: Mapping[str, Any]) -> str:
    return f"{ticket['title']}\n\n{ticket.get('body') or ''}".replace("\r\n", "\n")


def checks_for(templates: Sequence[str], tests: Sequence[str], workdir: str = "") -> list[str]:
    """The user's commands with `{tests}` filled in; with none, the usual one for such files."""
    paths = [os.path.relpath(path, workdir or ".") for path in tests if names_a_test(path)]
    if not templates:
        paths = [path for path in paths if path.endswith(".py")]
        templates = ["python -m pytest {tests}"] if paths else []
    return [template.replace("{tests}", shlex.join(paths)) for template in templates]
