"""Tells a team whether its AI agent works, how reliably, and which change broke it.

Each name is imported when it is first used, so that the command line starts fast.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from trialbook.analysis.summary import CaseResult as CaseResult
    from trialbook.analysis.summary import RunResult as RunResult
    from trialbook.analysis.summary import TrialResult as TrialResult
    from trialbook.api.checking import check as check
    from trialbook.api.reading import history as history
    from trialbook.api.reading import show as show
    from trialbook.api.reading import sql as sql
    from trialbook.api.reading import transcripts as transcripts
    from trialbook.api.running import agrade as agrade
    from trialbook.api.running import aresume as aresume
    from trialbook.api.running import arun as arun
    from trialbook.api.running import grade as grade
    from trialbook.api.running import resume as resume
    from trialbook.api.running import run as run
    from trialbook.api.running import run_agents as run_agents
    from trialbook.records.case import Case as Case
    from trialbook.records.errors import StoreError as StoreError
    from trialbook.records.errors import TrialbookError as TrialbookError
    from trialbook.records.errors import UsageError as UsageError
    from trialbook.records.trial import Trial as Trial

__version__ = "0.1.0"

_HOMES = {
    "analysis.summary": ("CaseResult", "RunResult", "TrialResult"),
    "api.checking": ("check",),
    "api.reading": ("history", "show", "sql", "transcripts"),
    "api.running": ("agrade", "aresume", "arun", "grade", "resume", "run", "run_agents"),
    "records.case": ("Case",),
    "records.errors": ("StoreError", "TrialbookError", "UsageError"),
    "records.trial": ("Trial",),
}

if not TYPE_CHECKING:
    __all__ = sorted(name for names in _HOMES.values() for name in names)

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"trialbook.{module}"), name)
        raise AttributeError(f"module 'trialbook' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
