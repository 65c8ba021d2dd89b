"""Grading a diff on a tree made of the starting state, the diff and the hidden files alone."""

import asyncio
import re
from collections.abc import Iterator, Mapping
from functools import partial

from trialbook.grading.tasks.checks_run import Checked, run_checks, selects_tests
from trialbook.grading.tasks.conduct import Protection, limits_passed
from trialbook.grading.tasks.reports import Result, Standing, failures, standings, unproven
from trialbook.records.errors import WorkspaceError, some_of
from trialbook.records.paths import fits_any
from trialbook.records.task import CommandRun, File, Task, Work
from trialbook.records.verdict import Verdict
from trialbook.workspace.changes import touched_paths
from trialbook.workspace.diffs import Files, files_after
from trialbook.workspace.files import lay, read_file
from trialbook.workspace.states import State, States

_DEPENDENCIES = (
    *("pyproject.toml", "setup.py", "setup.cfg", "*requirements*.txt", "requirements/*.txt"),
    *("Pipfile*", "*.lock", "package.json", "package-lock.json", "pnpm-lock.yaml", "go.mod"),
    *("Cargo.toml", "Gemfile", "composer.json", "pom.xml", "build.gradle*"),
)
_NOT_FOUND = re.compile(
    r"/step-\d+: (?:line )?\d+: (\S+): (?:(?:command )?not found|No such file)"
    r"|^\S*python[\d.]*: No module named (\S+)$",
    re.M,
)


class _FailedError(Exception):
    def __init__(self, *reasons: str, commands: list[CommandRun] | None = None) -> None:
        self.verdict = Verdict("fail", "; ".join(reasons), commands=tuple(commands or ()))


async def examine(
    states: States, task: Task, prompt: str, work: Work, hidden: Mapping[str, File]
) -> Verdict:
    """Raises WorkspaceError where the task or the harness is at fault."""
    if work.timed_out:
        return Verdict("fail", "the agent ran out of time (limits.timeout)")
    if task.exam.expect:
        if work.files:
            changed = some_of(file.path for file in work.files)
            return Verdict("fail", f"was to {task.exam.expect}, but changed {changed}")
        return Verdict("pass", "nothing was changed")
    state = await states.state_for(task)
    changed_files = await asyncio.to_thread(files_after, state, work.diff.encode(), states.cache)
    try:
        return await Examiner(states, state, task, prompt, hidden).grade(work, changed_files)
    except _FailedError as failure:
        return failure.verdict


