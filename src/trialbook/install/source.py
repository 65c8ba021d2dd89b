"""Where a CI runner gets trialbook: a git address or a path, and never a package index.

trialbook is on no index, so a package of that name there would be a stranger's.
"""

import json
import re
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from trialbook.records.errors import UsageError
from trialbook.redaction.secrets import without_credentials
from trialbook.system.git import ask_git

_HOW = "pass --source with trialbook's git address, or with its path within this repository"


def requirement(source: str | None, top: Path, extras: Sequence[str]) -> str:
    """What to give pip, at the top of the repository."""
    source = source or _recorded(top)
    wanted = f"[{','.join(extras)}]" if extras else ""
    if address := _git_address(source):
        return f"trialbook{wanted} @ {address}"
    path = Path(source).resolve()
    if not (path.is_file() or (path / "pyproject.toml").is_file()):
        raise UsageError(f"--source names neither a git address nor a package here; {_HOW}")
    if not path.is_relative_to(top):
        raise UsageError(f"a runner will not have {path}; {_HOW}")
    return f"./{path.relative_to(top).as_posix()}{wanted}"


def _git_address(text: str) -> str | None:
    """As pip wants it, and with no password or token."""
    text = re.sub(r"^([\w.-]+@[\w.-]+):(?!//)/?", r"ssh://\1/", text.strip().removeprefix("git+"))
    if not (found := re.fullmatch(r"(https?|ssh)://(?:([^/:@]+)@)?[^\s\[\]]+", text)):
        return None
    user = f"{found[2]}@" if found[1] == "ssh" and found[2] else ""
    return "git+" + without_credentials(text).replace("://", f"://{user}", 1)


def _recorded(top: Path) -> str:
    """Where this installation came from, as pip recorded it."""
    try:
        record = json.loads(metadata.distribution("trialbook").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        record = {}
    url = record.get("url", "")
    commit = record.get("vcs_info", {}).get("commit_id")
    if url.startswith("file:"):
        path = Path(url2pathname(urlsplit(url).path))
        if path.is_relative_to(top) and not ask_git(top, "check-ignore", str(path)):
            return str(path)
        if (path / ".git").exists():  # A clone: the newest of its commits that its origin has.
            url = ask_git(path, "remote", "get-url", "origin") or ""
            commit = ask_git(path, "merge-base", commit or "HEAD", "refs/remotes/origin/HEAD")
    if not commit or not (address := _git_address(url)):
        raise UsageError(f"this installation records no address that a runner could use; {_HOW}")
    inner = record.get("subdirectory")
    return f"{address}@{commit}" + (f"#subdirectory={inner}" if inner else "")
