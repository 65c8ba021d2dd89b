"""Taking up a stored run again, without mixing two agents or two ways of grading in it."""

from collections.abc import Sequence

from trialbook.agents.caller import Caller
from trialbook.agents.choose import AgentSpec
from trialbook.engine.job import Job
from trialbook.engine.session import Session
from trialbook.provenance.commit import git_state
from trialbook.records.base import to_json
from trialbook.records.case import PlannedCase, plan_case
from trialbook.records.errors import UsageError, some_of
from trialbook.records.run import GitState, Run, RunOptions, Slot
from trialbook.records.task import KINDS, Kind
from trialbook.redaction.secrets import MASK
from trialbook.store import batches, judged, runs, trials
from trialbook.store.journal import Journal
from trialbook.suite.cases import Source, load_cases
from trialbook.suite.project import SETTINGS_FILE
from trialbook.system.python import load_function, source_hash


async def take_up(
    session: Session,
    found: runs.StoredRun,
    options: RunOptions,
    agent: AgentSpec,
    *,
    errors: bool,
    growing: bool = False,
) -> Job:
    """A run that is `growing` will be given more trials, of any of its cases."""
    db = session.db
    session.lock(found.run.id)
    session.learn_secrets(found.run)
    newest = runs.newest_grading(db, found.key)
    for stored in filter(None, [newest, judged.newest_audit(db, newest)]):
        redone = trials.errored_slots(db, stored) if errors else []
        if (left := trials.slots(db, stored, pending_only=True) + redone) or growing:
            break
    else:
        return Job(newest, runs.planned_cases(db, newest), session.project.root)
    cases = runs.planned_cases(db, stored)
    needed = set(range(len(cases))) if growing else {slot.position for slot in left}
    _restore_cases(session, stored.run, cases, needed)
    if (grading := stored.grading).judge:
        session.batch |= grading.batch or bool(batches.open_batches(db, stored.key))
        ladder = session.ladder or session.choose_judge(
            grading.judge_options, options, strict_only=grading.purpose == "audit"
        )
        if ladder.identity.hash != grading.judge.hash:
            raise UsageError(
                f"the judge has changed since run {stored.run.id} began; put it back, or run "
                "`trialbook grade` first, which judges all its trials by the new one"
            )
    caller = None
    if growing or any(_needs_agent(session, stored, slot) for slot in left):
        session.choose_user(cases, options)
        caller = await same_agent(session, stored.run, options, agent)
    if options.max_cost is not None:
        await session.require_prices([caller.setup] if caller else [])
    Journal(db).reopen(stored, redone)
    return Job(stored, cases, session.project.root, caller)


def _needs_agent(session: Session, stored: runs.StoredRun, slot: Slot) -> bool:
    return not slot.attempt or trials.load_trial(session.db, stored, slot).error is not None


async def same_agent(session: Session, run: Run, options: RunOptions, agent: AgentSpec) -> Caller:
    if (spec := agent or run.options.agent) is None:
        raise UsageError(
            f"run {run.id} could not store how to reach {run.agent.name}; name it with --agent"
        )
    setup = session.choose_agent(spec, run.options.model)
    changes = _code_changes(run.git, git_state(setup.folder))
    if setup.identity.hash != run.agent.hash:
        changes.append("the agent's settings, address or source")
    if not changes:
        caller = await session.start_agent(setup, options)
        watched, _ = await session.snapshots(setup)
        changes = [f"watch.{name}" for name in watched if watched[name] != run.watched.get(name)]
    if changes:
        raise UsageError(
            f"cannot resume run {run.id}, as it would mix two agents. Changed since it began: "
            f"{'; '.join(changes)}. Undo that, or start afresh with `trialbook run`"
        )
    return caller


def _code_changes(then: GitState, today: GitState) -> list[str]:
    if then.sha != today.sha:
        return [f"the commit ({(then.sha or 'none')[:7]}, now {(today.sha or 'none')[:7]})"]
    # Cases and settings have hashes of their own, which allow for a corrected key.
    differing = then.changes.items() ^ today.changes.items()
    paths = sorted({path for path, _ in differing if not _is_ours(path)})
    return [f"uncommitted changes in {some_of(paths)}"] if paths else []


def _is_ours(path: str) -> bool:
    *folders, name = path.split("/")
    return name == SETTINGS_FILE or "evals" in folders


def _restore_cases(session: Session, run: Run, cases: list[PlannedCase], needed: set[int]) -> None:
    """Makes sure that the stored cases still are what their hashes say, reading again from the
    suite those that were stored masked."""
    root = session.project.root
    today: dict[str, PlannedCase] | None = None
    changed = []
    for position in needed:
        planned = cases[position]
        if not planned.case.check_with and MASK not in to_json(planned.case):
            continue
        sources = [source_hash(load_function(each, root)) for each in planned.case.check_with]
        if plan_case(planned.case, sources) == planned:
            continue
        today = today or todays_cases(session, run)
        current = today.get(planned.case.id)
        if current and _hashes(current) == _hashes(planned):
            cases[position] = current
        else:
            changed.append(planned.case.id)
    if changed:
        raise UsageError(
            f"the checks of {some_of(sorted(changed))} have changed since run {run.id} began; "
            "run `trialbook grade` first, which grades all its trials by today's"
        )


def _hashes(planned: PlannedCase) -> tuple[str, str]:
    return planned.input_hash, planned.grading_hash


def todays_cases(
    session: Session, run: Run, sources: Sequence[Source] = ()
) -> dict[str, PlannedCase]:
    """By id; by default from the files that the run read."""
    root = session.project.root
    kinds: Sequence[Kind] = KINDS if run.options.sandbox else ["cases"]
    cases = load_cases(sources or [root / file for file in run.options.suite], root, kinds)
    return {each.case.id: each for each in cases}
