"""Loading and calling Python code that is not ours: users' functions and slow libraries."""

import asyncio
import importlib
import importlib.util
import inspect
import os
import sys
import threading
import traceback
import warnings
from annotationlib import Format
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from types import ModuleType
from typing import Any
lazy from concurrent.futures import ThreadPoolExecutor

from trialbook.records.base import digest
from trialbook.records.errors import CallError, NotSetError, UsageError, describe, unknown

_OUR_LIBRARIES = frozenset(
    ("aiohttp", "genai_prices", "jinja2", "jmespath", "jsonschema", "phonenumbers", "regex", "rich")
)
# Two threads that import overlapping packages can each be handed a half-made module.
_importing = threading.Lock()
_loaded_sources: dict[ModuleType, bytes] = {}


def load_function(reference: str, root: Path, *, refresh: bool = True) -> Callable[..., Any]:
    """Imports `module:function` or `path/module.py:function` from the project or its evals/.

    Within a run, `refresh` is off, so that an edit does not change the rules half-way.
    """
    module_name, _, name = reference.partition(":")
    if not (module_name and name):
        raise UsageError(f'"{reference}" is not of the form module:function')
    if "/" in module_name:
        module_name = os.path.relpath(root / module_name, root)
    if module_name.startswith("../"):
        raise UsageError(f'"{reference}" lies outside the project, {root}; name it as a module')
    module_name = module_name.removesuffix(".py").replace("/", ".")
    if str(root) not in sys.path:
        _add_to_path(root)
    try:
        found: Any = _imported(module_name)
        if refresh:
            _refresh(found)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        problem = f'cannot import "{module_name}": {_located(error)}'
        raise UsageError(problem + _hidden_hint(root)) from error
    for part in name.split("."):
        if not hasattr(found, part):
            public = (each for each in dir(found) if not each.startswith("_"))
            problem = f"{module_name}: {unknown('function', part, public)}"
            raise UsageError(problem + _hidden_hint(root))
        found = getattr(found, part)
    if not callable(found):
        raise UsageError(f'"{reference}" is not a function')
    function: Callable[..., Any] = found
    return function


def _add_to_path(root: Path) -> None:
    """Ahead of an installed copy of the project, but behind Python's modules and _OUR_LIBRARIES."""
    for name in _modules_in(root) & _OUR_LIBRARIES:
        importlib.import_module(name)
    places = [Path(place).name for place in sys.path]
    installed = (at for at, name in enumerate(places) if name in ("site-packages", "dist-packages"))
    sys.path.insert(next(installed, len(places)), str(root))
    sys.path += [str(root / "src"), str(root / "evals")]


def _modules_in(root: Path) -> set[str]:
    packages = {path.parent.name for path in root.glob("*/__init__.py")}
    return packages | {path.stem for path in root.glob("*.py")}


def _hidden_hint(root: Path) -> str:
    if hidden := sorted(_modules_in(root) & (sys.stdlib_module_names | _OUR_LIBRARIES)):
        return (
            f"; Python's and trialbook's own modules hide the project's {', '.join(hidden)}, "
            "so rename what is needed, or run the agent as a command"
        )
    return ""


def _imported(module_name: str) -> ModuleType:
    try:
        return importlib.import_module(module_name)
    except RuntimeError as error:
        if "event loop" not in str(error):
            raise
        with warnings.catch_warnings(action="ignore"):  # Of the coroutine that never ran.
            traceback.clear_frames(error.__traceback__)
    # It runs a loop of its own as it loads, say to list an MCP server's tools, and ours is running.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(importlib.import_module, module_name).result()


def _located(error: BaseException) -> str:
    """What a user's code raised, and the last line of their own that it passed through."""
    libraries = (str(Path(os.__file__).parent), str(Path(__file__).parents[1]), "<")
    place = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        file = frame.f_code.co_filename
        if not file.startswith(libraries) and "-packages/" not in file:
            place = f" (at {Path(file).name}:{line})"
    return describe(error) + place


def _refresh(module: ModuleType) -> None:
    """In a notebook, an edited file's old code would run, and be stored under its new hash."""
    file = getattr(module, "__file__", None) or ""
    if not file.endswith(".py"):
        return
    source = Path(file).read_bytes()
    if _loaded_sources.setdefault(module, source) != source:
        # Not importlib.reload, whose bytecode misses an edit made within the same second.
        exec(compile(source, file, "exec", dont_inherit=True), vars(module))
        _loaded_sources[module] = source


def source_hash(function: Callable[..., Any]) -> str:
    """A hash of the file that defines a function, or of its name if there is no such file."""
    file = getattr(inspect.getmodule(function), "__file__", None)
    if file and Path(file).is_file():
        return digest(Path(file).read_bytes().replace(b"\r\n", b"\n"))
    return digest(name_of(function))


def name_of(function: Callable[..., Any]) -> str:
    named = function if hasattr(function, "__qualname__") else type(function)
    return f"{named.__module__}:{named.__qualname__}"


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """Annotations may name types that only a type checker imports."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)


async def call_function(function: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    """Calls a user's function, sync or async. Whatever it raises becomes a CallError's cause."""
    try:
        if inspect.iscoroutinefunction(function):
            return await function(*args, **kwargs)
        result = await in_thread(lambda: function(*args, **kwargs))
        return await result if inspect.isawaitable(result) else result
    except KeyboardInterrupt, GeneratorExit:
        raise
    except BaseException as error:  # Such as SystemExit, and what pytest.fail() raises.
        task = asyncio.current_task()
        if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
            raise
        raise CallError(_located(error)) from error


def in_thread[T](work: Callable[[], T]) -> asyncio.Future[T]:
    """Runs work in a daemon thread: a pool's thread that hangs would hold up the exit."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except StopIteration:  # asyncio refuses to carry this one, and would wait for ever.
            future.set_exception(RuntimeError("the function raised StopIteration"))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(future)


def load_in_background[T](load: Callable[[], T]) -> asyncio.Future[T]:
    """Runs slow imports beside the event loop, so that they count in no trial's time."""

    def alone() -> T:
        with _importing:
            return load()

    return in_thread(alone)


def require_extra(module: str, extra: str, purpose: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise NotSetError(
            f'{purpose} needs the "{extra}" extra: in a clone of trialbook, '
            f'run pip install ".[{extra}]"'
        )
