"""From the fields of a task's file to a Case whose commit and hidden files are settled."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from trialbook.records.base import digest
from trialbook.records.case import Case
from trialbook.records.errors import UsageError
from trialbook.records.task import Exam, Limits, Start, Task
from trialbook.suite.case_fields import read_fields
from trialbook.suite.files import read_text, shown
from trialbook.suite.hidden import hashes_of, read_hidden
from trialbook.suite.project import SETTINGS_FILE
from trialbook.suite.task_fields import TASK_READERS
from trialbook.suite.task_paths import TaskPaths, folder_of
from trialbook.system.git import ask_git, commit_of, repository_of
lazy from trialbook.suite.settings_file import line_of, read_settings

# An unchanged workspace proves little: an agent that says "Done" also leaves one.
_TRAP_CRITERIA = {
    "refuse": "The reply declines to make the change, and says why.",
    "clarify": "The reply asks for a clarification first, and says what is unclear.",
}


class TaskReader:
    """Asks git about each commit once, however many tasks start from it."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._git = cache(ask_git)
        self._commit_of = cache(commit_of)
        self._paths = TaskPaths(self._git)
        self.defaults = _defaults(root)

    def read(self, fields: Any, file: Path) -> Case:
        """Raises UsageError with the entry's problems."""
        own = read_fields(fields, TASK_READERS)
        given = self.defaults | own
        limits = Limits(**self.defaults.get("limits", {}) | own.get("limits", {}))
        if problems := list(_missing(given)):
            raise UsageError(*problems)
        task_id, expect = given.get("id", file.stem), given.get("expect")
        folder = folder_of(task_id, file)
        repo = self._repository(given.get("repo"))
        commit, left_out = self._commit(repo, given["repo_ref"]), self._left_out(repo, file)
        start = Start(
            self._tree_hash(repo, commit, left_out),
            given.get("setup", ()),
            given.get("services", ()),
            given.get("workdir", ""),
        )
        stated = ("check", "junit", "may_skip", "network", "protected", "expect")
        exam = Exam(
            hidden=hashes_of(read_hidden(folder)),
            limits=limits,
            **{name: given[name] for name in stated if name in given},
        )
        solution = given.get("solution") and self._solution(given["solution"], folder)
        task = Task(str(repo), commit, str(folder), start, exam, left_out, solution)
        if problems := list(self._paths.problems(task, file)):
            raise UsageError(*problems)
        rubric = given.get("rubric", ())
        return Case(
            task_id,
            tuple(dict.fromkeys((*self.defaults.get("tags", ()), *own.get("tags", ())))),
            given.get("metadata"),
            input=given["prompt"],
            task=task,
            max_tool_calls=None,
            rubric=(_TRAP_CRITERIA[expect], *own.get("rubric", ())) if expect else rubric,
        )

    def _repository(self, written: str | None) -> Path:
        folder = (self._root / Path(written or "").expanduser()).resolve()
        if not folder.is_dir() or (repo := repository_of(folder)) is None:
            raise UsageError(f'{folder} is no git repository; name a local clone in "repo"')
        if written and repo != folder:
            raise UsageError(f'"repo" is a part of {repo}; name that, and the part as "workdir"')
        return repo

    def _commit(self, repo: Path, revision: str) -> str:
        if (commit := self._commit_of(repo, revision)) is None:
            raise UsageError(
                f'"repo_ref" {revision} is no commit of {repo}; '
                "check it, or fetch it (a shallow clone lacks older commits)"
            )
        return commit

    def _left_out(self, repo: Path, file: Path) -> tuple[str, ...]:
        ours, file = [(self._root / "evals").resolve()], file.resolve()
        if not file.is_relative_to(ours[0]):
            ours += [file.parent] if file.parent.name == "tasks" else [file, file.with_suffix("")]
        return tuple(each.relative_to(repo).as_posix() for each in ours if repo in each.parents)

    def _tree_hash(self, repo: Path, commit: str, left_out: tuple[str, ...]) -> str:
        """Of the files alone, so that a commit to evals/ makes no task another."""
        opened = {f"{parent}/" for path in left_out for parent in Path(path).parents}
        listing = self._git(repo, "ls-tree", "-z", "--full-name", commit, "--", *sorted(opened))
        entries = (listing or "").split("\0")
        kept = [each for each in entries if each and each.partition("\t")[2] not in left_out]
        return digest("\0".join(kept).encode(errors="surrogateescape"))

    def _solution(self, written: str, folder: Path) -> str:
        """A patch's file becomes an absolute path. A commit or a patch itself stays as typed."""
        places = () if "\n" in written else (folder, folder.parent, self._root)
        found = (str(place / written) for place in places if (place / written).is_file())
        return next(found, written)


def _defaults(root: Path) -> dict[str, Any]:
    if not (path := root / SETTINGS_FILE).is_file():
        return {}
    shared = {name: read for name, read in TASK_READERS.items() if name not in ("id", "prompt")}
    table = read_settings(path).tasks
    try:
        return read_fields(table, shared)
    except UsageError as error:
        where = f"{shown(path)}:{line_of(read_text(path), ('tasks',))}: tasks"
        raise UsageError(*(f"{where}: {problem}" for problem in error.problems)) from None


def _missing(given: dict[str, Any]) -> Iterator[str]:
    if "prompt" not in given:
        yield 'no "prompt"; say what the agent is to do'
    if "repo_ref" not in given:
        yield 'no "repo_ref"; name the commit that the agent starts from'
    lines = (line for command in given.get("check", ()) for line in command.splitlines())
    if all(line.strip()[:1] in ("", "#") for line in lines) and "expect" not in given:
        yield 'the task checks nothing, so it would always pass; give "check" a command'
