"""What of this machine a sandbox must show, so that the programs on PATH work in it."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from trialbook.records.task import Task
from trialbook.system.git import commit_of, repository_of

SYSTEM = tuple(map(Path, ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")))
_EDITABLE_FILES = ("*.pth", "__editable__*.py", "*.egg-link")


class Programs(NamedTuple):
    """`installations` can take packages, and `aliases` lead to them through links. `checkouts`
    are those of the task's project that an editable install imports from."""

    path: list[Path]
    installations: list[Path]
    aliases: set[Path]
    others: list[Path]
    checkouts: set[Path]

    @property
    def shown(self) -> list[Path]:
        return [*self.installations, *self.aliases, *self.others]


def find_programs(private: Sequence[Path], task: Task | None = None) -> Programs:
    """No folder that holds a private one is shown, and of a repository only its environments."""
    entries = dict.fromkeys(map(Path, os.environ.get("PATH", "").split(os.pathsep)))
    path = [each for each in entries if each.is_absolute() and each.is_dir()]
    finder = _Finder([*private, Path(task.repo)] if task else private)
    for folder in path:
        finder.add_folder(folder)
    installations = outermost(finder.installations)
    editable = set(_editable_folders(finder.installations))
    checkouts = _checkouts(task, editable) if task else set()
    foreign = [each for each in editable if not is_within(each, checkouts)]
    others = outermost([*finder.others, *filter(finder.may_show, foreign)], installations)
    return Programs(path, installations, finder.aliases, others, checkouts)


def needed_by(program: Path, private: Sequence[Path]) -> list[Path]:
    """What must be shown for a program that is not on PATH: its installation, or else itself."""
    finder = _Finder(private)
    finder.add_program(program)
    return outermost([*finder.installations, *finder.others, *finder.aliases]) or [program]


def is_within(path: Path, folders: Iterable[Path]) -> bool:
    """By their parts, which is many times quicker than `is_relative_to`."""
    parts = path.parts
    return any(parts[: len(folder.parts)] == folder.parts for folder in folders)


def outermost(paths: Iterable[Path], covered: Sequence[Path] = ()) -> list[Path]:
    kept: list[Path] = []
    for path in sorted(set(paths)):
        if not is_within(path, (*SYSTEM, *covered, *kept)):
            kept.append(path)
    return kept


class _Finder:
    def __init__(self, private: Sequence[Path]) -> None:
        self.installations: set[Path] = set()
        self.others: set[Path] = set()
        self.aliases: set[Path] = set()
        self._home = Path.home()
        self._private = [each for each in private if each != self._home]
        self._seen: set[Path] = set()
        self._installed: set[Path] = set()

    def may_show(self, path: Path) -> bool:
        real = path.resolve()
        # ~/.local also holds the user's data, and a temporary folder anybody's.
        wide = (self._home / ".local", Path("/tmp"), *self._private)
        if any(is_within(each, [real]) for each in wide):
            return False
        return not is_within(real, self._private) or _is_environment(real)

    def add_folder(self, folder: Path) -> None:
        if folder in self._seen:
            return
        self._seen.add(folder)
        if not is_within(folder.resolve(), SYSTEM):
            self._add_home_of(folder, folder)
        if folder.resolve() not in (Path("/usr/bin"), Path("/usr/sbin")):
            with suppress(OSError), os.scandir(folder) as programs:
                for link in [each for each in programs if each.is_symlink()]:
                    self._follow(Path(link.path))

    def add_program(self, program: Path) -> None:
        self._add_home_of(program.parent, program)
        self._follow(program)

    def _follow(self, link: Path) -> None:
        """Each step of a link must be there too, as with Homebrew, pipx, uv and npm."""
        while link.is_symlink() and link not in self._seen:
            self._seen.add(link)
            link = Path(os.path.normpath(link.parent / link.readlink()))
            if link.exists() and not is_within(link, (*SYSTEM, Path("/etc"))):
                self._add_home_of(link.parent, link)

    def _add_home_of(self, folder: Path, otherwise: Path) -> None:
        """Adds the installation that a folder of programs belongs to, if it belongs to one."""
        if folder in self._installed:
            return
        parent = folder.parent
        packages = [each for each in (folder, *folder.parents) if each.name == "node_modules"]
        is_installation = folder.name == "shims" or (
            folder.name in ("bin", "sbin", "condabin") and (parent / "lib").is_dir()
        )
        if is_installation and self.may_show(parent):
            self.installations.add(parent.resolve())
            if parent != parent.resolve():
                self.aliases.add(parent)
            self._installed.add(folder)
            if (parent / "pyvenv.cfg").is_file():
                self._follow(folder / "python")
                settings = (parent / "pyvenv.cfg").read_text(errors="replace")
                if base := re.search(r"^home *= *(/.+)$", settings, re.M):
                    self.add_folder(Path(base[1].strip()))
        elif packages and self.may_show(packages[-1]):
            self.others.add(packages[-1])
        elif self.may_show(otherwise):
            self.others.add(otherwise)
            if folder.parts[-2:] == (".cargo", "bin") and (rustup := rustup_home()):
                self.others.add(rustup)
            if folder == self._home / ".local" / "bin":
                self.others.update(user_site_packages())


def rustup_home() -> Path | None:
    folder = Path(os.environ.get("RUSTUP_HOME") or Path.home() / ".rustup")
    return folder if folder.is_dir() else None


def user_site_packages() -> list[Path]:
    return sorted(Path.home().glob(".local/lib/python*/site-packages"))


def _checkouts(task: Task, editable: set[Path]) -> set[Path]:
    """Another clone or worktree has the solution and the hidden files too."""
    repo = Path(task.repo)

    def is_same_project(other: Path) -> bool:
        head = commit_of(other, "HEAD")
        return bool(commit_of(other, task.commit) or (head and commit_of(repo, head)))

    tops = {repo if is_within(each, [repo]) else repository_of(each) for each in editable}
    return {top for top in tops if top and (top == repo or is_same_project(top))}


def _is_environment(path: Path) -> bool:
    return any(
        each.name == "node_modules"
        or (each / "pyvenv.cfg").is_file()
        or (each / "conda-meta").is_dir()
        for each in (path, *path.parents)
    )


def _editable_folders(installations: Iterable[Path]) -> Iterator[Path]:
    for installation in installations:
        for site in installation.glob("lib/python*/site-packages"):
            for file in (found for pattern in _EDITABLE_FILES for found in site.glob(pattern)):
                with suppress(OSError):
                    text = file.read_text(errors="replace")
                    named = re.findall(r"^(/.+)$|: '(/[^']+)'", text, re.M)
                    yield from (Path(line or mapped) for line, mapped in named)
