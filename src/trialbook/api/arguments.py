"""What the public functions have in common: their arguments, and a blocking form."""

import asyncio
import os
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import wraps
from pathlib import Path
from threading import Thread
from typing import Any

import msgspec
from msgspec.structs import replace

from trialbook.records.case import Case
from trialbook.records.errors import UsageError
from trialbook.records.run import RunOptions
from trialbook.records.settings import RunSettings
from trialbook.suite.cases import Source

Suite = Source | Iterable[Source] | None
Names = str | Iterable[str]
Database = str | os.PathLike[str] | None


def as_sources(suite: Suite) -> list[Source]:
    if suite is None:
        return []
    if isinstance(suite, str | os.PathLike | Mapping | Case):
        return [suite]
    if not (sources := list(suite)):
        raise UsageError("the suite holds no cases")
    return sources


def as_names(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def suite_paths(sources: Sequence[Source], root: Path) -> tuple[str, ...]:
    """The suite's files as a run records them, so that `grade` finds them from any folder."""
    paths = (each for each in sources if isinstance(each, str | os.PathLike))
    return tuple(os.path.relpath(path, root) for path in paths)


def run_options(defaults: RunSettings | RunOptions, **given: float | None) -> RunOptions:
    """The defaults, overridden by whatever was given, held to the limits of the settings."""
    chosen = {name: getattr(defaults, name) for name in RunSettings.__struct_fields__}
    for name, value in given.items():
        if value is not None:
            try:
                msgspec.convert({name: value}, RunSettings)
            except msgspec.ValidationError as error:
                expected = str(error).partition(" - at")[0].replace("`", "").lower()
                raise UsageError(f"--{name.replace('_', '-')} {value}: {expected}") from None
            chosen[name] = value
    return replace(defaults, **chosen) if isinstance(defaults, RunOptions) else RunOptions(**chosen)


def blocking[**P, T](function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    """The blocking form of an async function. It also works where a loop runs, as in a notebook."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            pass
        else:
            return _beside_running_loop(function(*args, **kwargs))
        return asyncio.run(function(*args, **kwargs))

    # `arun` becomes `run`, the name by which help() shows it and pickle finds it.
    call.__name__ = call.__qualname__ = function.__name__.removeprefix("a")
    return call


def _beside_running_loop[T](work: Coroutine[Any, Any, T]) -> T:
    begun: Future[asyncio.Task[T]] = Future()

    async def main() -> None:
        begun.set_result(task := asyncio.ensure_future(work))
        await asyncio.wait([task])

    thread = Thread(target=asyncio.run, args=[main()])
    thread.start()
    task = begun.result()
    try:
        thread.join()
    except KeyboardInterrupt:
        with suppress(RuntimeError):  # The loop may have ended in the meantime.
            task.get_loop().call_soon_threadsafe(task.cancel)
        thread.join()
        raise
    return task.result()
