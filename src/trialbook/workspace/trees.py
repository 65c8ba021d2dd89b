"""The tree at a task's commit, as a repository of one commit that holds nothing else."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from trialbook.records.errors import WorkspaceError, some_of
from trialbook.records.task import File, Task
from trialbook.workspace.git import joined_paths, new_repository, own_git, split_paths, users_git

_POINTER = re.compile(rb"version https://git-lfs\S+\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\n")
_LARGEST_POINTER = 1024
_SUBMODULE = "160000"


class _Entry(NamedTuple):
    mode: str
    object_id: str
    path: str


def tree_folder(cache: Path, task: Task) -> Path:
    return cache / f"g-{task.start.tree}"


def export_tree(cache: Path, task: Task) -> Path:
    """Made once. Raises WorkspaceError for a submodule or an LFS file that is not at hand."""
    if (target := tree_folder(cache, task)).is_dir():
        os.utime(target)
        return target
    with TemporaryDirectory(dir=cache, prefix="x-") as scratch:
        exported = new_repository(Path(scratch, "git"), sha256=len(task.commit) > 40)
        entries = _copy(Path(task.repo), task.commit, "", task.left_out, exported)
        listing = joined_paths(f"{mode} {object_id}\t{path}" for mode, object_id, path in entries)
        own_git(exported, "update-index", "-z", "--index-info", stdin=listing)
        tree = own_git(exported, "write-tree").decode().strip()
        commit = own_git(exported, "commit-tree", "-m", "The starting state", tree)
        own_git(exported, "update-ref", "HEAD", commit.decode().strip())
        publish(exported, target)
    return target


def publish(made: Path, target: Path) -> None:
    try:
        made.rename(target)
    except OSError:
        if not target.is_dir():  # Else another process made the same one meanwhile.
            raise


def _copy(
    repo: Path, commit: str, prefix: str, left_out: tuple[str, ...], exported: Path
) -> Iterator[_Entry]:
    """Copies a commit's files, and those of its submodules, into `exported`."""
    unwanted = tuple(f"{path}/" for path in left_out)
    files = []
    for mode, object_id, path in _entries(users_git(repo, "ls-tree", "-r", "-z", commit)):
        if f"{prefix}{path}/".startswith(unwanted):
            continue
        if mode != _SUBMODULE:
            files.append(_Entry(mode, object_id, path))
        else:
            inner = _submodule(repo, path, object_id)
            yield from _copy(inner, object_id, f"{prefix}{path}/", left_out, exported)
    large = _large_files(repo, commit, files, exported)
    objects = "".join({f"{file.object_id}\n" for file in files if file.path not in large})
    if objects:
        pack = str(exported / "objects" / "pack" / "pack")
        packed = users_git(repo, "pack-objects", "--stdout", "--window=0", stdin=objects.encode())
        own_git(exported, "index-pack", "--stdin", f"{pack}-{commit}.pack", stdin=packed)
    for mode, object_id, path in files:
        yield _Entry(mode, large.get(path, object_id), prefix + path)


def _submodule(repo: Path, path: str, commit: str) -> Path:
    inner = repo / path
    if (inner / ".git").exists():
        found = users_git(inner, "rev-parse", "-q", "--verify", f"{commit}^{{commit}}", ok=1)
        if found:
            return inner
    raise WorkspaceError(
        f"the submodule {path} lacks commit {commit[:7]}; in {repo}, run "
        "`git submodule update --init --recursive`, and fetch that commit if it is an older one"
    )


def _large_files(repo: Path, commit: str, files: list[_Entry], exported: Path) -> dict[str, str]:
    """For each Git LFS pointer, the id of the real content, copied from the local store."""
    if not any(file.path.endswith(".gitattributes") for file in files):
        return {}
    if not users_git(repo, "grep", "-l", "filter=lfs", commit, "--", "*.gitattributes", ok=1):
        return {}
    start = "^version https://git-lfs"
    found = split_paths(users_git(repo, "grep", "-lz", start, commit, ok=1))
    common = users_git(repo, "rev-parse", "--path-format=absolute", "--git-common-dir")
    store = Path(os.fsdecode(common).strip(), "lfs", "objects")
    wanted = {name.partition(":")[2] for name in found}
    large, missing = {}, []
    for file in (each for each in files if each.path in wanted):
        content = users_git(repo, "cat-file", "blob", file.object_id)
        if len(content) <= _LARGEST_POINTER and (pointer := _POINTER.match(content)):
            name = pointer[1].decode()
            if (stored := store / name[:2] / name[2:4] / name).is_file():
                copied = own_git(exported, "hash-object", "-w", "--no-filters", str(stored))
                large[file.path] = copied.decode().strip()
            else:
                missing.append(file.path)
    if missing:
        raise WorkspaceError(
            f"Git LFS has not fetched {some_of(missing)}; run `git lfs fetch origin {commit}`"
        )
    return large


def files_at(repo: Path, commit: str, paths: Sequence[str]) -> dict[str, File]:
    """Those of the paths that are plain files at a commit of the user's repository."""
    listing = users_git(repo, "--literal-pathspecs", "ls-tree", "-z", commit, "--", *paths)
    return {
        path: File(
            users_git(repo, "cat-file", "blob", object_id),
            "100755" if mode == "100755" else "100644",
        )
        for mode, object_id, path in _entries(listing)
        if mode.startswith("100")
    }


def _entries(listing: bytes) -> Iterator[_Entry]:
    for line in split_paths(listing):
        description, _, path = line.partition("\t")
        mode, _, object_id = description.split()
        yield _Entry(mode, object_id, path)
