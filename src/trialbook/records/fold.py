"""The one fold from verdicts to a status. Only a grader's explicit pass is a pass."""

from collections.abc import Sequence

from trialbook.records.label import HUMAN, Label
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
    return all_of([climb(criterion, verdicts) for criterion in rubric])


def reviewed_outcome(
    rubric: Sequence[str], verdicts: Sequence[Verdict], labels: Sequence[Label]
) -> Outcome | None:
    """The outcome with people in the judge's place, if a label applies. None undoes a check."""
    checked = checks_verdict(verdicts)
    given = {label.criterion: label for label in labels if label.criterion in rubric}
    if not given or checked is None or checked.decision != "pass":
        return None
    by_people = [
        Outcome(label.human, HUMAN, label.note or f"labelled {label.human}: {criterion}")
        for criterion, label in given.items()
    ]
    return all_of([*by_people, *(climb(each, verdicts) for each in rubric if each not in given)])


def all_of(standings: Sequence[Outcome | Question]) -> Outcome:
    """Several criteria as one outcome: the first of the worst, with the reasons of all those."""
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
    return last_word(strict)


def last_word(verdict: Verdict) -> Outcome:
    """The verdict of a judge with no other above it."""
    if verdict.decision == "pass" and verdict.confidence != "high":
        # A false "done" costs more than a false "not yet".
        return Outcome("fail", verdict.graded_by, f"not sure that it passes: {verdict.reason}")
    return _as_outcome(verdict)


def _as_outcome(verdict: Verdict) -> Outcome:
    return Outcome(verdict.decision, verdict.graded_by, verdict.reason, verdict.blame)
