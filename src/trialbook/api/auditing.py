"""`judge audit`."""

import asyncio

from trialbook.analysis.audit import Audit, audit_of
from trialbook.analysis.review import newest_judged, require_judged
from trialbook.api.arguments import Database, blocking, run_options
from trialbook.engine.regrading import begin_audit
from trialbook.engine.session import Session
from trialbook.records.progress import Progress
from trialbook.store.references import find_run
from trialbook.store.runs import newest_grading
from trialbook.suite.project import find_project


async def aaudit(
    run: str | None = None,
    *,
    batch: bool = False,
    wait: bool = True,
    concurrency: int | None = None,
    max_cost: float | None = None,
    judge_strict: str | None = None,
    db: Database = None,
    progress: Progress | None = None,
) -> Audit:
    """Has the strict judge grade a whole run, by default the newest judged one.

    The run's own results stay as they are. `resume` finishes an audit that stopped.
    """
    project = find_project(db)
    options = run_options(project.settings.run, concurrency=concurrency, max_cost=max_cost)
    async with Session(project, progress, batch=batch, wait=wait) as session:
        store = session.db
        found = find_run(store, run, project.root) if run else newest_judged(store)
        session.lock(found.run.id)
        session.learn_secrets(found.run)
        audited = require_judged(store, newest_grading(store, found.key))
        strict = judge_strict or audited.grading.judge_options.get("strict")
        session.choose_judge({"strict": strict}, options, strict_only=True)
        if options.max_cost is not None:
            await session.require_prices([])
        job = begin_audit(session, audited)
        try:
            return audit_of(store, job.stored, await session.finish([job], options))
        except asyncio.CancelledError:
            session.progress.run_ids.clear()  # The run itself is whole, and needs no report.
            session.progress.announce(f"to finish the audit: trialbook resume {found.run.id}")
            raise


audit = blocking(aaudit)
