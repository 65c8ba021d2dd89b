"""All that is known of the agent behind some results. A run has it, and so has a baseline."""

from typing import Annotated

from msgspec import Meta

from trialbook.records.base import Table, digest
from trialbook.records.run import Run


class Origin(Table, frozen=True):
    """`uncommitted`, `settings` and the parts in `watched` map each name to a hash of its content.
    Only the setting `system_file` is as typed."""

    name: str
    hash: str
    commit: Annotated[str, Meta(pattern="^[0-9a-f]{7,64}$")] | None = None
    model: str | None = None
    version: str | None = None
    uncommitted: dict[str, str] = {}
    settings: dict[str, str] = {}
    watched: dict[str, dict[str, str]] = {}


def origin_of(run: Run, model: str | None, version: str | None) -> Origin:
    """`model` and `version` are as the replies named them."""
    agent, git = run.agent, run.git
    settings = {k: v if k == "system_file" else digest(v) for k, v in agent.settings.items()}
    return Origin(
        agent.name, agent.hash, git.sha, model, version, git.changes, settings, run.watched
    )
