"""Starting states, each set up once and kept, and the fresh workspaces that are made from them."""

import asyncio
import os
import shutil
import subprocess
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from trialbook.records.base import digest
from trialbook.records.errors import WorkspaceError
from trialbook.records.task import CommandRun, Task, first_failed
from trialbook.workspace import environment
from trialbook.workspace.cache import evict, held, remove, trial_folder
from trialbook.workspace.files import read_file
from trialbook.workspace.git import joined_paths, own_git, split_paths
from trialbook.workspace.places import PARTS, Access, Place, Sandbox
from trialbook.workspace.steps import run_commands
from trialbook.workspace.trees import export_tree, tree_folder

_SETUP_SECONDS = 3600.0


class State(NamedTuple):
    """`tracked` holds files and their folders. `moving` lists files that name the state's path."""

    folder: Path
    repository: Path
    tracked: frozenset[str]
    moving: Sequence[str]

    @property
    def tree(self) -> Path:
        return self.folder / "workspace"


class States:
    """`env` and `paths` are what the settings give to every command."""

    def __init__(
        self, cache: Path, sandbox: Sandbox, kind: object, env: Mapping[str, str], paths: list[Path]
    ) -> None:
        self.cache = cache
        self.sandbox = sandbox
        self._env = env
        self._paths = paths
        # What `setup` installs depends on the programs that it found.
        self._machine = [
            kind,
            sandbox.overlays,
            os.environ.get("PATH"),
            os.environ.get("PYENV_VERSION"),
        ]
        self._made: dict[Path, asyncio.Task[State]] = {}
        self._new: set[Path] = set()

    async def state_for(self, task: Task) -> State:
        """A `setup` that fails is tried once by each command, and fails all its trials alike."""
        if (folder := self._folder(task)) not in self._made:
            self._made[folder] = asyncio.create_task(self._state(task, folder))
        return await asyncio.shield(self._made[folder])

    async def discard(self, task: Task) -> None:
        """Frees the disk of what this command made for a task that nothing will use."""
        self._made.pop(self._folder(task), None)
        for folder in self._new & {self._folder(task), tree_folder(self.cache, task)}:
            self._new.discard(folder)
            await asyncio.to_thread(evict, folder)

    def _folder(self, task: Task) -> Path:
        start = task.start
        key = digest([start.tree, start.setup, start.setup and start.workdir, self._machine])
        return self.cache / f"s-{key}"

    async def close(self) -> None:
        for making in self._made.values():
            making.cancel()
        await asyncio.gather(*self._made.values(), return_exceptions=True)

    @asynccontextmanager
    async def workspace(self, task: Task, state: State) -> AsyncIterator[Place]:
        async with trial_folder(self.cache) as folder:
            if not self.sandbox.overlays:
                await asyncio.to_thread(_copy, state, folder)
            for part in PARTS:
                (folder / part).mkdir(exist_ok=True)
            yield Place(task, folder, state.folder, state.folder if self.sandbox.overlays else None)

    def access(
        self,
        *,
        network: bool,
        seconds: float,
        env: Mapping[str, str] | None = None,
        paths: Sequence[Path] = (),
    ) -> Access:
        return Access(network, seconds, {**self._env, **(env or {})}, [*self._paths, *paths])

    async def set_up(self, place: Place) -> list[CommandRun]:
        """The user's registry settings are there for as long as `setup` runs, and no longer."""
        env, paths = environment.registry_variables(), environment.registry_paths()
        access = self.access(network=True, seconds=_SETUP_SECONDS, env=env, paths=paths)
        lent = {
            place.folder / "home" / name: source
            for name, source in environment.registry_files().items()
        }
        try:
            for target, source in lent.items():
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, target)
            setup = place.task.start.setup
            return await run_commands(self.sandbox, place, access._replace(installs=True), setup)
        finally:
            for target in lent:
                if target.parent.resolve().is_relative_to(place.folder):
                    remove(target)

    async def _state(self, task: Task, folder: Path) -> State:
        if not tree_folder(self.cache, task).exists():
            self._new.add(tree_folder(self.cache, task))
        repository = await asyncio.to_thread(export_tree, self.cache, task)
        folder.mkdir(exist_ok=True)
        async with held(folder):
            if not (folder / "ready").exists():
                self._new.add(folder)
                await self._make(Place(task, folder, folder), repository)
            os.utime(folder)
        files = split_paths(await asyncio.to_thread(own_git, repository, "ls-files", "-z"))
        folders = {path.rpartition("/")[0] for path in files}
        parents = (str(each) for path in folders for each in PurePosixPath(path).parents)
        moving = split_paths((folder / "ready").read_bytes())
        return State(folder, repository, frozenset((*files, *folders, *parents)), moving)

    async def _make(self, place: Place, repository: Path) -> None:
        folder = place.folder
        await asyncio.to_thread(_start_afresh, repository, folder)
        moving: list[str] = []
        if place.task.start.setup:
            if failed := first_failed(await self.set_up(place)):
                raise WorkspaceError(f"the task's `setup` failed: {failed.summary}")
            if self.sandbox.moves:
                moving = await asyncio.to_thread(lambda: list(_naming_their_place(folder)))
        (folder / "ready.new").write_bytes(joined_paths(moving))
        (folder / "ready.new").rename(folder / "ready")


def _start_afresh(repository: Path, folder: Path) -> None:
    for leftover in folder.iterdir():
        remove(leftover)
    for part in PARTS:
        (folder / part).mkdir()
    check_out(repository, folder / "workspace")


def check_out(repository: Path, tree: Path) -> None:
    shutil.copytree(repository, tree / ".git")
    own_git(tree / ".git", "checkout-index", "--all", "--force", "--index", tree=tree)


def _naming_their_place(folder: Path) -> Iterator[str]:
    """Scripts and editable installs hold absolute paths, which would lead out of a copy."""
    tree, name = folder / "workspace", os.fsencode(folder)
    for top in (tree, folder / "home"):
        for parent, folders, files in os.walk(top):
            for path in (Path(parent, each) for each in (*folders, *files)):
                file = read_file(path.parent, path.name)
                if file and name in file.content:
                    yield os.path.relpath(path, tree)


def _copy(state: State, folder: Path) -> None:
    parts = (state.tree, state.folder / "home")
    copied = subprocess.run(["cp", "-pRP", *parts, folder], capture_output=True, text=True)
    if copied.returncode:
        raise WorkspaceError(f"cannot copy the starting state: {copied.stderr.strip()}")
    for path in (folder / "workspace" / each for each in state.moving):
        if path.is_symlink():
            target = str(path.readlink()).replace(str(state.folder), str(folder))
            path.unlink()
            path.symlink_to(target)
        else:
            content = path.read_bytes().replace(os.fsencode(state.folder), os.fsencode(folder))
            path.chmod(path.stat().st_mode | 0o200)
            path.write_bytes(content)
