"""`judge probe`."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import get_args

from trialbook.analysis.probes import Probe, ProbeName, Probes
from trialbook.analysis.review import newest_judged, require_judged
from trialbook.api.arguments import Database, Names, as_names, blocking, run_options
from trialbook.api.calibrating import LabelsFile, choose_examiner, read_labels
from trialbook.engine import probing
from trialbook.engine.examiner import Examiner
from trialbook.engine.probing import Plan
from trialbook.engine.rubric_matching import Asked
from trialbook.engine.session import Session
from trialbook.engine.specimens import Specimen, labelled_specimens, stored_pairs, stored_specimens
from trialbook.grading.judge import Judge
from trialbook.grading.treatments import family_of
from trialbook.records.errors import UsageError, unknown
from trialbook.records.label import Pair
from trialbook.records.progress import Progress
from trialbook.records.verdict import Status
from trialbook.report.probes import estimate_line
from trialbook.store.calibrations import calibrated
from trialbook.store.judged import judged_runs
from trialbook.store.references import find_runs
from trialbook.store.runs import StoredRun
from trialbook.suite.labels import load_labels, usual_label_files
from trialbook.suite.project import find_project

NAMES: tuple[ProbeName, ...] = get_args(ProbeName)
USUAL_ITEMS = 30
MOST_ITEMS = 1000
_RUNS_SEARCHED = 20
_ON_SINGLE_ANSWERS: dict[ProbeName, tuple[Status, Callable[[Examiner, list[Specimen]], Plan]]] = {
    "length": ("fail", probing.length),
    "vague-rubric": ("pass", probing.vague_rubric),
}


async def aprobe(
    runs: Names = (),
    *,
    only: Names = (),
    labels: LabelsFile = None,
    second_judge: str | None = None,
    items: int | None = None,
    dry_run: bool = False,
    concurrency: int | None = None,
    max_cost: float | None = None,
    judge_cheap: str | None = None,
    judge_strict: str | None = None,
    db: Database = None,
    progress: Progress | None = None,
) -> Probes:
    """Tests the judge for a length, self-preference, position and vague-rubric bias.

    The answers come from `runs`, by default the newest judged ones, or from a file of `labels`.
    """
    if wrong := [name for name in as_names(only) if name not in NAMES]:
        raise UsageError(*(unknown("probe", name, NAMES) for name in wrong))
    if items is not None and not 1 <= items <= MOST_ITEMS:
        raise UsageError(f"--items {items}: expected a number from 1 to {MOST_ITEMS:,}")
    if labels and as_names(runs):
        raise UsageError("name runs or --labels, not both")
    names = [name for name in NAMES if name in (as_names(only) or NAMES)]
    project = find_project(db)
    options = run_options(project.settings.run, concurrency=concurrency, max_cost=max_cost)
    async with Session(project, progress) as session:
        second = None
        if second_judge:  # A ladder of one model, which is checked and closed like any other.
            alone = await choose_examiner(session, second_judge, second_judge, options)
            second = alone.ladder.judges["strict"]
        examiner = await choose_examiner(session, judge_cheap, judge_strict, options)
        if labels:
            questions, pairs, _ = read_labels(project, labels)
            session.open(create=True)
            most = items or MOST_ITEMS
            planned = {name: _from_labels(name, examiner, questions, pairs, most) for name in names}
        else:
            stored, most = _runs(session, as_names(runs)), items or USUAL_ITEMS
            planned = {
                name: _from_runs(name, session, examiner, stored, second, most) for name in names
            }
        plans = [plan for plan in planned.values() if isinstance(plan, Plan)]
        skipped = {name: why for name, why in planned.items() if isinstance(why, str)}
        if not plans or (skipped and as_names(only)):
            raise UsageError(*(f"{name} cannot run: {why}" for name, why in skipped.items()))
        estimate = await probing.estimate(examiner, plans)
        if not dry_run:
            session.progress.announce(estimate_line(estimate))
        found = [] if dry_run else [await plan.run() for plan in plans]
        found += [Probe(name=name, finding="not run", reason=why) for name, why in skipped.items()]
        return Probes(
            judge=examiner.ladder.identity,
            calibration=calibrated(session.db, examiner.ladder.identity.hash),
            estimate=estimate,
            dry_run=dry_run,
            cost=examiner.cost,
            biased=[each.name for each in found if each.finding == "biased"],
            probes=found,
        )


def _runs(session: Session, references: Sequence[str]) -> list[StoredRun]:
    db, root = session.db, session.project.root
    named = [require_judged(db, run) for each in references for run in find_runs(db, each, root)]
    found = named or list(islice(judged_runs(db), _RUNS_SEARCHED)) or [newest_judged(db)]
    for stored in found:
        session.learn_secrets(stored.run)
    return found


def _from_labels(
    name: ProbeName, examiner: Examiner, questions: list[Asked], pairs: list[Pair], most: int
) -> Plan | str:
    """A probe's plan, or why it has none."""
    if name == "self-preference":
        return "labels do not say which model wrote an answer; name runs instead"
    if name == "position":
        return probing.position(examiner, pairs[:most]) if pairs else "no label is a pair"
    status, plan = _ON_SINGLE_ANSWERS[name]
    found = labelled_specimens(questions, status)[:most]
    return plan(examiner, found) if found else f"no label is a {status}"


def _from_runs(
    name: ProbeName,
    session: Session,
    examiner: Examiner,
    runs: list[StoredRun],
    second: Judge | None,
    most: int,
) -> Plan | str:
    if name == "self-preference":
        return _self_preference(session, examiner, runs, second, most)
    if name == "position":
        files = usual_label_files(session.project.root)
        if pairs := stored_pairs(session.db, runs, most) or load_labels(files).pairs[:most]:
            return probing.position(examiner, pairs)
        return "it takes two runs that answered a case differently, or pairs in the labels file"
    status, plan = _ON_SINGLE_ANSWERS[name]
    found = stored_specimens(session.db, runs, most, status)
    return plan(examiner, found) if found else f"the judge has {status}ed no answer"


def _self_preference(
    session: Session, examiner: Examiner, runs: list[StoredRun], second: Judge | None, most: int
) -> Plan | str:
    if second is None:
        return "name a judge of another family with --second-judge"
    families = {family_of(judge.model.name) for judge in examiner.ladder.judges.values()}
    ours = " or ".join(sorted(families))
    if family_of(second.model.name) in families:
        raise UsageError(f"--second-judge {second.model.name} must not be of the family {ours}")
    own = stored_specimens(session.db, runs, most, family_fits=families.__contains__)
    other = stored_specimens(
        session.db, runs, most, family_fits=lambda family: family not in (None, *families)
    )
    if not own or not other:
        return (
            f"it takes judged answers by a {ours} model and by another; "
            "if the agent's replies name no model, give it with `run --model`"
        )
    return probing.self_preference(examiner, own, other, second)


probe = blocking(aprobe)
