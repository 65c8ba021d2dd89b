"""`mine`, `import swebench` and `workspace`."""

import os
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from trialbook.analysis.checks import NewTasks, Rebuilt
from trialbook.analysis.transcripts import transcripts_of
from trialbook.api.arguments import Database, Names, as_names, blocking, run_options
from trialbook.engine.session import Session
from trialbook.importers import history, swebench
from trialbook.importers.mining import Miner, Source
from trialbook.records.errors import UsageError, WorkspaceError
from trialbook.records.progress import Progress
from trialbook.redaction.personal import Redactor
from trialbook.store.references import find_run
from trialbook.suite.appending import readable_id
from trialbook.suite.files import shown
from trialbook.suite.hidden import read_hidden
from trialbook.suite.project import find_project
from trialbook.suite.task_writing import write_task
from trialbook.suite.tasks import TaskReader
from trialbook.system.git import ask_git, repository_of
from trialbook.workspace.rebuilding import rebuild_into

Location = str | os.PathLike[str]


async def amine(
    revisions: str = "HEAD",
    *,
    repo: Location | None = None,
    since: str | None = None,
    limit: int = 20,
    check: Names = (),
    setup: Names = (),
    tickets: Location | None = None,
    out: Location | None = None,
    concurrency: int | None = None,
    sandbox: bool = True,
    progress: Progress | None = None,
) -> NewTasks:
    """Turns commits that change both code and tests into tasks, and keeps those that are proven.

    In `check`, `{tests}` stands for the commit's test files.
    """
    project = find_project()
    if (source := repository_of(Path(repo or project.root).resolve())) is None:
        raise UsageError(f"{repo or project.root} is no git repository; name one with --repo")
    folder = Path(out).absolute() if out else project.root / "evals" / "tasks"
    redact = Redactor(project.settings.redaction).redact
    texts = history.read_tickets(Path(tickets)) if tickets else {}
    try:
        ours = os.path.relpath(project.root / "evals", source)
        changes = list(history.changes_in(source, revisions, since, ours))
    except WorkspaceError as error:
        raise UsageError(f"cannot read the history of {source}: {error}") from None
    if not changes:
        span = f"{revisions} since {since}" if since else revisions
        shallow = ask_git(source, "rev-parse", "--is-shallow-repository") == "true"
        hint = "; this clone is shallow, so run `git fetch --unshallow`" if shallow else ""
        raise UsageError(f"no commit of {span} changes both code and tests{hint}")
    reader = TaskReader(project.root)
    templates = as_names(check) or reader.defaults.get("check", ())

    def draft(change: history.Change) -> dict[str, Any]:
        change = history.with_merged_messages(source, change)
        lifted = [f"!{path}" for path in change.removed_tests]
        return {
            "id": readable_id(redact(change.subject), change.commit),
            "tags": ["mined"],
            "repo": repo and os.path.relpath(source, project.root),
            "repo_ref": change.parent,
            "setup": as_names(setup),
            "prompt": redact(history.ticket_for(change, texts) or history.message_of(change)),
            "check": history.checks_for(
                templates, change.tests, reader.defaults.get("workdir", "")
            ),
            "protected": lifted and [*reader.defaults.get("protected", ()), *lifted],
            "solution": change.commit,
        }

    options = run_options(project.settings.run, concurrency=concurrency)
    async with Session(project, progress) as session:
        await session.coding.open((), sandbox=sandbox)
        miner = Miner(session, reader, Source(source, draft), folder)
        return await miner.mine(changes, limit, options.concurrency)


def import_swebench(
    source: Location,
    *,
    repo: Location,
    test_command: str,
    setup: Names = (),
    out: Location | None = None,
) -> NewTasks:
    """Writes a task for each SWE-bench instance whose commit is in the local clone `repo`.

    In `test_command`, `{tests}` stands for the tests' ids and `{files}` for their files.
    """
    root, path, clone = find_project().root, Path(source), Path(repo).resolve()
    if repository_of(clone) != clone:
        raise UsageError(f"{repo} is not the top of a git repository; clone the project there")
    folder = Path(out).absolute() if out else root / "evals" / "tasks"
    rows = list(swebench.read_rows(path))
    if problems := [f"{shown(path)}:{row.line}: {row.problem}" for row in rows if row.problem]:
        raise UsageError(*problems)
    if not rows:
        raise UsageError(f"{shown(path)}: holds no instances")
    made = NewTasks([], {})
    for line, row, _ in rows:
        try:
            fields, hidden, patch = swebench.instance_from(row, clone, test_command)
            fields |= {"repo": os.path.relpath(clone, root), "setup": as_names(setup)}
            made.written.append(shown(write_task(folder, fields, hidden, patch)))
        except (ValueError, UsageError) as error:
            made.skipped[f"{shown(path)}:{line}"] = str(error)
    return made


async def arebuild(
    case: str,
    run: str = "latest",
    *,
    repeat: int | None = None,
    to: Location | None = None,
    sandbox: bool = True,
    db: Database = None,
) -> Rebuilt:
    """Makes a trial's workspace again, hidden files included; by default, the first that failed."""
    async with Session(find_project(db)) as session:
        stored = find_run(session.db, run, session.project.root)
        story = transcripts_of(session.db, stored, case, whole_diffs=True)
        if (task := story.case.task) is None:
            raise UsageError(f"{case} is a chat case, and has no workspace")
        worked = [
            each
            for each in story.transcripts
            if each.trial and each.trial.work and repeat in (None, each.repeat)
        ]
        if not worked:
            which = "no trial" if repeat is None else f"no repeat {repeat}"
            raise UsageError(f"{which} of {case} in run {story.run_id} left a diff")
        chosen = next((each for each in worked if each.outcome.status != "pass"), worked[0])
        assert chosen.trial and chosen.trial.work
        folder = Path(to or mkdtemp(prefix="trialbook-workspace-")).absolute()
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise UsageError(f"{folder} is not empty; name a new folder with --to")
        await session.coding.open([story.case], sandbox=sandbox)
        state = await session.coding.workshop.states.state_for(task)
        rebuild_into(folder, state, chosen.trial.work, read_hidden(Path(task.folder)))
    commands = [*task.start.setup, *task.exam.check]
    return Rebuilt(str(folder), story.run_id, case, chosen.repeat, commands)


mine = blocking(amine)
rebuild = blocking(arebuild)
