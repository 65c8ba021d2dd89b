"""Git on trialbook's own repositories, where nobody's settings or attributes may change a byte."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

from trialbook.records.errors import WorkspaceError
from trialbook.system.git import environment_without_git

_ATTRIBUTES = "* -text -filter -ident -working-tree-encoding !eol !diff\n"
# With less of a file's status checked, an index stays valid in an overlay or a copy.
_CONFIG = """\
[core]
repositoryformatversion = {version}
checkStat = minimal
trustctime = false
[user]
name = trialbook
email = trialbook@example.com
"""
_NEUTRAL = {
    "HOME": "/nonexistent",
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_AUTHOR_DATE": "2000-01-01T00:00:00Z",
    "GIT_COMMITTER_DATE": "2000-01-01T00:00:00Z",
    "LC_ALL": "C",
}


def new_repository(folder: Path, *, sha256: bool = False) -> Path:
    for name in ("objects/pack", "refs", "info"):
        (folder / name).mkdir(parents=True)
    (folder / "HEAD").write_text("ref: refs/heads/main\n")
    extension = "[extensions]\nobjectFormat = sha256\n" if sha256 else ""
    (folder / "config").write_text(_CONFIG.format(version=int(sha256)) + extension)
    (folder / "info" / "attributes").write_text(_ATTRIBUTES)
    return folder


def own_git(
    repository: Path, *arguments: str, tree: Path | None = None, stdin: bytes = b"", ok: int = 0
) -> bytes:
    """`tree` is the working tree. `ok` is an exit code that is no failure."""
    env = {"PATH": os.environ["PATH"], "GIT_DIR": str(repository), **_NEUTRAL}
    if tree:
        env["GIT_WORK_TREE"] = str(tree)
    return _run(arguments, tree or repository, env, stdin, ok)


def users_git(folder: Path, *arguments: str, stdin: bytes = b"", ok: int = 0) -> bytes:
    """For reading the user's repository, with their settings."""
    return _run(("--no-optional-locks", *arguments), folder, environment_without_git(), stdin, ok)


def split_paths(output: bytes) -> list[str]:
    return [os.fsdecode(path) for path in output.split(b"\0") if path]


def joined_paths(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def _run(
    arguments: Iterable[str], cwd: Path, env: Mapping[str, str], stdin: bytes, ok: int
) -> bytes:
    command = ["git", *arguments]
    try:
        done = subprocess.run(command, cwd=cwd, env=env, input=stdin, capture_output=True)
    except OSError as error:
        raise WorkspaceError(f"cannot run git in {cwd}: {error.strerror}") from None
    if done.returncode not in (0, ok):
        raise WorkspaceError(f"git: {' '.join(done.stderr.decode(errors='replace').split())}")
    return done.stdout
