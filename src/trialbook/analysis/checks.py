"""What `check`, `mine`, `import swebench` and `workspace` report."""

from typing import Literal

import msgspec

from trialbook.records.task import CommandRun
from trialbook.records.trial import Trial
from trialbook.records.verdict import Verdict


class SampleCall(msgspec.Struct, frozen=True):
    """One trial that is not stored: each answer as it came, and what was made of them."""

    case_id: str
    raw: list[str]
    trial: Trial
    verdict: Verdict | None


class Proof(msgspec.Struct, frozen=True):
    """`commands` are those of the run that showed the task to be broken."""

    task_id: str
    status: Literal["proven", "unproven", "broken"]
    reason: str
    commands: tuple[CommandRun, ...] = ()


class NewTasks(msgspec.Struct, frozen=True):
    """`skipped` says, for each commit or row that became no task, why not."""

    written: list[str]
    skipped: dict[str, str]

    @property
    def exit_code(self) -> int:
        return 0 if self.written or not self.skipped else 3


class Rebuilt(msgspec.Struct, frozen=True):
    """`commands` are the task's `setup` and checks, which have not been run in the folder."""

    folder: str
    run_id: str
    case_id: str
    repeat: int
    commands: list[str]


class CheckResult(msgspec.Struct, frozen=True):
    """`not_set` lists what this machine lacks for a run, though the files are in order."""

    cases: int
    judged_cases: int
    tags: dict[str, int]
    agents: list[str]
    not_set: list[str]
    call: SampleCall | None = None
    tasks: int = 0
    proofs: list[Proof] = []

    @property
    def exit_code(self) -> int:
        if any(proof.status == "broken" for proof in self.proofs):
            return 1
        return 3 if self.call and self.call.trial.error else 0
