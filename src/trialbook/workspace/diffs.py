"""From a workspace to a diff that holds all of its changes, and from that diff back to files."""

import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from trialbook.records.errors import CallError
from trialbook.records.limits import MAX_CHANGED_BYTES, MAX_CHANGED_FILES, MAX_DIFF_BYTES
from trialbook.records.task import File, FileChange, Work
from trialbook.workspace.changes import touched_paths
from trialbook.workspace.files import read_file, status_of, write_file
from trialbook.workspace.git import new_repository, own_git, split_paths
from trialbook.workspace.places import Place
from trialbook.workspace.states import State

Files = Mapping[str, File | None]

_DIFF = ("diff-tree", "-r", "--no-renames", "--no-ext-diff", "--binary", "--numstat", "-z", "-p")
_IMPORT = (
    "-c", "fastimport.unpackLimit=0", "-c", "core.fsync=none", "-c", "pack.compression=0",
    "fast-import", "--quiet",
)  # fmt: skip


def work_in(state: State, place: Place, left_out: Collection[str] = ()) -> Work:
    """Raises CallError if the changes are past the limits of what can be stored."""
    top = place.folder / "workspace"
    try:
        paths = [path for path in touched_paths(state, place) if path not in left_out]
    except RecursionError:
        raise CallError("the workspace's folders are nested too deeply to read") from None
    if len(paths) > MAX_CHANGED_FILES:
        raise CallError(f"{len(paths):,} files changed, past the limit of {MAX_CHANGED_FILES:,}")
    sizes = (status.st_size for path in paths if (status := status_of(top, path)))
    if sum(sizes) > MAX_CHANGED_BYTES:
        raise CallError(f"the changed files are past the limit of {MAX_CHANGED_BYTES // 10**6} MB")
    before = {path: read_file(state.tree, path) for path in paths}
    return diff_of(before, {path: read_file(top, path) for path in paths}, place.folder)


def diff_of(before: Files, after: Files, scratch: Path) -> Work:
    changed = [path for path in sorted(after) if before[path] != after[path]]
    if not changed:
        return Work("", ())
    with TemporaryDirectory(dir=scratch) as folder:
        repository = new_repository(Path(folder))
        # Git itself looks only at a file's start to tell whether it is binary.
        with (repository / "info" / "attributes").open("ab") as attributes:
            for path in changed:
                if any(file and file.is_binary for file in (before[path], after[path])):
                    attributes.write(_quoted(f"/{_literal(path)}") + b" -diff\n")
        stream = _commit("before", before, changed) + _commit("after", after, changed)
        own_git(repository, *_IMPORT, stdin=stream)
        counts, _, patch = own_git(repository, *_DIFF, "before", "after").partition(b"\0\0")
    if len(patch) > MAX_DIFF_BYTES:
        raise CallError(f"the diff is larger than the limit of {MAX_DIFF_BYTES // 10**6} MB")
    return Work.from_patch(patch, (_change(line, before, after) for line in split_paths(counts)))


def _change(numstat: str, before: Files, after: Files) -> FileChange:
    added, deleted, path = numstat.split("\t", 2)
    old, new = before[path], after[path]
    # Git counts no lines in a binary file, and a limit must not be so easy to dodge.
    lines = (_lines(new), _lines(old)) if added == "-" else (int(added), int(deleted))
    name = os.fsencode(path).decode(errors="backslashreplace")
    return FileChange(name, "changed" if old and new else "added" if new else "deleted", *lines)


def files_after(state: State, diff: bytes, scratch: Path) -> dict[str, File | None]:
    """What a diff makes of each file that it touches. None is a deleted file."""
    if not diff:
        return {}
    with TemporaryDirectory(dir=scratch) as folder:
        stage = Path(folder)
        paths = paths_in(state.repository, diff, stage)
        for path in paths:
            if file := read_file(state.tree, path):
                write_file(stage, path, file)
        own_git(state.repository, "apply", "--whitespace=nowarn", tree=stage, stdin=diff)
        return {path: read_file(stage, path) for path in paths}


def as_git_wrote(patch: bytes) -> bytes:
    """Editors and YAML drop a patch's last line end, and Windows changes them all."""
    if re.search(rb"^\+\+\+ .*\r$", patch, re.M):
        patch = patch.replace(b"\r\n", b"\n")
    return patch if patch.endswith(b"\n") else patch + b"\n"


def paths_in(repository: Path, diff: bytes, stage: Path) -> set[str]:
    # A renamed file is listed by its new name; in reverse, by its old one.
    directions = ((), ("--reverse",)) if b"\nrename from " in diff else ((),)
    return {
        line.split("\t", 2)[2]
        for direction in directions
        for line in split_paths(
            own_git(repository, "apply", *direction, "--numstat", "-z", tree=stage, stdin=diff)
        )
    }


def _commit(branch: str, files: Files, paths: list[str]) -> bytes:
    parts = [f"commit refs/heads/{branch}\ncommitter - <-> 0 +0000\ndata 0\n".encode()]
    for path in paths:
        if file := files[path]:
            parts.append(b"M %s inline %s\n" % (file.mode.encode(), _quoted(path)))
            parts += (b"data %d\n" % len(file.content), file.content, b"\n")
    return b"".join(parts) + b"\n"


def _quoted(path: str) -> bytes:
    return b'"%s"' % b"".join(b"\\%03o" % byte for byte in os.fsencode(path))


def _literal(path: str) -> str:
    return "".join(f"\\{each}" if each in "\\*?[" else each for each in path)


def _lines(file: File | None) -> int:
    """An image or an archive has none. One stray byte does not make a text either."""
    if file is None or file.text.count("\N{REPLACEMENT CHARACTER}") > len(file.content) / 10:
        return 0
    return file.content.count(b"\n")
