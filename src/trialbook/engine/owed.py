"""What a trial is still owed. `run`, `resume` and `grade` all do this until nothing is."""

from collections.abc import Sequence
from enum import Enum
from sqlite3 import Connection

from trialbook.engine.job import Job
from trialbook.records.case import Case
from trialbook.records.fold import checks_verdict, climb
from trialbook.records.run import Slot
from trialbook.records.trial import Trial
from trialbook.records.verdict import Question, Verdict
from trialbook.store.trials import load_trial, load_verdicts


class Step(Enum):
    ATTEMPT = "attempt"
    CHECKS = "checks"


def owed(case: Case, trial: Trial | None, verdicts: Sequence[Verdict]) -> Sequence[Step | Question]:
    """Empty exactly when the trial's outcome is no longer pending."""
    if trial is None:
        return (Step.ATTEMPT,)
    if trial.error:
        return ()
    checked = checks_verdict(verdicts)
    if checked is None:
        return (Step.CHECKS,)
    if checked.decision != "pass":
        return ()
    standings = (climb(criterion, verdicts) for criterion in case.rubric)
    return [standing for standing in standings if isinstance(standing, Question)]


def open_questions(case: Case, trial: Trial, verdicts: Sequence[Verdict]) -> list[Question]:
    return [step for step in owed(case, trial, verdicts) if isinstance(step, Question)]


def standing(db: Connection, job: Job, slot: Slot) -> tuple[Trial, list[Verdict]]:
    """A pending trial, and those of its stored verdicts that need not be asked for again."""
    stored = load_verdicts(db, job.stored, slot)
    verdicts = [verdict for verdict in stored if verdict.blame not in ("judge", "harness")]
    return load_trial(db, job.stored, slot), verdicts
