"""`import traces` and `import langfuse`."""

from collections.abc import Awaitable, Callable, Iterable, Iterator
from os import PathLike
from pathlib import Path
from time import time
from typing import TypedDict, Unpack

from msgspec.structs import replace

from trialbook.analysis.summary import summarize
from trialbook.api.arguments import Database, Names, as_names, blocking, run_options, suite_paths
from trialbook.engine.session import Session
from trialbook.importers.traces.drafts import Draft, Drafter
from trialbook.importers.traces.intake import Intake
from trialbook.importers.traces.paths import Paths
from trialbook.importers.traces.result import Preview, TraceImport
from trialbook.records.errors import UsageError
from trialbook.store.scratch import open_scratch
from trialbook.suite.appending import case_files
from trialbook.suite.cases import load_cases
from trialbook.suite.drafts import (
    add_drafts,
    as_accepted,
    default_drafts_file,
    read_cases,
    rejected_keys,
)
from trialbook.suite.files import shown
from trialbook.suite.project import find_project
lazy from trialbook.importers.traces.as_run import store_as_run
lazy from trialbook.importers.traces.langfuse_api import Langfuse, Selection, read_time

File = str | PathLike[str]

_DRAFTS_SHOWN = 10


class ImportOptions(TypedDict, total=False):
    """The options that both commands have, under the same names."""

    out: File | None
    suite: File | None
    input_path: str | None
    output_path: str | None
    id_path: str | None
    link: str | None
    limit: int | None
    keep_duplicates: bool
    redact: bool
    accept: bool
    preview: bool
    as_run: bool
    model: str | None
    db: Database


async def aimport_traces(
    sources: File | Iterable[File], **options: Unpack[ImportOptions]
) -> TraceImport:
    """Makes draft cases of the traces in files or folders, or with `as_run` stores them as a run.

    Raises UsageError, with nothing written, if a file cannot be read.
    """
    paths = [Path(each) for each in ([sources] if isinstance(sources, str | PathLike) else sources)]

    async def read(intake: Intake) -> None:
        intake.add_files([path.absolute() for path in paths])

    async with Session(find_project(options.get("db"))) as session:
        out = options.get("out")
        if out and any(Path(out).resolve() == path.resolve() for path in paths):
            raise UsageError("--out names a file of traces; name another for the drafts")
        return await _import(session, read, options)


async def aimport_langfuse(
    url: str | None = None,
    *,
    since: str | None = None,
    until: str | None = None,
    tags: Names = (),
    traces: Names = (),
    max_traces: int | None = None,
    seen: Callable[[int], None] = lambda count: None,
    **options: Unpack[ImportOptions],
) -> TraceImport:
    """Like `aimport_traces`, from a Langfuse server. The keys come from its usual variables.

    `since` and `until` are ages, such as "7d", or ISO dates. `seen` is told the count so far.
    """
    start, end = read_time("--since", since), read_time("--until", until) or time()
    if start is not None and start >= end:
        raise UsageError("--since must be earlier than --until, and than now")
    most = min(max_traces or _DRAFTS_SHOWN, _DRAFTS_SHOWN) if options.get("preview") else max_traces
    chosen = Selection(start, end, as_names(tags), as_names(traces), most)
    async with Session(find_project(options.get("db"))) as session:
        server = Langfuse(url, session.secrets)
        options["link"] = options.get("link") or server.link
        return await _import(session, lambda intake: server.read(chosen, intake, seen), options)


async def _import(
    session: Session, read: Callable[[Intake], Awaitable[None]], options: ImportOptions
) -> TraceImport:
    _refuse_contradictions(options)
    paths = Paths(options.get("input_path"), options.get("output_path"), options.get("id_path"))
    with open_scratch() as scratch:
        intake = Intake(scratch, paths)
        if options.get("as_run") and not options.get("preview"):
            return await _as_run(session, intake, read, options)
        settings = session.project.settings.redaction
        settings = replace(settings, enabled=settings.enabled and options.get("redact", True))
        drafter = Drafter(intake, settings, session.secrets, options.get("link"))
        if options.get("preview"):
            await read(intake)
            return _preview(intake, drafter)
        return await _as_drafts(session.project.root, intake, drafter, read, options)


def _refuse_contradictions(options: ImportOptions) -> None:
    if sum(bool(options.get(name)) for name in ("out", "accept", "as_run")) > 1:
        raise UsageError("give one of --out (drafts), --accept (the suite) and --as-run (a run)")
    if (link := options.get("link")) and "{id}" not in link:
        raise UsageError("--link needs {id} where a trace's id goes: https://HOST/trace/{id}")


async def _as_drafts(
    root: Path,
    intake: Intake,
    drafter: Drafter,
    read: Callable[[Intake], Awaitable[None]],
    options: ImportOptions,
) -> TraceImport:
    suite = case_files(Path(options.get("suite") or root / "evals").absolute())
    drafts = Path(options.get("out") or default_drafts_file(root)).absolute()
    out = suite[0] if options.get("accept") else drafts
    is_accepted = out in suite
    drafter.leave_out(
        (case for path in suite for case in read_cases(path)),
        () if is_accepted else read_cases(drafts),
        rejected_keys(drafts),
    )
    await read(intake)
    count, first = 0, list[Draft]()

    def made() -> Iterator[Draft]:
        nonlocal count
        for draft in drafter.drafts(options.get("limit"), options.get("keep_duplicates", False)):
            count += 1
            if count <= _DRAFTS_SHOWN:
                first.append(draft)
            yield as_accepted(draft) if is_accepted else draft

    add_drafts(out, made())
    return intake.report(
        drafts=count,
        accepted=count if is_accepted else 0,
        out=shown(out) if count else None,
        redacted=dict(drafter.redacted),
        first_drafts=first,
    )


def _preview(intake: Intake, drafter: Drafter) -> TraceImport:
    intake.conversations()
    if not intake.sample:
        return intake.report()
    given, returned, conversation = intake.sample
    skipped = drafter.unusable(conversation)
    draft = None if skipped else drafter.draft(conversation)
    preview = Preview(given, returned, replace(conversation, context=()), draft, skipped)
    return intake.report(preview=preview)


async def _as_run(
    session: Session,
    intake: Intake,
    read: Callable[[Intake], Awaitable[None]],
    options: ImportOptions,
) -> TraceImport:
    project, suite = session.project, options.get("suite")
    sources = [suite] if suite else []
    cases = [each for each in load_cases(sources, project.root) if not each.case.task]
    await read(intake)
    settings = replace(
        run_options(project.settings.run),
        model=options.get("model"),
        suite=suite_paths(sources, project.root),
    )
    stored = await store_as_run(session, intake, cases, settings)
    return intake.report(run=summarize(session.db, stored))


import_traces = blocking(aimport_traces)
import_langfuse = blocking(aimport_langfuse)
