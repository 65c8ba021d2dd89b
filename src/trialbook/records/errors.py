"""Errors that a user reads, and the ways in which a call to an agent or a model can end badly."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
lazy from difflib import get_close_matches


class TrialbookError(Exception):
    """An error whose message is complete: the command line prints it without a traceback."""


class UsageError(TrialbookError):
    """Wrong usage, settings or suite. Nothing was run."""

    def __init__(self, *problems: str) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems


class NotSetError(UsageError):
    """The files are in order, but this machine lacks a variable, a key or a program."""


class Problems:
    """Gathers usage errors, so that the user hears of them all at once."""

    def __init__(self) -> None:
        self.errors: list[UsageError] = []

    @contextmanager
    def gathered(self) -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            self.errors.append(error)

    def raise_any(self, *advice: str) -> None:
        if self.errors:
            only_unset = all(isinstance(error, NotSetError) for error in self.errors)
            found = dict.fromkeys(each for error in self.errors for each in error.problems)
            raise (NotSetError if only_unset else UsageError)(*found, *advice)


class StoreError(TrialbookError):
    """The database could not be read or written. What it already holds is intact."""


class WorkspaceError(TrialbookError):
    """A task's workspace could not be made. It is the task's or the harness's fault."""


class RunStopped(Exception):  # noqa: N818
    """Further calls would be wasted. What is unfinished stays pending, for `resume`."""


class CallError(Exception):
    """A call ended with no usable answer, and may have had effects."""


class RejectedError(CallError):
    """The call itself is at fault, so making it again would end the same way."""


class UnreachableError(CallError):
    """No connection was made, so nothing was processed."""


class KeyRefusedError(CallError):
    """The other side does not accept our credentials."""


class RateLimitedError(CallError):
    """The call was turned away unprocessed, to be sent again later."""

    def __init__(self, message: str, retry_after: float | None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


def describe(error: BaseException) -> str:
    """One line on somebody else's exception, looking through exception groups."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Says that a name is unknown, and suggests the nearest known one."""
    choices = sorted(known)
    if nearest := get_close_matches(name, choices, n=1):
        return f'unknown {kind} "{name}"; did you mean "{nearest[0]}"?'
    if not choices:
        return f'unknown {kind} "{name}"; there are none'
    return f'unknown {kind} "{name}"; known: {some_of(choices, 24)}'


def some_of(names: Iterable[str], most: int = 5) -> str:
    listed = list(names)
    more = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + more
