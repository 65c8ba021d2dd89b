"""The pre-push hook: a few lines of shell that lead to `trialbook pre-push`."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from trialbook.install.generated import (
    TRIALBOOK,
    Installed,
    flags,
    is_foreign,
    remove_ours,
    repository_for,
    signature,
)
from trialbook.install.needs import needs_of
from trialbook.install.paths import checked_paths
from trialbook.records.errors import UsageError
from trialbook.suite.files import shown, write_text
from trialbook.suite.project import SETTINGS_FILE, find_project, find_root
from trialbook.system.git import ask_git

WHY_A_BASELINE = (
    "there is no baseline, so any failed trial stops a push, even of a case that was always "
    "flaky; after `trialbook baseline`, only a regression does, and it takes fewer calls"
)

_EARLIER = "pre-push.before-trialbook"
_ASK_REPOSITORY = ("rev-parse", "--path-format=absolute", "--git-common-dir")

_SCRIPT = """\
#!/bin/sh
{signature}
refs=$(cat)
pushed() {{ [ -z "$refs" ] || printf '%s\\n' "$refs"; }}

earlier="$(dirname "$0")/{earlier}"
if [ -x "$earlier" ]; then pushed | "$earlier" "$@" || exit; fi

[ -n "$refs" ] || exit 0
{guard}# Each worktree tests its own files. A branch from before the evals has none.
[ -d {evals} ] || [ -f {settings} ] || exit 0
cd {folder} || exit

set -- {trialbook}
[ -x "$1" ] || set -- trialbook
pushed | "$@" {arguments}
"""


class _Place(NamedTuple):
    """`only_for` is our repository, if others may use the same folder of hooks."""

    hook: Path
    folder: Path
    only_for: str | None

    @property
    def signature(self) -> str:
        return signature("hook", Path(self.only_for or "", self.folder))


def install_hook(
    *,
    agent: str | None = None,
    tags: Sequence[str] = ("smoke",),
    paths: Sequence[str] = (),
    chain: bool = False,
) -> Installed:
    """With `chain`, another tool's hook is kept under a new name, and runs first."""
    project = find_project()
    place = _place(project.root)
    needs = needs_of(project, agent, tags)
    patterns = checked_paths(project.root, paths)
    arguments = shlex.join(["pre-push", *flags(agent=agent, set=tags, paths=patterns)])
    hook, earlier = place.hook, place.hook.with_name(_EARLIER)
    advice = []
    if is_foreign(hook, place.signature):
        if not chain or earlier.exists():
            raise UsageError(
                f"{shown(hook)} is another hook, and is left as it is",
                "to run it first and then the evals, pass --chain"
                if not earlier.exists()
                else f"--chain would replace {shown(earlier)}",
                "or, if a tool such as husky manages it, make this its first command: "
                f"(cd {_quoted(place.folder)} && trialbook {arguments} </dev/null) || exit",
            )
        hook.rename(earlier)
        advice.append(f"the hook that was there is now {shown(earlier)}, and runs first")
    write_text(hook, _script(place, arguments))
    hook.chmod(0o755)
    if place.only_for:
        advice.append(
            "warning: core.hooksPath is outside this repository, so others may share it; "
            "the hook tests only this one"
        )
    elif ask_git(project.root, "config", "core.hooksPath"):
        advice.append(
            "a relative core.hooksPath is each worktree's own: commit the hook to share it"
        )
    if not needs.has_baseline:
        advice.append(WHY_A_BASELINE)
    advice.append("to skip it once: git push --no-verify")
    return Installed([hook], advice=advice)


def remove_hook() -> Installed:
    place = _place(find_root())
    if not (removed := remove_ours([place.hook], place.signature)):
        return Installed(advice=["this project has no hook of trialbook's; nothing was changed"])
    if (earlier := place.hook.with_name(_EARLIER)).is_symlink() or earlier.exists():
        earlier.rename(place.hook)
        return Installed(removed=removed, advice=["the earlier hook is back in its place"])
    return Installed(removed=removed)


def _place(root: Path) -> _Place:
    top = repository_for(root)
    hooks = ask_git(top, "rev-parse", "--path-format=absolute", "--git-path", "hooks")
    if hooks is None or (repository := ask_git(top, *_ASK_REPOSITORY)) is None:
        raise UsageError(f"git cannot read the repository at {top}; `git status` says why")
    is_own = any(Path(hooks).is_relative_to(each) for each in (top, repository))
    return _Place(Path(hooks, "pre-push"), root.relative_to(top), None if is_own else repository)


def _script(place: _Place, arguments: str) -> str:
    guard = ""
    if place.only_for:
        asked = shlex.join(["git", *_ASK_REPOSITORY])
        guard = f'[ "$({asked})" = {shlex.quote(place.only_for)} ] || exit 0\n'
    return _SCRIPT.format(
        signature=place.signature,
        earlier=_EARLIER,
        guard=guard,
        evals=_quoted(place.folder / "evals"),
        settings=_quoted(place.folder / SETTINGS_FILE),
        folder=_quoted(place.folder),
        trialbook=shlex.join(TRIALBOOK),
        arguments=arguments,
    )


def _quoted(relative: Path) -> str:
    return shlex.quote(f"./{relative}" if relative.parts else ".")
