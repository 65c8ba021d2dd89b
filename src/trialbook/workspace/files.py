"""Reading and writing in a workspace from outside, without ever following an agent's link."""

import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath

from trialbook.records.limits import MAX_CHANGED_BYTES
from trialbook.records.paths import fits_any
from trialbook.records.task import File
from trialbook.workspace.cache import make_readable, remove
from trialbook.workspace.places import Place


def status_of(top: Path, path: str) -> os.stat_result | None:
    """None if the path does not exist, or lies behind a link."""
    status = None
    for part in path.split("/"):
        if status and not stat.S_ISDIR(status.st_mode):
            return None
        try:
            status = (top := top / part).lstat()
        except OSError:
            return None
    return status


def read_file(top: Path, path: str) -> File | None:
    """None for anything but a file or a link."""
    if (status := status_of(top, path)) is None:
        return None
    if stat.S_ISLNK(status.st_mode):
        return File(os.readlink(os.fsencode(top / path)), "120000")  # noqa: PTH115
    if not stat.S_ISREG(status.st_mode):
        return None
    if not os.access(top / path, os.R_OK):
        make_readable(top / path, status)
    with os.fdopen(os.open(top / path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        content = file.read(min(status.st_size, MAX_CHANGED_BYTES + 1))
    return File(content, "100755" if status.st_mode & stat.S_IXUSR else "100644")


def write_file(top: Path, path: str, file: File) -> None:
    target = _make_way(top, path)
    if file.mode == "120000":
        return target.symlink_to(os.fsdecode(file.content))
    target.write_bytes(file.content)
    target.chmod(0o755 if file.mode == "100755" else 0o644)


def is_whiteout(status: os.stat_result) -> bool:
    """How an overlay marks what was deleted from the layer below."""
    return stat.S_ISCHR(status.st_mode) and status.st_rdev == 0


def current_file(place: Place, path: str) -> File | None:
    own = place.folder / "workspace"
    if place.below is None or status_of(own, path):
        return read_file(own, path)
    return read_file(place.below / "workspace", path)


def files_fitting(place: Place, glob: str) -> dict[str, File]:
    """The workspace's files that a path from its top names, as a file, a folder or a glob."""
    fixed = re.split(r"/?[^/]*[*?]", glob)[0] or "."
    tops = (each / "workspace" for each in (place.folder, place.below) if each)
    found = {path for top in tops for path in _files_under(top, fixed)}
    fitting = sorted(path for path in found if fits_any(path, [f"/{glob}"]))
    return {path: file for path in fitting if (file := current_file(place, path))}


def _files_under(top: Path, path: str) -> Iterator[str]:
    if (status := status_of(top, path)) and stat.S_ISDIR(status.st_mode):
        for parent, _, names in os.walk(top / path):
            yield from (os.path.relpath(Path(parent, name), top) for name in names)
    elif status:
        yield path


def lay(place: Place, files: Mapping[str, File | None]) -> None:
    """Writes files into a workspace, and deletes those that map to None."""
    lay_into(place.folder / "workspace", place.below and place.below / "workspace", files)


def lay_into(top: Path, below: Path | None, files: Mapping[str, File | None]) -> None:
    deleted = [path for path, file in files.items() if file is None]
    for path in deleted:
        _delete(top, below, path)
    for path, file in files.items():
        if file is not None:
            write_file(top, path, file)
    _drop_emptied_folders(top, below, deleted)


def _delete(top: Path, below: Path | None, path: str) -> None:
    if below and status_of(below, path):
        os.mknod(_make_way(top, path), stat.S_IFCHR, 0)
    elif status_of(top, path):
        remove(top / path)


def _drop_emptied_folders(top: Path, below: Path | None, deleted: Iterable[str]) -> None:
    folders = {str(each) for path in deleted for each in PurePosixPath(path).parents[:-1]}
    for folder in sorted(folders, key=len, reverse=True):
        if (status := status_of(top, folder)) and stat.S_ISDIR(status.st_mode):
            own = {each.name: is_whiteout(each.lstat()) for each in (top / folder).iterdir()}
            lower = (below / folder).iterdir() if below and (below / folder).is_dir() else ()
            if all(own.values()) and all(each.name in own for each in lower):
                _delete(top, below, folder)


def _make_way(top: Path, path: str) -> Path:
    """Clears the path, and makes real folders of all that leads to it."""
    *folders, name = path.split("/")
    for folder in folders:
        top /= folder
        if top.is_symlink() or not top.is_dir():
            top.unlink(missing_ok=True)
            top.mkdir()
    remove(top / name)
    return top / name
