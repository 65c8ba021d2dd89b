"""The one run behind all the tests, made by the first that needs it.

Each worker of pytest-xdist collects every test, so whichever takes the lock first can run them
all. The others read what it wrote to a folder that they share.
"""

import asyncio
import fcntl
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, nullcontext, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import msgspec
import pytest
from msgspec.structs import replace

from trialbook.analysis.summary import CaseResult, RunResult
from trialbook.api.reading import show, transcripts
from trialbook.records.errors import TrialbookError
from trialbook.records.progress import Progress
from trialbook.report.findings import Finding, case_finding, no_decision
from trialbook.report.progress import ShownProgress
from trialbook.report.run import run_lines
from trialbook.report.text import one_line
from trialbook.suite.project import database_path, find_root

if TYPE_CHECKING:
    from trialbook.pytest_plugin.items import CaseItem

_OPTIONS = ("agent", "model", "repeats", "concurrency", "timeout", "max_cost", "sandbox")
_FOLDER = "trialbook_folder"
_LOOK_SECONDS = 0.05
_ENOUGH_FAILED = "as many cases have failed as -x or --maxfail allows"


class _Outcome(msgspec.Struct):
    result: RunResult | None = None
    problems: list[str] = []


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
        self._cases: dict[str, CaseResult] = {}

    def share_with(self, worker_input: dict[str, Any]) -> None:
        worker_input[_FOLDER] = str(self._file.parent)

    def finding(self, case_id: str, wanted: Callable[[], Sequence["CaseItem"]]) -> Finding:
        if self._outcome is None:
            with self._file.with_name("lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not self._file.exists():
                    self._make(wanted())
            self._outcome = self._read()
            results = self._outcome.result.results if self._outcome.result else ()
            self._cases = {case.case_id: case for case in results}
        if (result := self._outcome.result) is None:
            return no_decision(self._outcome.problems).cases[0]
        case = self._cases[case_id]
        if case.passed:
            return case_finding(case, None)
        if result.stopped and case.worst.status == "pending":
            pending = Finding(case_id, "error", "PENDING", one_line(f"stopped: {result.stopped}"))
            is_spared = result.stopped == _ENOUGH_FAILED
            return pending._replace(status="excused") if is_spared else pending
        return case_finding(case, transcripts(case_id, result.run_id, db=self._db))

    def summary(self) -> Iterator[str]:
        if not self._file.exists():
            yield "no case was run"
        elif result := (outcome := self._read()).result:
            yield from run_lines(result, most_cases=10)
        else:
            yield no_decision(outcome.problems).cases[0].reason

    def _read(self) -> _Outcome:
        return msgspec.json.decode(self._file.read_bytes(), type=_Outcome)

    def _write(self, outcome: _Outcome) -> None:
        self._file.write_bytes(msgspec.json.encode(outcome))

    def _make(self, items: Sequence["CaseItem"]) -> None:
        # Stands if this process dies, so that no other pays for the calls again.
        self._write(_Outcome(problems=["the run was cut short; `trialbook resume` finishes it"]))
        from trialbook.api.arguments import blocking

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
                self._write(_Outcome(blocking(self._run)(items, progress)))
        except TrialbookError as error:
            self._write(_Outcome(problems=str(error).splitlines()))

    async def _run(self, items: Sequence["CaseItem"], progress: Progress) -> RunResult:
        from trialbook.api.running import arun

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
            counting = {item.case.id for item in items if not item.get_closest_marker("xfail")}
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
