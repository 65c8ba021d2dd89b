"""Grading a diff on a tree made of the starting state, the diff and the hidden files alone."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from trialbook.grading.tasks.checks_run import Checked, run_checks, selects_tests
from trialbook.grading.tasks.conduct import Protection, limits_passed
from trialbook.grading.tasks.missing import absent_program, lacks_program, mentions
from trialbook.grading.tasks.printed import USUALLY_PRINT_TOTALS, ended_early, print_totals
from trialbook.grading.tasks.reports import (
    Result,
    Standing,
    failures,
    standings,
    titles_in,
    unproven,
)
from trialbook.grading.tasks.runners import Runners
from trialbook.records.errors import WorkspaceError, some_of
from trialbook.records.paths import fits_any, names_a_test
from trialbook.records.task import CommandRun, File, Task, Work, first_failed
from trialbook.records.verdict import Verdict
from trialbook.system.lines import only_looks, simple_commands
from trialbook.workspace.changes import touched_paths
from trialbook.workspace.diffs import Files, files_after
from trialbook.workspace.files import lay, read_file
from trialbook.workspace.places import Place
from trialbook.workspace.states import State, States

_DEPENDENCIES = (
    "pyproject.toml", "setup.py", "setup.cfg", "*requirements*.txt", "**/requirements/*.txt",
    "Pipfile*", "*.lock", "package.json", "package-lock.json", "pnpm-lock.yaml", "go.mod",
    "Cargo.toml", "Gemfile", "composer.json", "pom.xml", "build.gradle*",
)  # fmt: skip
_TOO_LITTLE_COVERED = re.compile(r"coverage.*(threshold|fail.under)", re.I)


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
    changed_files = await asyncio.to_thread(files_after, state, work.patch, states.cache)
    try:
        return await DiffGrader(states, state, task, prompt, hidden).grade(work, changed_files)
    except _FailedError as failure:
        return failure.verdict


class DiffGrader:
    def __init__(
        self, states: States, state: State, task: Task, prompt: str, hidden: Mapping[str, File]
    ) -> None:
        self._states = states
        self._state = state
        self._task = task
        self._prompt = prompt
        self._hidden = hidden
        self._at_start = partial(read_file, state.tree)
        self._runners = Runners(task, self._at_start, hidden)
        self._protection = Protection(task, self._at_start, self._runners)

    async def grade(self, work: Work, changed: Files) -> Verdict:
        limits, protection = self._task.exam.limits, self._protection
        if reasons := [*protection.breaches(changed), *limits_passed(limits, work)]:
            raise _FailedError(*reasons)
        code = {path: file for path, file in changed.items() if not protection.is_test(path)}
        own_tests = self._own_tests({path: changed[path] for path in changed.keys() - code.keys()})
        checked = await self._check(code | own_tests)
        commands = checked.commands
        if failed := first_failed(commands):
            if name := absent_program(failed, self._runners.text, self._prompt, changed):
                raise lacks_program(name)
            raise _FailedError(f"check failed: {failed.summary}", commands=commands)
        if reasons := checked.problems or list(self._doubts(checked)):
            raise _FailedError(*reasons, commands=commands)
        await self._refuse_an_early_end(checked)
        await self._refuse_new_skips(checked, own_tests)
        if own_tests:
            await self._refuse_help_from(own_tests, code)
        warning = "" if changed else ", though nothing was changed; run `trialbook check --tasks`"
        return Verdict("pass", f"all checks passed{warning}", commands=tuple(commands))

    def _own_tests(self, changed: Files) -> dict[str, File | None]:
        """The agent's new tests, with its helpers and fixtures. They are all left out if one
        clashes with a hidden file, of which the agent could not know."""
        kept = {
            path: file
            for path, file in changed.items()
            if not (names_a_test(path) and (self._at_start(path) or path in self._hidden))
        }
        hidden = {name for path, file in self._hidden.items() for name in _unique_in(path, file)}
        clash = any(file and hidden & _unique_in(path, file) for path, file in kept.items())
        return {} if clash else kept

    async def _check(self, files: Files, *, survey: bool = False) -> Checked:
        async with self._prepared(files) as (place, setup):
            await asyncio.to_thread(lay, place, self._hidden)
            try:
                checked = await run_checks(self._states, place, self._runners.text, survey=survey)
            except WorkspaceError as error:
                if not (files and self._task.start.services):
                    raise
                await self._check({})  # Raises if they fail without the agent's change too.
                raise _FailedError(f"after the agent's change, {error}") from None
            top = place.folder / "workspace"
            if bent := [path for path, file in self._hidden.items() if _differs(top, path, file)]:
                reason = f"hidden files were changed while the checks ran: {some_of(bent)}"
                raise _FailedError(reason, commands=checked.commands)
            return checked._replace(commands=setup + checked.commands)

    @asynccontextmanager
    async def _prepared(self, files: Files) -> AsyncIterator[tuple[Place, list[CommandRun]]]:
        """A workspace with these files, in which `setup` has run again if they call for it.
        The hidden files are not there yet, since `setup` has the network."""
        task = self._task
        again = task.start.setup and any(fits_any(path, _DEPENDENCIES) for path in files)
        # Many a `setup`, such as `mkdir` or `initdb`, fails where it has run before.
        for start in (task.start, replace(task.start, setup=())):
            state = await self._states.state_for(replace(task, start=start))
            async with self._states.workspace(task, state) as place:
                await asyncio.to_thread(lay, place, files)
                ran = await self._states.set_up(place) if again else []
                if failed := first_failed(ran):
                    continue
                made = await asyncio.to_thread(touched_paths, state, place) if again else []
                top = place.folder / "workspace"
                left = {path: read_file(top, path) for path in made if path not in files}
                if reasons := [f"`setup` then {each}" for each in self._protection.breaches(left)]:
                    raise _FailedError(*reasons, commands=ran)
                yield place, ran
                return
        assert failed
        raise _FailedError(
            f"`setup` fails after the agent's change: {failed.summary}", commands=ran
        )

    def _doubts(self, checked: Checked) -> Iterator[str]:
        for command in checked.unreported:
            yield from ended_early(command, self._hidden)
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

    async def _refuse_an_early_end(self, checked: Checked) -> None:
        """Code under test can end a runner before the report or totals that it gave at first."""
        text = self._runners.text
        lacks_report = checked.results is None and mentions(text, "pytest")
        lacks_totals = (
            checked.results is None
            and any(mentions(text, runner) for runner in USUALLY_PRINT_TOTALS)
            and not print_totals(checked.commands)
        )
        if lacks_report or lacks_totals:
            at_start = await self._check({}, survey=True)
            if at_start.results is not None:
                raise _FailedError("pytest left no report", commands=checked.commands)
            if lacks_totals and print_totals(at_start.commands):
                raise _FailedError("the tests ended before their totals", commands=checked.commands)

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
        failed = first_failed(
            command
            for command in checked.unreported
            if not all(map(only_looks, simple_commands(command.line)))
            and not _TOO_LITTLE_COVERED.search(command.output)
        )
        if doubt := failed.summary if failed else next(self._doubts(checked), None):
            reason = f"the checks pass only beside the agent's {some_of(sorted(added))}: {doubt}"
            raise _FailedError(reason, commands=checked.commands)


def _unique_in(path: str, file: File) -> set[str]:
    """What no second file may have: pytest refuses two modules of one name, Go two tests."""
    if not names_a_test(path):
        return {path}
    return {path.rpartition("/")[2], *titles_in(file)}


def _differs(top: Path, path: str, laid: File) -> bool:
    found = read_file(top, path)
    return found is None or found.content != laid.content


def _is_among(result: Result, files: Files) -> bool:
    return any(
        result.is_in(path) if path.endswith(".py") else result.name in file.text
        for path, file in files.items()
        if file
    )
