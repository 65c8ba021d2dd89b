"""The one fold from verdicts to a status. Only a grader's explicit pass is a pass."""

from collections.abc import Sequence

from trialbook.records.trial import Trial
from trialbook.records.verdict import DETERMINISTIC, Outcome, Question, Verdict

# A known failure settles a trial even where another part of it could not be graded.
WORST_FIRST = {"fail": 0, "error": 1, "pending": 2, "pass": 3}

_UNGRADED = Outcome("pending", reason="not graded yet")
_UNJUDGED = Outcome("pending", reason="passed its checks; the rubric is not judged yet")


def outcome_of(rubric: Sequence[str], trial: Trial, verdicts: Sequence[Verdict]) -> Outcome:
    if trial.error:
        return Outcome("error", DETERMINISTIC, trial.error.message, trial.error.blame)
    checked = checks_verdict(verdicts)
    if checked is None:
        return _UNGRADED
    if checked.decision != "pass" or not rubric:
        return _as_outcome(checked)
    standings = [climb(criterion, verdicts) for criterion in rubric]
    outcomes = [standing for standing in standings if isinstance(standing, Outcome)]
    if len(outcomes) < len(standings):
        return _UNJUDGED
    worst = min(outcomes, key=lambda outcome: WORST_FIRST[outcome.status])
    reasons = dict.fromkeys(each.reason or "" for each in outcomes if each.status == worst.status)
    return Outcome(worst.status, worst.graded_by, "; ".join(reasons), worst.blame)


def checks_verdict(verdicts: Sequence[Verdict]) -> Verdict | None:
    for verdict in reversed(verdicts):
        if verdict.rung is None:
            return verdict
    return None


def climb(criterion: str, verdicts: Sequence[Verdict]) -> Outcome | Question:
    """The ladder: one criterion's outcome, or the question that is still open about it."""
    given = {verdict.rung: verdict for verdict in verdicts if verdict.criterion == criterion}
    cheap, strict = given.get("cheap"), given.get("strict")
    if cheap is None:
        return Question(criterion, "cheap")
    if cheap.decision == "error" or (cheap.decision == "pass" and cheap.confidence == "high"):
        return _as_outcome(cheap)
    if strict is None:
        return Question(criterion, "strict")
    if strict.decision == "pass" and strict.confidence != "high":
        # A false "done" costs more than a false "not yet".
        return Outcome("fail", strict.graded_by, f"not sure that it passes: {strict.reason}")
    return _as_outcome(strict)


def _as_outcome(verdict: Verdict) -> Outcome:
    return Outcome(verdict.decision, verdict.graded_by, verdict.reason, verdict.blame)