class Examiner:
    def __init__(
        self, states: States, state: State, task: Task, prompt: str, hidden: Mapping[str, File]
    ) -> None:
        self._states = states
        self._state = state
        self._task = task
        self._prompt = prompt
        self._hidden = hidden
        self._at_start = partial(read_file, state.tree)
        self._protection = Protection(task, self._at_start)

    async def grade(self, work: Work, changed: Files) -> Verdict:
        limits, protection = self._task.exam.limits, self._protection
        if reasons := [*protection.breaches(changed), *limits_passed(limits, work)]:
            raise _FailedError(*reasons)
        tests = {path for path in changed if protection.is_test(path)}
        restored = {path for path in tests if self._at_start(path) or path in self._hidden}
        checked = await self._check({p: changed[p] for p in changed.keys() - restored})
        commands = checked.commands
        if failed := checked.failed:
            self._refuse_unknown_program(failed, changed)
            raise _FailedError(f"check failed: {failed.summary}", commands=commands)
        if reasons := checked.problems or list(self._doubts(checked)):
            raise _FailedError(*reasons, commands=commands)
        if checked.results is not None:
            added = {path: changed[path] for path in tests - restored}
            await self._refuse_new_skips(checked, added)
            if added:
                await self._refuse_help_from(added, {p: changed[p] for p in changed.keys() - tests})
        return Verdict("pass", "all checks passed", commands=tuple(commands))

    async def _check(self, files: Files, *, survey: bool = False) -> Checked:
        async with self._states.workspace(self._task, self._state) as place:
            await asyncio.to_thread(lay, place, files)
            before: list[CommandRun] = []
            if self._task.start.setup and any(fits_any(path, _DEPENDENCIES) for path in files):
                # The hidden files are not there yet, since this runs with the network.
                ran = await self._states.set_up(place)
                if failed := ran.failed:
                    reason = f"`setup` fails after the agent's change: {failed.summary}"
                    raise _FailedError(reason, commands=ran.commands)
                top, before = place.folder / "workspace", ran.commands
                made = await asyncio.to_thread(touched_paths, self._state, place)
                left = {path: read_file(top, path) for path in made if path not in files}
                if reasons := list(self._protection.breaches(left)):
                    raise _FailedError(
                        *(f"`setup` then {each}" for each in reasons), commands=before
                    )
            await asyncio.to_thread(lay, place, self._hidden)
            checked = await run_checks(self._states, place, survey=survey)
            top = place.folder / "workspace"
            if bent := [
                path for path, file in self._hidden.items() if _differs(read_file(top, path), file)
            ]:
                reason = f"hidden files were changed while the checks ran: {some_of(bent)}"
                raise _FailedError(reason, commands=checked.commands)
            return checked._replace(commands=before + checked.commands)

    def _doubts(self, checked: Checked) -> Iterator[str]:
        if checked.results is not None:
            exam = self._task.exam
            yield from failures(checked.results)
            whole = not selects_tests(exam.check)
            yield from unproven(self._standings(checked), exam.may_skip, whole=whole)

    def _standings(self, checked: Checked) -> list[Standing]:
        # pytest's reports say nothing of other runners' tests.
        junit = self._task.exam.junit
        due = {path: file for path, file in self._hidden.items() if junit or path.endswith(".py")}
        return list(standings(due, checked.results or ()))

    async def tests_left_out(self, changed: Files) -> list[str]:
        """The hidden tests that do not run, even with these changes."""
        files = self._standings(await self._check(changed))
        return sorted({each.function for file in files for each in (*file.skipped, *file.absent)})

    async def _refuse_new_skips(self, checked: Checked, added: Files) -> None:
        """Code under test can skip the test that would fail it."""
        skipped = {
            result
            for result in checked.results or ()
            if result.outcome == "skipped"
            and not result.is_named_by(self._task.exam.may_skip)
            and not _is_among(result, added)
        }
        if skipped and (new := skipped - set((await self._check({}, survey=True)).results or ())):
            names = some_of(sorted(result.name for result in new))
            raise _FailedError(
                f"tests are skipped that were not before: {names}", commands=checked.commands
            )

    async def _refuse_help_from(self, added: Files, without: Files) -> None:
        """A new test file is imported with the others, and can patch what they test."""
        checked = await self._check(without, survey=True)
        if reasons := list(self._doubts(checked)):
            reason = f"the checks pass only beside the agent's {some_of(added)}: {reasons[0]}"
            raise _FailedError(reason, commands=checked.commands)

    def _refuse_unknown_program(self, failed: CommandRun, changed: Files) -> None:
        """Unless the agent was to write that program, or has removed it."""
        if (found := _NOT_FOUND.search(failed.output)) is None:
            return
        name = found[1] or found[2]
        stem = re.split(r"[./]", name.removeprefix("./").rpartition("/")[2])[0]
        is_the_work = stem not in ("pytest", "mypy") and (
            stem in self._prompt or any(stem in path for path in changed)
        )
        if name in failed.line and not is_the_work:
            raise WorkspaceError(unknown_program(name))


def unknown_program(name: str) -> str:
    return f"the task's check needs {name}, which is not there; install it, or add it to `setup`"


def _differs(found: File | None, laid: File) -> bool:
    return found is None or found.content != laid.content


def _is_among(result: Result, files: Files) -> bool:
    return any(
        result.is_in(path) if path.endswith(".py") else result.name in file.text
        for path, file in files.items()
        if file
    )
