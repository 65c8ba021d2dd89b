"""A run that is being worked on, and one of its trials on the way to an outcome."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from trialbook.agents.caller import Caller
from trialbook.records.case import PlannedCase
from trialbook.records.run import Slot
from trialbook.store.runs import StoredRun


class Job(NamedTuple):
    """With no `caller`, only stored trials are graded."""

    stored: StoredRun
    cases: Sequence[PlannedCase]
    root: Path
    caller: Caller | None = None


class Work(NamedTuple):
    job: Job
    slot: Slot
