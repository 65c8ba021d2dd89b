"""SWE-bench instances, as the fields and hidden files of tasks."""

import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from trialbook.records.errors import UsageError, WorkspaceError
from trialbook.records.outside_json import parse_json
from trialbook.records.paths import names_a_test
from trialbook.records.task import File
from trialbook.suite.entries import Entry
from trialbook.suite.files import read_text, shown
from trialbook.suite.jsonl_format import read_jsonl
from trialbook.system.git import commit_of
from trialbook.workspace.diffs import as_git_wrote, paths_in
from trialbook.workspace.files import read_file, write_file
from trialbook.workspace.git import new_repository, own_git
from trialbook.workspace.trees import files_at

_TEXTS = ("instance_id", "base_commit", "problem_statement", "test_patch")
_DJANGO_ID = re.compile(r"(\w+) \(([\w.]+?)(?:\.\1)?\)")


class Instance(NamedTuple):
    fields: dict[str, Any]
    hidden: dict[str, File]
    patch: str | None


def read_rows(path: Path) -> Iterator[Entry]:
    """JSON Lines, or one JSON list."""
    if not (text := read_text(path)).lstrip().startswith("["):
        return read_jsonl(text)
    try:
        return (Entry(number, row) for number, row in enumerate(parse_json(text), 1))
    except ValueError as error:
        raise UsageError(f"{shown(path)}: not valid JSON: {error}") from None


def instance_from(row: Any, repo: Path, command: str) -> Instance:
    """Raises ValueError with why the row cannot become a task."""
    if not isinstance(row, dict):
        raise ValueError("not an object")
    if missing := [name for name in _TEXTS if not (isinstance(row.get(name), str) and row[name])]:
        raise ValueError(f"it has no {', '.join(missing)}")
    if not re.fullmatch(r"\w[\w.-]*", row["instance_id"]):
        raise ValueError("its instance_id cannot name a file")
    if (commit := commit_of(repo, row["base_commit"])) is None:
        raise ValueError(f"commit {row['base_commit'][:7]} of {row.get('repo')} is not in {repo}")
    failing, passing = _ids(row.get("FAIL_TO_PASS")), _ids(row.get("PASS_TO_PASS"))
    if not failing:
        raise ValueError("it has no FAIL_TO_PASS test, so it would pass untouched")
    hidden = _patched(repo, commit, row["test_patch"])
    files = [path for path in hidden if names_a_test(path)]
    line = command if re.search(r"\{(tests|files)\}", command) else f"{command} {{tests}}"
    targets = _targets([*failing, *passing]) or files
    names = {"tests": shlex.join(targets), "files": shlex.join(files)}
    fields = {
        "id": row["instance_id"],
        "tags": ["swebench"],
        "repo_ref": commit,
        "prompt": row["problem_statement"].replace("\r\n", "\n"),
        "check": [re.sub(r"\{(tests|files)\}", lambda found: names[found[1]], line)],
        # SWE-bench lets these be skipped, and never those that must come to pass.
        "may_skip": sorted(set(map(_whole, passing)) - set(map(_whole, failing))),
    }
    return Instance(fields, hidden, row.get("patch") or None)


def _ids(value: Any) -> list[str]:
    ids = parse_json(value) if isinstance(value, str) and value.strip() else value or []
    if not isinstance(ids, list) or not all(isinstance(each, str) for each in ids):
        raise ValueError("FAIL_TO_PASS and PASS_TO_PASS must be lists of test ids")
    return ids


def _whole(test_id: str) -> str:
    """An id that was cut off inside its parameters stands for the whole function."""
    return test_id if test_id.endswith("]") else test_id.partition("[")[0]


def _targets(ids: Sequence[str]) -> list[str]:
    """What a runner takes. Empty if an id is a bare name or a docstring: then whole files run."""
    targets = []
    for test_id in ids:
        if django := _DJANGO_ID.fullmatch(test_id):
            targets.append(f"{django[2]}.{django[1]}")
        elif "::" in test_id:
            targets.append(_whole(test_id))
        else:
            return []
    return list(dict.fromkeys(targets))


def _patched(repo: Path, commit: str, patch: str) -> dict[str, File]:
    """The files that a patch leaves, when applied at a commit."""
    with TemporaryDirectory() as scratch:
        git, stage = new_repository(Path(scratch, "git")), Path(scratch, "stage")
        stage.mkdir()
        diff = as_git_wrote(patch.encode())
        try:
            paths = sorted(paths_in(git, diff, stage))
            for path, file in files_at(repo, commit, paths).items():
                write_file(stage, path, file)
            own_git(git, "apply", "--whitespace=nowarn", tree=stage, stdin=diff)
        except WorkspaceError as error:
            raise ValueError(f"its test_patch does not apply: {error}") from None
        return {path: left for path in paths if (left := read_file(stage, path))}
