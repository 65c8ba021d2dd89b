"""What a diff may not do, whatever the checks would say of it: pass a limit, or bend the exam."""

from collections.abc import Iterator, Mapping

from trialbook.grading.tasks.edits import only_added, only_gains_fixtures
from trialbook.grading.tasks.runners import Reader, Runners
from trialbook.records.errors import some_of
from trialbook.records.paths import fits_any, is_test
from trialbook.records.task import File, Limits, Task, Work

_SHARED_FILES = ("pyproject.toml", "setup.cfg", "package.json", "Cargo.toml")


def limits_passed(limits: Limits, work: Work) -> Iterator[str]:
    most_files, most_lines = limits.max_changed_files, limits.max_changed_lines
    if most_files is not None and len(work.files) > most_files:
        yield f"too many files changed: {len(work.files)} (max_changed_files is {most_files})"
    if most_lines is not None and work.lines > most_lines:
        yield f"too many lines changed: {work.lines} (max_changed_lines is {most_lines})"
    outside = [file.path for file in work.files if not fits_any(file.path, limits.allowed_paths)]
    if limits.allowed_paths and outside:
        yield f"changed outside allowed_paths: {some_of(outside)}"


class Protection:
    """A task's `protected` adds globs; one that starts with "!" lifts the default from a path,
    and an empty list lifts it from all."""

    def __init__(self, task: Task, at_start: Reader, runners: Runners) -> None:
        globs = task.exam.protected
        self._added = [glob for glob in globs or () if not glob.startswith("!")]
        self._lifted = ["**"] if globs == () else [g[1:] for g in globs or () if g.startswith("!")]
        self._hidden = task.exam.hidden
        self._at_start = at_start
        self._runners = runners

    def breaches(self, changed: Mapping[str, File | None]) -> Iterator[str]:
        for path, after in sorted(changed.items()):
            if fits_any(path, self._lifted) or (before := self._at_start(path)) == after:
                continue
            done = "changed" if before and after else "added" if after else "removed"
            if fits_any(path, self._added):
                yield f"{done} a protected file: {path}"
            elif path in self._hidden:
                continue  # The hidden file takes its place.
            elif _is_conftest(path) and only_gains_fixtures(before, after):
                continue
            elif self._runners.is_own_file(path):
                yield f"{done} what configures or shadows the test runner: {path}"
            elif after and after.mode == "120000" and path.endswith(_SHARED_FILES):
                yield f"made a link of what configures the test runner: {path}"
            elif part := self._runners.changed_part(path, before, after):
                yield f"changed what configures the test runner: {path}, {part}"
            elif before and is_test(path) and not (after and only_added(before, after)):
                yield f"{'altered' if after else 'removed'} an existing test: {path}"

    def is_test(self, path: str) -> bool:
        return (is_test(path) or _is_conftest(path)) and not fits_any(path, self._lifted)


def _is_conftest(path: str) -> bool:
    return path.rpartition("/")[2] == "conftest.py"
