"""`judge calibrate`."""

import os
from pathlib import Path

from trialbook.api.arguments import Database, Suite, as_sources, blocking, run_options
from trialbook.engine import calibrating
from trialbook.engine.examiner import Examiner
from trialbook.engine.rubric_matching import Asked, by_todays_rubrics
from trialbook.engine.session import Session
from trialbook.records.calibration import Calibration
from trialbook.records.errors import TrialbookError, UsageError
from trialbook.records.label import Pair
from trialbook.records.progress import Progress
from trialbook.records.run import RunOptions
from trialbook.store.calibrations import add_calibration
from trialbook.store.database import open_database
from trialbook.store.judged import judged_runs
from trialbook.suite.cases import Source, load_cases
from trialbook.suite.labels import load_labels, usual_label_files
from trialbook.suite.project import Project, find_project

LabelsFile = str | os.PathLike[str] | None


async def acalibrate(
    labels: LabelsFile = None,
    *,
    suite: Suite = None,
    concurrency: int | None = None,
    max_cost: float | None = None,
    judge_cheap: str | None = None,
    judge_strict: str | None = None,
    db: Database = None,
    progress: Progress | None = None,
) -> Calibration:
    """Measures the judge against people's labels, and stores the result under the judge's hash.

    `suite` holds the cases that labels name, if the newest judged run did not read them.
    """
    project = find_project(db)
    options = run_options(project.settings.run, concurrency=concurrency, max_cost=max_cost)
    questions, pairs, notes = read_labels(project, labels, suite)
    async with Session(project, progress) as session:
        examiner = await choose_examiner(session, judge_cheap, judge_strict, options)
        session.open(create=True)
        try:
            result = await calibrating.calibrate(examiner, questions, pairs, notes, session.secrets)
        except TrialbookError as stop:
            raise TrialbookError(
                f"{stop}. The verdicts so far are kept: the same command carries on"
            ) from None
        if questions and not result.undecided:
            add_calibration(session.db, result)
        return result


async def choose_examiner(
    session: Session, cheap: str | None, strict: str | None, options: RunOptions
) -> Examiner:
    ladder = session.choose_judge({"cheap": cheap, "strict": strict}, options)
    if options.max_cost is not None:
        await session.require_prices([])
    return Examiner(session, ladder, options.max_cost)


def read_labels(
    project: Project, labels: LabelsFile, suite: Suite = None
) -> tuple[list[Asked], list[Pair], list[str]]:
    """The questions that the labels answer today, the pairs, and notes on both."""
    paths = [Path(labels).absolute()] if labels else usual_label_files(project.root)
    examples, pairs, notes = load_labels(paths)
    if not examples and not pairs:
        raise UsageError(
            f"no labels in {labels or 'evals/labels.jsonl'}; `trialbook review` makes some, "
            "or name a file of labels"
        )
    sources = as_sources(suite) or _usual_suite(project)
    named = sources and any(example.case_id for example in examples)
    cases = {each.case.id: each.case for each in load_cases(sources, project.root)} if named else {}
    questions, changes = by_todays_rubrics(examples, cases)
    return questions, pairs, notes + changes


def _usual_suite(project: Project) -> list[Source]:
    """The files that the newest judged run read, or else evals/ if it holds any cases."""
    if project.database.exists():
        with open_database(project.database) as db:
            newest = next(judged_runs(db), None)
        files = [project.root / name for name in newest.run.options.suite] if newest else []
        if files and all(file.exists() for file in files):
            return list(files)
    evals = project.root / "evals"
    return [evals] if any([*evals.glob("cases.*"), *evals.glob("tasks/*.y*ml")]) else []


calibrate = blocking(acalibrate)
