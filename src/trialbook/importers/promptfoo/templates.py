"""Nunjucks templates, filled in once by Jinja's sandbox and printed as JavaScript would."""

import json
import math
import operator
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from jinja2 import ChainableUndefined, Template, Undefined, meta, nodes
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from trialbook.importers.promptfoo.losses import NoCounterpartError
from trialbook.records.base import to_json
from trialbook.records.errors import describe
from trialbook.records.outside_json import parse_json

MAX_RENDERED_CHARS = 10_000_000

# Those that do in Jinja what they do in Nunjucks.
_FILTERS = (
    "abs", "capitalize", "d", "default", "first", "float", "int", "last", "length", "list",
    "lower", "replace", "safe", "title", "trim", "upper", "urlencode", "wordcount",
)  # fmt: skip
_COMPARISONS = {
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "lteq": operator.le,
    "gt": operator.gt,
    "gteq": operator.ge,
}
_NOT_DATA = {
    "env": "an environment variable, whose value must not be written to git",
    "_conversation": 'earlier replies; write a case with "turns"',
}


def printed(value: Any) -> str:
    if isinstance(value, str):
        return str(value)
    if value is None or isinstance(value, Undefined):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, list) and not any(isinstance(item, dict) for item in value):
        return ",".join(map(printed, value))
    return to_json(value)


def map_text(change: Callable[[str], Any], value: Any) -> Any:
    """JSON data with each piece of text changed."""
    if isinstance(value, dict):
        return {key: map_text(change, item) for key, item in value.items()}
    if isinstance(value, list):
        return [map_text(change, item) for item in value]
    return change(value) if isinstance(value, str) else value


class _Nunjucks(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**", "%"})

    def getattr(self, obj: Any, attribute: str) -> Any:
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        if isinstance(obj, list | str) and attribute == "length":
            return len(obj)
        if isinstance(obj, dict | list | str):  # Data has none of Python's methods.
            return self.undefined(obj=obj, name=attribute)
        return super().getattr(obj, attribute)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        # As floats, like JavaScript's numbers, these cannot fill the memory.
        return super().call_binop(context, operator, float(left), float(right))


class _LooseComparisons(NodeTransformer):
    """JavaScript compares text with a number as a number, and every cell of a CSV file is text."""

    def visit_Compare(self, node: nodes.Compare) -> nodes.Node:  # noqa: N802
        self.generic_visit(node)
        first, *others = node.ops
        if others or first.op not in _COMPARISONS:
            return node
        return nodes.Filter(
            node.expr, "_compare", [nodes.Const(first.op), first.expr], [], None, None
        )


def _compare(left: Any, how: str, right: Any) -> Any:
    if isinstance(left, int | float) or isinstance(right, int | float):
        return _COMPARISONS[how](_as_number(left), _as_number(right))
    return _COMPARISONS[how](left, right)


def _as_number(value: Any) -> float:
    with suppress(TypeError, ValueError):
        return math.nan if isinstance(value, Undefined) else float(0 if value == "" else value)
    return math.nan


def _dump(value: Any, indent: int | None = None) -> str:
    """JavaScript indents by 10 at most."""
    return (
        json.dumps(value, ensure_ascii=False, indent=min(indent, 10)) if indent else to_json(value)
    )


@lru_cache(maxsize=1)
def _environment() -> _Nunjucks:
    environment = _Nunjucks(
        undefined=ChainableUndefined, keep_trailing_newline=True, finalize=printed, optimized=False
    )
    environment.globals.clear()
    environment.filters = {name: environment.filters[name] for name in _FILTERS} | {
        "_compare": _compare,
        "dump": _dump,
        "load": parse_json,
        "string": printed,
        "join": lambda items, separator="": separator.join(map(printed, items)),
    }
    return environment


@lru_cache(maxsize=1024)
def _compiled(source: str) -> tuple[Template, frozenset[str]]:
    parsed = _LooseComparisons().visit(_environment().parse(source))
    parsed.set_environment(_environment())
    names = frozenset(meta.find_undeclared_variables(parsed))
    return _environment().from_string(parsed), names


class Renderer:
    """`unset` gathers the variables that a template names and no test sets."""

    def __init__(self, variables: Mapping[str, Any]) -> None:
        self.variables = variables
        self.unset: set[str] = set()

    def data(self, value: Any) -> Any:
        return map_text(self.text, value)

    def text(self, source: str) -> str:
        if "{{" not in source and "{%" not in source and "{#" not in source:
            return source
        pieces, size = [], 0
        try:
            template, names = _compiled(source)
            unset = names - self.variables.keys()
            if name := min(unset & _NOT_DATA.keys(), default=None):
                raise NoCounterpartError(f"a template reads {_NOT_DATA[name]}")
            for piece in template.generate(self.variables):
                pieces.append(piece)
                if (size := size + len(piece)) > MAX_RENDERED_CHARS:
                    raise NoCounterpartError(
                        f"a template makes over {MAX_RENDERED_CHARS:,} characters"
                    )
        except NoCounterpartError:
            raise
        except Exception as error:  # A template can fail in any way that its filters can.
            raise NoCounterpartError(f"a template cannot be filled in: {describe(error)}") from None
        self.unset |= unset
        return "".join(pieces)
