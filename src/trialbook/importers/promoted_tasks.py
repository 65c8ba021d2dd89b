"""Writing the task that an entry of the failure log becomes."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

import msgspec

from trialbook.importers.private_checks import Fields
from trialbook.records.errors import UsageError
from trialbook.records.task import File, Task
from trialbook.suite.cases import load_cases
from trialbook.suite.files import shown
from trialbook.suite.hidden import file_at, read_hidden
from trialbook.suite.task_writing import write_task
from trialbook.system.git import commit_of, repository_of


def task_fields(task: Task, root: Path) -> Fields:
    """A stored task as its file would state it, held to the commit at which it ran."""
    stated = msgspec.to_builtins(task.start) | msgspec.to_builtins(task.exam)
    fields: Fields = {"repo_ref": task.commit}
    if Path(task.repo) != repository_of(root.resolve()):
        fields["repo"] = os.path.relpath(task.repo, root)
    fields |= {key: value for key, value in stated.items() if key not in ("tree", "hidden")}
    if solution := task.solution:
        fields["solution"] = os.path.relpath(solution, root) if solution[0] == "/" else solution
    return dict(msgspec.json.decode(msgspec.json.encode(fields)))


def pinned(revision: str, root: Path, fields: Fields) -> str:
    """A branch moves on, and the task must not."""
    if (commit := commit_of(root / fields.get("repo", ""), revision)) is None:
        raise UsageError(f'"{revision}" is no commit here; give --repo-ref the one to start from')
    return commit


def add_task(root: Path, fields: Fields, source: Task | None, named: Sequence[str]) -> Path:
    """With the hidden files of `source`, and those `named`. An invalid task leaves nothing."""
    if not fields["id"].replace("-", "").replace("_", "").isalnum():
        raise UsageError("a task's id names its file; use letters, digits, - and _")
    if (folder := Path(root, "evals", "tasks", fields["id"])).exists():
        raise UsageError(f"{shown(folder)} is there already; pick another --id")
    file = write_task(folder.parent, fields, _hidden(root, source, named))
    try:
        load_cases([file], root)
    except UsageError:
        shutil.rmtree(folder, ignore_errors=True)
        file.unlink()
        raise
    return file


def _hidden(root: Path, source: Task | None, named: Sequence[str]) -> dict[str, File]:
    files = read_hidden(Path(source.folder)) if source else {}
    top = repository_of(root.resolve()) or root
    for name in named:
        if not (path := Path(name).resolve()).is_file() or not path.is_relative_to(top):
            raise UsageError(f"--hidden {name}: not a file of this repository")
        files[path.relative_to(top).as_posix()] = file_at(path)
    if source and source.exam.hidden.keys() - files.keys():
        folder = shown(Path(source.folder, "hidden"))
        raise UsageError(f"the task's hidden files are gone; restore {folder} from git")
    return files
