"""A run is one agent at one commit; a grading is one pass over its trials."""

import os
from typing import Any, NamedTuple

from trialbook.records.base import Record, digest
from trialbook.records.task import SandboxKind

_ID_LETTERS = "0123456789abcdefghjkmnpqrstvwxyz"


class GitState(Record, frozen=True):
    """`changes` maps each uncommitted file to a hash of its content."""

    sha: str | None = None
    branch: str | None = None
    changes: dict[str, str] = {}

    @property
    def changes_hash(self) -> str | None:
        return digest(self.changes) if self.changes else None


class AgentIdentity(Record, frozen=True):
    """Which agent ran. It holds no secret, and `hash` does not change with a new key."""

    name: str
    kind: str
    hash: str
    model: str | None = None
    settings: dict[str, Any] = {}


class JudgeIdentity(Record, frozen=True):
    cheap: str
    strict: str
    hash: str


class RunOptions(Record, frozen=True):
    """What `resume` needs to carry on as the run began.

    `sandbox` is None in a run without tasks. `task_timeout` is a `--timeout` given explicitly.
    `claim_judge` reads final messages: the settings' cheap judge if empty, nobody if None.
    `partial` says that `--set` or `--case` left some cases out.
    """

    repeats: int
    concurrency: int
    timeout: float
    max_cost: float | None = None
    agent: str | None = None
    model: str | None = None
    suite: tuple[str, ...] = ()
    sandbox: SandboxKind | None = None
    task_timeout: float | None = None
    claim_judge: str | None = None
    cluster: str | None = None
    partial: bool = False


class Run(Record, frozen=True):
    """`watched` maps each watched thing to its parts, and each part to a snapshot's hash."""

    id: str
    started_at: str
    agent: AgentIdentity
    git: GitState
    options: RunOptions
    kind: str = "run"
    group: str | None = None
    watched: dict[str, dict[str, str]] = {}


class Grading(Record, frozen=True):
    """With no `judge`, trials that have a rubric stay pending."""

    started_at: str
    judge: JudgeIdentity | None = None
    judge_options: dict[str, str] = {}
    purpose: str = "result"
    batch: bool = False


class Slot(NamedTuple):
    """A place for one trial in a run's plan. `attempt` is 0 until a trial fills it."""

    position: int
    repeat: int
    attempt: int = 0


def new_run_id() -> str:
    """The leading "r" keeps an id from being mistaken for a commit."""
    return "r" + "".join(_ID_LETTERS[byte % 32] for byte in os.urandom(8))
