"""A file of cases as a collector, and a case as a test."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from trialbook.pytest_plugin.shared_run import SharedRun
from trialbook.records.case import Case
from trialbook.records.errors import UsageError
from trialbook.report.findings import Finding, failure_text
from trialbook.report.text import one_line
from trialbook.suite.cases import load_cases


class CaseFile(pytest.File):
    def __init__(self, *, root: Path, run: SharedRun, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._root = root
        self._run = run

    def collect(self) -> Iterator[CaseItem]:
        try:
            cases = load_cases([self.path], self._root)
        except UsageError as error:
            raise self.CollectError("\n".join(map(one_line, error.problems))) from None
        self.add_marker("trialbook")
        if any(map(self.config.pluginmanager.hasplugin, ("timeout", "pytest_timeout"))):
            # The first test waits for the whole run, whose calls have limits of their own.
            self.add_marker(pytest.mark.timeout(0))
        for each in cases:
            name = one_line(each.case.id).replace("::", ": :")  # pytest splits a test's id there.
            yield CaseItem.from_parent(self, name=name, case=each.case, run=self._run)


class CaseItem(pytest.Function):
    """A Function, so that the autouse fixtures of a conftest.py can start the agent."""

    def __init__(self, *, case: Case, run: SharedRun, **arguments: Any) -> None:
        super().__init__(callobj=_nothing, **arguments)
        self.case = case
        self.extra_keyword_matches.update(case.tags)
        self._run = run
        self._finding: Finding | None = None

    def setup(self) -> None:
        """What cannot be decided is pytest's error, and what the agent got wrong its failure."""
        super().setup()
        if self.config.getoption("setuponly", False):  # A dry run must pay for no call.
            return
        self._finding = self._run.finding(self.case.id, self._wanted)
        if self._finding.status == "excused":
            pytest.skip(self._finding.reason)
        if self._finding.status == "error":
            raise pytest.fail.Exception(failure_text(self._finding), pytrace=False) from None

    def runtest(self) -> None:
        assert self._finding
        if self._finding.status != "pass":
            pytest.fail(failure_text(self._finding), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name

    def _wanted(self) -> list[CaseItem]:
        cases = (each for each in self.session.items if isinstance(each, CaseItem))
        return [each for each in cases if not each.get_closest_marker("skip")]


def _nothing() -> None:
    pass
