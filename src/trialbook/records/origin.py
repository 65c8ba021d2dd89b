"""All that is known of the agent behind some results. A run has it, and so has a baseline."""

from typing import Any

from trialbook.records.base import Table
from trialbook.records.run import Run


class Origin(Table, frozen=True):
    """`uncommitted` and the parts in `watched` map each name to a hash of its content."""

    name: str
    hash: str
    commit: str | None = None
    model: str | None = None
    version: str | None = None
    uncommitted: dict[str, str] = {}
    settings: dict[str, Any] = {}
    watched: dict[str, dict[str, str]] = {}


def origin_of(run: Run, model: str | None, version: str | None) -> Origin:
    """`model` and `version` are as the replies named them."""
    agent, git = run.agent, run.git
    return Origin(
        agent.name, agent.hash, git.sha, model, version, git.changes, agent.settings, run.watched
    )
