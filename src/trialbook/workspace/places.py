"""The folders of one starting state or trial, and what a sandbox is asked to allow."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from trialbook.records.task import Task

# The agent's tree; its home; what it reports; the scripts that it runs; its temporary files.
PARTS = ("workspace", "home", "out", "scripts", "tmp")


class Place(NamedTuple):
    """If `below` is set, workspace/ and home/ hold only what differs from that state's."""

    task: Task
    folder: Path
    state: Path
    below: Path | None = None


class Access(NamedTuple):
    """`paths` are shown read-only. With `installs`, the programs' installations take packages."""

    network: bool
    seconds: float
    env: Mapping[str, str] = {}
    paths: Sequence[Path] = ()
    installs: bool = False


class Sandbox(Protocol):
    overlays: bool
    moves: bool
    """Whether each trial's folders have another path inside than the state's had."""

    def inside(self, place: Place, part: str) -> str:
        """The path of one of the PARTS, as commands see it."""

    def search_path(self, place: Place) -> str:
        """Shell text for the rest of PATH."""

    def command(
        self, place: Place, access: Access, env: dict[str, str]
    ) -> tuple[list[str], dict[str, str]]:
        """The words that go before a command, and the variables to start it with."""
