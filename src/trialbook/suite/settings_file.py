"""Reading trialbook.toml, with the line of each problem."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from trialbook.records.errors import UsageError, unknown
from trialbook.records.settings import AGENT_KINDS, AgentSettings, Settings
from trialbook.suite.entries import no_break_hint, unfenced
from trialbook.suite.files import read_text, shown

Keys = tuple[str, ...]
Problems = Iterator[tuple[Keys, str]]

_ONLY_FOR = {
    "headers": ("url",),
    "request": ("url",),
    "response": ("url", "python", "command"),
    "system": ("chat",),
    "system_file": ("chat",),
    "program": ("preset",),
    "arguments": ("preset",),
    "files": ("preset", "command"),
    "env": ("preset", "command"),
    "paths": ("preset", "command"),
}


def read_settings(path: Path) -> Settings:
    text = unfenced(read_text(path))
    try:
        document = tomllib.loads(text)
        settings = msgspec.convert(document, Settings)
        problems = [
            (("agents", name, *keys), problem)
            for name, agent in settings.agents.items()
            for keys, problem in _agent_problems(agent)
        ]
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        at = re.search(r"line (\d+)", str(error))
        line = int(at[1]) if at else text.count("\n") + 1
        cause = no_break_hint(text, line) or error
        raise UsageError(f"{shown(path)}:{line}: not valid TOML: {cause}") from None
    except msgspec.ValidationError as error:
        problems = list(_type_problems(document, Settings, ())) or [((), str(error))]
    if problems:
        raise UsageError(
            *(
                f"{shown(path)}:{line_of(text, keys)}: {'.'.join(keys)}: {problem}"
                for keys, problem in problems
            )
        )
    return settings


def line_of(text: str, keys: Keys) -> int:
    """Where a setting is written: the place reached by finding each of its keys in turn."""
    position = 0
    for key in keys:
        pattern = re.compile(rf"^[^#\n]*?(?<![\w-])({re.escape(key)})[\"']?\s*[=.\]]", re.M)
        if found := pattern.search(text, text.rfind("\n", 0, position) + 1):
            position = found.start(1)
    return text.count("\n", 0, position) + 1


def _type_problems(value: Any, kind: Any, keys: Keys) -> Problems:
    """msgspec stops at the first problem, so look into each table to find them all."""
    try:
        msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        shape = inspect.type_info(kind)
        shapes = shape.types if isinstance(shape, inspect.UnionType) else (shape,)
        inner = [
            problem
            for each in (shapes if isinstance(value, dict) else ())
            for problem in _problems_within(value, each, keys)
        ]
        yield from inner or [(keys, _in_toml_words(str(error)))]


def _problems_within(table: dict[str, Any], shape: inspect.Type, keys: Keys) -> Problems:
    if isinstance(shape, inspect.StructType):
        kinds = {field.name: field.type for field in msgspec.structs.fields(shape.cls)}
        for key, value in table.items():
            if key in kinds:
                yield from _type_problems(value, kinds[key], (*keys, key))
            else:
                yield (*keys, key), unknown("setting", key, kinds)
    elif isinstance(shape, inspect.DictType) and isinstance(shape.value_type, inspect.StructType):
        for key, value in table.items():
            yield from _type_problems(value, shape.value_type.cls, (*keys, key))


def _in_toml_words(message: str) -> str:
    words = {"str": "text", "int": "whole number", "float": "number", "object": "table"}
    plain = re.sub(r" \| null|`", "", message)
    plain = re.sub(r"\b(str|int|float|object)\b", lambda found: words[found[0]], plain)
    return plain[0].lower() + plain[1:]


def _agent_problems(agent: AgentSettings) -> Problems:
    yield from _one_way(agent, AGENT_KINDS, ())
    for key, allowed in _ONLY_FOR.items():
        if getattr(agent, key) and all(getattr(agent, kind) is None for kind in allowed):
            yield (key,), f"applies only to an agent with {' or '.join(allowed)}"
    if agent.system and agent.system_file:
        yield ("system",), "give either system or system_file"
    if agent.ready and not agent.start:
        yield ("ready",), "needs start"
    if agent.request is not None and not re.search(r"\$(input|messages)\b", str(agent.request)):
        yield ("request",), "holds neither $input nor $messages, so the agent would get no case"
    for name, watch in agent.watch.items():
        yield from _one_way(watch, ("files", "mcp", "command"), ("watch", name))


def _one_way(table: object, ways: Keys, keys: Keys) -> Problems:
    given = {way: value for way in ways if (value := getattr(table, way)) is not None}
    if len(given) != 1:
        yield keys, f"give exactly one of {', '.join(ways)}"
    for way, value in given.items():
        if not (value.strip() if isinstance(value, str) else value):
            yield (*keys, way), "must not be empty"
