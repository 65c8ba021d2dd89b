"""What `check` reports."""

import msgspec

from trialbook.records.trial import Trial
from trialbook.records.verdict import Verdict


class SampleCall(msgspec.Struct, frozen=True):
    """One trial that is not stored: each answer as it came, and what was made of them."""

    case_id: str
    raw: list[str]
    trial: Trial
    verdict: Verdict | None


class CheckResult(msgspec.Struct, frozen=True):
    """`not_set` lists what this machine lacks for a run, though the files are in order."""

    cases: int
    judged_cases: int
    tags: dict[str, int]
    agents: list[str]
    not_set: list[str]
    call: SampleCall | None = None

    @property
    def exit_code(self) -> int:
        return 3 if self.call and self.call.trial.error else 0
