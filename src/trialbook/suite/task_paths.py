"""Where a task's own files lie, and the slips in its paths that would leave the work unchecked."""

from collections.abc import Callable, Iterator
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from posixpath import normpath

from trialbook.records.paths import is_test, names_a_test
from trialbook.records.task import Task
from trialbook.suite.files import read_text, shown
from trialbook.system.lines import only_looks, simple_commands
lazy from trialbook.suite.yaml_format import read_yaml

_CHANGES_FOLDER = frozenset(("cd", "pushd", "-C", "--directory"))
_NOT_READ_AFTER = (">", ">>", "--ignore", "--deselect", "--junitxml", "--exclude", "-o")


def folder_of(task_id: str, file: Path) -> Path:
    """The folder that holds hidden/: the one named as the task, else as its file."""
    named = [] if "/" in task_id else [file.parent / task_id, file.parent / "tasks" / task_id]
    folders = [each for each in (*named, file.with_suffix("")) if each.is_dir()]
    with_hidden = [each for each in folders if (each / "hidden").is_dir()]
    return (with_hidden or folders or [file.with_suffix("")])[0]


class TaskPaths:
    def __init__(self, ask_git: Callable[..., str | None]) -> None:
        self._ask_git = ask_git
        self._ownerless = cache(_ownerless)

    def problems(self, task: Task, file: Path) -> Iterator[str]:
        workdir, hidden = task.start.workdir, shown(Path(task.folder, "hidden"))
        if workdir and not self._holds(task, workdir):
            yield f'"workdir" {workdir} is not there at {task.commit[:7]}'
        if not task.exam.hidden and (stray := self._stray(task, file)):
            yield f"{shown(stray)} would not be used; this task's hidden files belong in {hidden}"
        for path in self._absent_tests(task):
            yield (
                f"the check names {path}, which is neither at {task.commit[:7]} nor in "
                f"{hidden}, so the agent would write its own exam (both count from "
                'the top of the repository; "workdir" moves only the commands)'
            )

    def _stray(self, task: Task, file: Path) -> Path | None:
        """What was meant to be hidden, and lies in the wrong place."""
        for path in Path(task.folder).rglob("*"):
            if names_a_test(path.name) and "hidden" not in path.parts:
                return path
        is_open = task.exam.expect is None and file.parent.name == "tasks"
        return self._ownerless(file.parent) if is_open else None

    def _absent_tests(self, task: Task) -> Iterator[str]:
        for line in task.exam.check:
            commands = [words for words in simple_commands(line) if not only_looks(words)]
            moves = any(_CHANGES_FOLDER.intersection(words) for words in commands)
            for path in dict.fromkeys(path for words in commands for path in _test_paths(words)):
                whole = normpath(f"./{task.start.workdir}/{path}")
                # Other runners than pytest take a part of a path.
                ending = path if moves or "pytest" not in line else None
                if not self._holds(task, whole, ending):
                    yield whole

    def _holds(self, task: Task, path: str, ending: str | None = None) -> bool:
        """`path` may be a glob. A file anywhere that has the `ending` also counts."""
        repo, unwanted = Path(task.repo), tuple(f"{each}/" for each in task.left_out)
        if path in task.exam.hidden:
            return True
        if self._ask_git(repo, "cat-file", "-t", f"{task.commit}:{path}"):
            return not f"{path}/".startswith(unwanted)
        listing = self._ask_git(repo, "ls-tree", "-r", "-z", "--name-only", task.commit)
        known = (each for each in (listing or "").split("\0") if not each.startswith(unwanted))
        pattern = f"*/{normpath(ending).removeprefix('../')}/*" if ending else f"/{path}/*"
        return any(fnmatch(f"/{each}/", pattern) for each in (*task.exam.hidden, *known))


def _ownerless(tasks: Path) -> Path | None:
    """A folder of hidden files that no task has, as after a task was renamed."""
    named = {path.stem for path in tasks.glob("*.*") if path.is_file()}
    folders = [each for each in sorted(tasks.glob("*/hidden")) if each.parent.name not in named]
    if folders:
        files = (*tasks.glob("*.y*ml*"), *tasks.parent.glob("cases.y*ml"))
        ids = {task_id for file in files for task_id in _ids_in(file)}
        folders = [each for each in folders if each.parent.name not in ids]
    beside = [each for each in (tasks / "hidden", tasks.parent / "hidden") if each.is_dir()]
    return next(iter(folders + beside), None)


def _ids_in(file: Path) -> Iterator[str]:
    for entry in read_yaml(read_text(file)):
        if isinstance(entry.fields, dict):
            yield str(entry.fields.get("id", file.name.partition(".")[0]))


def _test_paths(words: list[str]) -> Iterator[str]:
    for before, word in zip(["", *words], words, strict=False):
        path = word.partition("::")[0]
        is_plain = not path.startswith(("-", "/", "~")) and not set(path) & set("$= {(:")
        if is_plain and before not in _NOT_READ_AFTER and is_test(path) and "..." not in path:
            yield path
