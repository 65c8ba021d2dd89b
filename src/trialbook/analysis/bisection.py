"""What a bisection found."""

from typing import Literal

import msgspec

from trialbook.records.calibration import Calibrated


class Visit(msgspec.Struct, frozen=True):
    """`reason` says why a commit was skipped."""

    commit: str
    finding: Literal["good", "bad", "skipped"]
    agent_calls: int
    run_id: str | None = None
    reason: str | None = None


class BisectResult(msgspec.Struct, frozen=True, kw_only=True):
    """`commit` is the first bad one. If it was not found, `stopped` says why, and it is among
    `candidates`. With no `case_id` to go by, the whole gate decided, and it is only `likely`."""

    commit: str | None
    subject: str | None
    files: list[str]
    likely: bool
    case_id: str | None
    stopped: str | None
    candidates: list[str]
    commits: int
    agent_calls: int
    search_calls: int
    visits: list[Visit]
    judged: bool
    calibration: Calibrated | None

    @property
    def exit_code(self) -> int:
        return 0 if self.commit else 3

    def __repr__(self) -> str:
        return f"<BisectResult {self.commit or self.stopped} after {self.agent_calls} calls>"
