"""Proving a task: it fails untouched, passes with its solution, and does so twice alike."""

import asyncio
from collections.abc import Mapping
from pathlib import Path

from trialbook.analysis.checks import Proof
from trialbook.engine.workshop import Workshop
from trialbook.grading.tasks.exam import DiffGrader
from trialbook.records.errors import CallError, UsageError, WorkspaceError
from trialbook.records.task import File, Task, Work
from trialbook.system.git import commit_of
from trialbook.workspace.diffs import as_git_wrote, diff_of, files_after
from trialbook.workspace.files import read_file
from trialbook.workspace.git import users_git
from trialbook.workspace.states import State

_TIMES = 2


async def prove(
    workshop: Workshop, task_id: str, task: Task, prompt: str, hidden: Mapping[str, File]
) -> Proof:
    if task.exam.expect:
        return Proof(task_id, "unproven", "a trap, which only the judge can grade")
    works = {"untouched": Work("", ())}
    try:
        state = await workshop.states.state_for(task)
        if task.solution:
            works["with its solution"] = await asyncio.to_thread(_solution, state, task)
    except (WorkspaceError, CallError, UsageError) as error:
        return Proof(task_id, "broken", str(error))
    # The solution first: most tasks that `mine` drafts and drops fail there.
    for time in range(_TIMES):
        for name, work in reversed(works.items()):
            verdict = await workshop.examine(task, prompt, work, hidden)
            due = "fail" if name == "untouched" else "pass"
            if verdict.decision == "error":
                return Proof(task_id, "broken", verdict.reason, verdict.commands)
            if verdict.decision != due:
                reason = (
                    f"passes {name}, so it checks nothing"
                    if due == "fail"
                    else f"fails {name}: {verdict.reason}"
                )
                if time:
                    reason = f"flaky: the second time, it {reason}"
                return Proof(task_id, "broken", reason, verdict.commands)
    if not task.solution:
        # Only its author can tell whether it fails for the right reason.
        return Proof(task_id, "unproven", f'has no "solution"; untouched, {verdict.reason}')
    return Proof(task_id, "proven", "fails untouched and passes with its solution, twice")


async def tests_left_out(workshop: Workshop, task: Task, hidden: Mapping[str, File]) -> list[str]:
    """The hidden tests that even the solution does not run, such as those for another system."""
    state = await workshop.states.state_for(task)
    after = await asyncio.to_thread(files_after, state, _patch(task), state.folder.parent)
    return await DiffGrader(workshop.states, state, task, "", hidden).tests_left_out(after)


def _solution(state: State, task: Task) -> Work:
    """The solution as an agent's diff, so that it is held to the same rules."""
    try:
        after = files_after(state, _patch(task), state.folder.parent)
    except WorkspaceError as error:
        raise WorkspaceError(f"the solution does not apply: {error}") from None
    before = {path: read_file(state.tree, path) for path in after}
    return diff_of(before, after, state.folder.parent)


def _patch(task: Task) -> bytes:
    written, repo = task.solution or "", Path(task.repo)
    if "\n" in written:
        return as_git_wrote(written.encode())
    if written.startswith("/"):
        return as_git_wrote(Path(written).read_bytes())
    if (commit := commit_of(repo, written)) is None:
        raise UsageError(f'"solution" {written} is neither a patch\'s file nor a commit of {repo}')
    paths = [f":(top,literal,exclude){path}" for path in task.left_out]
    options = ("-r", "-p", "--binary", "--no-renames", "--ignore-submodules")
    return users_git(repo, "diff-tree", *options, task.commit, commit, "--", ":/", *paths)
