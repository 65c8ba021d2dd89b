"""The one run behind all the tests, made by the first that needs it.

Each worker of pytest-xdist collects every test, so whichever takes the lock first can run them
all. The others read what it wrote to a folder that they share.
"""

import asyncio
import fcntl
import sys
from collections.abc import Callable, Sequence
from contextlib import chdir, nullcontext, redirect_stdout
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import pytest
from msgspec.structs import replace

from trialbook.analysis.summary import RunResult
from trialbook.api.reading import show, transcripts
from trialbook.records.errors import TrialbookError
from trialbook.records.progress import Progress
from trialbook.report.findings import Finding, no_decision, run_findings
from trialbook.report.progress import ShownProgress
from trialbook.report.text import one_line
from trialbook.suite.project import database_path, find_root
lazy from trialbook.api.arguments import blocking
lazy from trialbook.api.running import arun
lazy from trialbook.pytest_plugin.items import CaseItem

_OPTIONS = ("agent", "model", "repeats", "concurrency", "timeout", "max_cost", "sandbox")
_FOLDER = "trialbook_folder"
_LOOK_SECONDS = 0.05
_EXCUSES = ("xfail", "skipif")
_ENOUGH_FAILED = "as many cases have failed as -x or --maxfail allows"


class _Outcome(msgspec.Struct):
    """A `problem` left no result, and is the finding for every case."""

    summary: Sequence[str]
    findings: dict[str, Finding] = {}
    problem: Finding | None = None


def _no_result(*problems: str) -> _Outcome:
    (problem,) = no_decision(problems).cases
    return _Outcome([problem.reason], problem=problem)


def _outcome_of(result: RunResult, db: Path) -> _Outcome:
    report = run_findings(result, partial(transcripts, run=result.run_id, db=db))
    findings = {finding.name: finding for finding in report.cases}
    for case in result.results if result.stopped else ():
        if case.worst.status == "pending":
            findings[case.case_id] = Finding(
                case.case_id,
                "excused" if result.stopped == _ENOUGH_FAILED else "error",
                "PENDING",
                one_line(f"stopped: {result.stopped}"),
            )
    return _Outcome(report.console, findings)


class SharedRun:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._db = database_path(find_root(), config.getoption("trialbook_db"))
        if not (folder := getattr(config, "workerinput", {}).get(_FOLDER)):
            temporary = TemporaryDirectory(prefix="trialbook-")
            config.add_cleanup(temporary.cleanup)
            folder = temporary.name
        self._file = Path(folder, "outcome.json")
        self._outcome: _Outcome | None = None

    def share_with(self, worker_input: dict[str, Any]) -> None:
        worker_input[_FOLDER] = str(self._file.parent)

    def finding(self, case_id: str, wanted: Callable[[], Sequence[CaseItem]]) -> Finding:
        if self._outcome is None:
            with self._file.with_name("lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not self._file.exists():
                    self._make(wanted())
            self._outcome = self._read()
        return self._outcome.problem or self._outcome.findings[case_id]

    def summary(self) -> Sequence[str]:
        return self._read().summary if self._file.exists() else ["no case was run"]

    def _read(self) -> _Outcome:
        return msgspec.json.decode(self._file.read_bytes(), type=_Outcome)

    def _write(self, outcome: _Outcome) -> None:
        self._file.write_bytes(msgspec.json.encode(outcome))

    def _make(self, items: Sequence[CaseItem]) -> None:
        # Stands if this process dies, so that no other pays for the calls again.
        self._write(_no_result("the run was cut short; `trialbook resume` finishes it"))
        capture = self._config.pluginmanager.getplugin("capturemanager")
        try:
            with (
                chdir(self._config.invocation_params.dir),
                capture.global_and_fixture_disabled() if capture else nullcontext(),
                redirect_stdout(sys.stderr),
                ShownProgress() as progress,
            ):
                if sys.stderr.isatty():
                    print()  # The bar would erase the line that pytest has begun.
                self._write(_outcome_of(blocking(self._run)(items, progress), self._db))
        except TrialbookError as error:
            self._write(_no_result(*str(error).splitlines()))

    async def _run(self, items: Sequence[CaseItem], progress: Progress) -> RunResult:
        running = asyncio.ensure_future(
            arun(
                list(dict.fromkeys(item.path for item in items)),
                cases=[item.case.id for item in items],
                db=self._db,
                progress=progress,
                **{name: self._config.getoption(f"trialbook_{name}") for name in _OPTIONS},
            )
        )
        if allowed := self._config.getoption("maxfail"):
            # A failure that pytest might not count must not spare the other cases.
            counting = {
                item.case.id for item in items if not any(map(item.get_closest_marker, _EXCUSES))
            }
            if await self._fails_early(running, progress, counting, allowed):
                running.cancel()
                await asyncio.wait([running])
                return replace(show(progress.run_ids[0], db=self._db), stopped=_ENOUGH_FAILED)
        return await running

    async def _fails_early(
        self, running: asyncio.Future[RunResult], progress: Progress, cases: set[str], allowed: int
    ) -> bool:
        """Waits for the run's end, or until enough of these cases have failed."""
        seen = allowed - 1
        while not (await asyncio.wait([running], timeout=_LOOK_SECONDS))[0]:
            if (unpassed := progress.done - progress.statuses["pass"]) > seen:
                results = show(progress.run_ids[0], db=self._db).results
                failed = (each for each in results if each.worst.status in ("fail", "error"))
                if sum(each.case_id in cases for each in failed) >= allowed:
                    return True
                seen = unpassed
        return False
