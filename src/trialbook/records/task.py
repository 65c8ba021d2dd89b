"""A coding task, what an agent made of its workspace, and the commands that checked it."""

import re
from collections.abc import Callable, Iterable
from typing import Literal

from msgspec.structs import replace

from trialbook.records.base import Record
from trialbook.records.limits import clip

DEFAULT_TASK_SECONDS = 1800.0
_CAUSE = re.compile(r"(?i:error): +\w|^(FAILED|not ok|Expected)\b")
_BINARY_PATCH = re.compile(r"^GIT binary patch\n(?:(?:literal|delta) \d+\n(?:.+\n)*\n)+", re.M)
# A diff is stored as UTF-8, so a private character stands in for each byte of another encoding.
_STAND_INS = {0xDC00 + byte: 0xF700 + byte for byte in range(0x80, 0x100)}
_STOOD_FOR = {character: byte for byte, character in _STAND_INS.items()}
_STAND_IN = re.compile(rb"\xef[\x9e\x9f][\x80-\xbf]")

Kind = Literal["cases", "tasks"]
KINDS: tuple[Kind, ...] = ("cases", "tasks")

SandboxKind = Literal["bubblewrap", "wrapper", "none"]
ClaimSource = Literal["agent", "judge", "exit"]


class Limits(Record, frozen=True):
    max_changed_files: int | None = None
    max_changed_lines: int | None = None
    allowed_paths: tuple[str, ...] = ()
    timeout: float = DEFAULT_TASK_SECONDS


class Service(Record, frozen=True):
    start: str
    ready: str = ""


class Start(Record, frozen=True):
    """What the agent finds. `tree` names the files at `repo_ref`, whatever commit holds them."""

    tree: str
    setup: tuple[str, ...] = ()
    services: tuple[Service, ...] = ()
    workdir: str = ""


class Exam(Record, frozen=True):
    """How the work is graded. `hidden` maps each hidden file to a hash of its bytes and mode."""

    check: tuple[str, ...] = ()
    hidden: dict[str, str] = {}
    junit: tuple[str, ...] = ()
    may_skip: tuple[str, ...] = ()
    network: bool = False
    protected: tuple[str, ...] | None = None
    limits: Limits = Limits()
    expect: Literal["refuse", "clarify"] | None = None


class Task(Record, frozen=True):
    """`folder` holds hidden/. `left_out` names the folders of `repo` that no workspace has."""

    repo: str
    commit: str
    folder: str
    start: Start
    exam: Exam
    left_out: tuple[str, ...] = ()
    solution: str | None = None


class File(Record, frozen=True):
    """A file as git knows it. A link's content is its target."""

    content: bytes
    mode: Literal["100644", "100755", "120000"] = "100644"

    @property
    def text(self) -> str:
        return self.content.decode(errors="replace")

    @property
    def is_binary(self) -> bool:
        """Whether a diff cannot hold it as lines."""
        return b"\0" in self.content or bool(_STAND_IN.search(self.content))


class FileChange(Record, frozen=True):
    path: str
    status: Literal["added", "changed", "deleted"]
    added: int = 0
    deleted: int = 0


class Work(Record, frozen=True):
    """`diff` rebuilds the workspace and so is stored whole. Show and export `shown_diff`."""

    diff: str
    files: tuple[FileChange, ...]
    timed_out: bool = False
    claim_source: ClaimSource | None = None
    claim_cost: float | None = 0.0
    masked_diff: str | None = None

    @classmethod
    def from_patch(cls, patch: bytes, files: Iterable[FileChange]) -> Work:
        return cls(patch.decode(errors="surrogateescape").translate(_STAND_INS), tuple(files))

    @property
    def patch(self) -> bytes:
        """The diff as git wrote it."""
        return self.diff.translate(_STOOD_FOR).encode(errors="surrogateescape")

    @property
    def shown_diff(self) -> str:
        """Without the data of binary files, which nobody can read and no mask can search."""
        diff = self.diff if self.masked_diff is None else self.masked_diff
        return _BINARY_PATCH.sub("(a binary file)\n", diff)

    def masked_by(self, mask: Callable[[str], str]) -> Work:
        shown = mask(self.shown_diff)
        return self if shown == self.shown_diff else replace(self, masked_diff=shown)

    @property
    def lines(self) -> int:
        return sum(file.added + file.deleted for file in self.files)


class CommandRun(Record, frozen=True):
    """`exit_code` is None if the command ran out of time."""

    line: str
    exit_code: int | None
    output: str
    seconds: float

    @property
    def summary(self) -> str:
        """How it ended, the last line that names a cause, and its very last line."""
        ending = "ran out of time" if self.exit_code is None else f"exited {self.exit_code}"
        lines = [line.strip("= ") for line in self.output.splitlines() if line.strip("=_! ")]
        causes = list(filter(_CAUSE.search, lines[-60:])) or lines[-2:-1]
        told = " | ".join(dict.fromkeys(causes[-1:] + lines[-1:]))
        return f"`{clip(self.line, 120)}` {ending}" + (f": {told}" if told else "")


def first_failed(commands: Iterable[CommandRun]) -> CommandRun | None:
    return next((each for each in commands if each.exit_code != 0), None)
