"""Calibrations, each under its judge's hash, and the verdicts that were bought for them."""

from sqlite3 import Connection

from msgspec import convert
from msgspec.json import decode

from trialbook.records.base import to_json
from trialbook.records.calibration import Calibrated, Calibration
from trialbook.records.verdict import Verdict


def add_calibration(db: Connection, calibration: Calibration) -> None:
    figures = convert(calibration, Calibrated, from_attributes=True)
    db.execute(
        "INSERT INTO calibration (judge_hash, figures, record) VALUES (?, ?, ?)",
        (calibration.judge.hash, to_json(figures), to_json(calibration)),
    )


def calibrated(db: Connection, judge_hash: str) -> Calibrated | None:
    """The figures of this very judge's newest calibration."""
    row = db.execute(
        "SELECT figures FROM calibration WHERE judge_hash = ? ORDER BY key DESC LIMIT 1",
        (judge_hash,),
    ).fetchone()
    return decode(row[0], type=Calibrated) if row else None


def newest_calibration(db: Connection) -> Calibration | None:
    row = db.execute("SELECT record FROM calibration ORDER BY key DESC LIMIT 1").fetchone()
    return decode(row[0], type=Calibration) if row else None


def keep_verdict(db: Connection, verdict: Verdict) -> None:
    """Adds a verdict that belongs to no trial to the cache."""
    if verdict.decision != "error" and not verdict.cached:
        row = (verdict.cache_key, to_json(verdict))
        db.execute("INSERT OR IGNORE INTO example_verdict VALUES (?, ?)", row)
