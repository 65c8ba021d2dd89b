"""Findings about the judge: whether it was measured, and whether people still look at its work."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from sqlite3 import Connection

from trialbook.analysis.health.findings import Finding
from trialbook.analysis.review import REVIEW_PERIOD
from trialbook.store.calibrations import calibrated, newest_calibration
from trialbook.store.judged import judged_runs, last_audited
from trialbook.store.labels import last_labelled

_AUDIT_PERIOD = timedelta(days=30)


def uncalibrated(why: str = "has not been calibrated against people's labels") -> Finding:
    fix = (
        "label 30 or more of its verdicts with `trialbook review`, then `trialbook judge calibrate`"
    )
    return Finding("judge_uncalibrated", f"the judge {why}", fix)


def judge_findings(db: Connection) -> Iterator[Finding]:
    judged = next(judged_runs(db), None)
    if judged is None or judged.grading.judge is None:
        if newest_calibration(db) is None:
            yield uncalibrated()
        return
    if (figures := calibrated(db, judged.grading.judge.hash)) is None:
        yield (
            uncalibrated("has changed since it was calibrated")
            if newest_calibration(db)
            else uncalibrated()
        )
    elif not figures.trusted:
        yield Finding(
            "judge_uncalibrated",
            f"the judge failed its calibration: {'; '.join(figures.doubts)}",
            "reword the criteria that `trialbook judge calibrate` lists, or pick a stronger judge",
        )
    reviewed_at, _ = last_labelled(db) or (None, None)
    newest = judged.grading.started_at
    if late := _overdue(reviewed_at, REVIEW_PERIOD, newest):
        text = f"the weekly review of the judge's verdicts is overdue: {late}"
        yield Finding("review_overdue", text, "`trialbook review`")
    if late := _overdue(last_audited(db), _AUDIT_PERIOD, newest):
        text = f"the monthly audit of the cheap judge is overdue: {late}"
        yield Finding("audit_overdue", text, "`trialbook judge audit`")


def _overdue(done_at: str | None, period: timedelta, judged_at: str) -> str | None:
    """Nothing is due while the judge has decided nothing new."""
    if done_at is None:
        return "there has been none"
    age = datetime.now(UTC) - datetime.fromisoformat(done_at)
    return f"the last was {age.days} days ago" if age > period and judged_at > done_at else None
