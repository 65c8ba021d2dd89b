"""What a trial is still owed. `run`, `resume` and `grade` all do this until nothing is."""

from collections.abc import Sequence
from enum import Enum

from trialbook.records.case import Case
from trialbook.records.fold import checks_verdict, climb
from trialbook.records.trial import Trial
from trialbook.records.verdict import Question, Verdict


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


def still_standing(verdicts: Sequence[Verdict]) -> list[Verdict]:
    """Of a pending trial's stored verdicts, those that need not be asked for again."""
    return [verdict for verdict in verdicts if verdict.blame not in ("judge", "harness")]
