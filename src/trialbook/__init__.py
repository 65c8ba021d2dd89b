"""Tells a team whether its AI agent works, how reliably, and which change broke it.

Each name in __init__.pyi is imported when it is first used, so that the command line starts fast.
"""

from functools import cache
from importlib import import_module

__version__ = "0.1.0"


@cache
def _homes() -> dict[str, str]:
    with open(f"{__file__}i", encoding="utf-8") as stub:  # noqa: PTH123
        return {words[3]: words[1] for line in stub if (words := line.split())[:1] == ["from"]}


def __getattr__(name: str) -> object:
    if name == "__all__":
        return __dir__()
    if name not in _homes():
        raise AttributeError(f"module 'trialbook' has no attribute {name!r}")
    return getattr(import_module(_homes()[name]), name)


def __dir__() -> list[str]:
    return sorted(_homes())
