"""What every coding agent is to a workshop."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from trialbook.records.base import Record
from trialbook.records.errors import CallError
from trialbook.records.outside_json import parse_json
from trialbook.records.task import File


class Coder(Record, frozen=True):
    """A coding agent as plain data. `env` is as typed: it is expanded where the agent runs.

    `line` is a command agent's shell line, or another name for a preset's program.
    """

    preset: str | None
    line: str
    root: str
    model: str | None = None
    arguments: tuple[str, ...] = ()
    files: dict[str, File] = {}
    env: dict[str, str] = {}
    paths: tuple[str, ...] = ()


class Invocation(NamedTuple):
    """`line` gets the prompt on standard input. `home` holds files for the agent's home folder."""

    line: str
    env: Mapping[str, str] = {}
    home: Mapping[str, str] = {}


class ApiError(CallError):
    """The agent's model could not be used, which says nothing of the agent's work."""

    def __init__(self, message: str, *, key_refused: bool = False) -> None:
        super().__init__(f"the agent's model API failed: {message}")
        self.key_refused = key_refused


class Preset(Protocol):
    """One program. Each is a module."""

    PROGRAM: str
    INSTALL: str

    def keys(self, model: str | None) -> tuple[str, ...]:
        """The variables of which one must be set, the usual one first."""

    def variables(self, model: str | None) -> tuple[str, ...]:
        """Those that it is handed besides, where they are set."""

    def invocation(
        self, program: str, coder: Coder, env: Mapping[str, str], out: str
    ) -> Invocation:
        """`out` is a folder in which the program may leave files for `read`."""

    def reads(self, name: str, exists: Callable[[str], bool]) -> bool:
        """Whether the program itself gives the model this file of instructions."""

    def read(self, printed: str, out: Path) -> dict[str, Any] | None:
        """A reply as an HTTP agent would send it; None if it holds none. Raises ApiError."""


def events_in(printed: str) -> Iterator[dict[str, Any]]:
    for line in printed.split("\n"):
        with suppress(ValueError):
            if isinstance(event := parse_json(line), dict):
                yield event
