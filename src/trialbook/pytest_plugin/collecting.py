"""Which files hold cases, and which of their cases are selected."""

import re
from collections.abc import Collection, Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest

from trialbook.agents.choose import kinds_for, settings_for
from trialbook.pytest_plugin.items import CaseFile, CaseItem
from trialbook.pytest_plugin.shared_run import SharedRun
from trialbook.records.errors import NotSetError, UsageError, some_of, unknown
from trialbook.records.task import KINDS, Kind
from trialbook.report.text import one_line
from trialbook.suite.cases import SUFFIXES, load_cases, suite_files
from trialbook.suite.files import shown
from trialbook.suite.project import find_project

_LISTED_SECONDS = 0.005  # `--durations` hides what took less.


class CasesAsTests:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        with _as_pytest_error():
            self._project = find_project()
            self._evals = self._project.root / "evals"
            kinds = self._kinds()
            found = suite_files(self._evals) if self._evals.is_dir() else []
            self._files = dict.fromkeys(suite_files(self._evals, kinds) if found else ())
            self._left_out = [shown(file) for file in found if file not in self._files]
            if config.args_source is not config.ArgsSource.ARGS:
                if not self._files:
                    load_cases([], self._project.root, kinds)  # Says what is missing.
                config.args += map(str, self._files)
        self._run = SharedRun(config)
        config.addinivalue_line("markers", "trialbook: a case of the agent's evals")

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        self._run.share_with(node.workerinput)

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """A task's hidden tests belong in its sandbox."""
        return collection_path.match(f"{self._evals.name}/tasks/*/hidden") or None

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> CaseFile | None:
        is_named = parent.session.isinitpath(file_path) and file_path.suffix.lower() in SUFFIXES
        if is_named or file_path in self._files:
            root = self._project.root
            return CaseFile.from_parent(parent, path=file_path, root=root, run=self._run)
        return None

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        # A file that was both found and named is collected twice by some versions of pytest.
        cases = {(each.path, each.case.id): each for each in items if isinstance(each, CaseItem)}
        chosen = self._chosen(list(cases.values()))
        # Last, so that under -x a failing unit test spares the cost of the calls.
        items[:] = [*(each for each in items if not isinstance(each, CaseItem)), *chosen]
        with self._tags_as_markers(chosen):
            yield

    def pytest_sessionfinish(self) -> None:
        """For each failure, pytest searches the reports of every setup and teardown for its
        output. Most of ours hold nothing to show, and in a large suite the search takes minutes."""
        if reporter := self._config.pluginmanager.get_plugin("terminalreporter"):
            reporter.stats[""] = [
                report
                for report in reporter.stats.get("", ())
                if report.sections
                or report.duration >= _LISTED_SECONDS
                or "trialbook" not in report.keywords
            ]

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if not self._config.getoption("collectonly"):
            terminalreporter.section("trialbook")
            for line in self._run.summary():
                terminalreporter.line(line)
            if self._left_out:
                terminalreporter.line(one_line(f"not for this agent: {some_of(self._left_out)}"))

    def _kinds(self) -> Collection[Kind]:
        try:
            _, settings = settings_for(self._config.getoption("trialbook_agent"), self._project)
        except NotSetError:
            return ["cases"]  # A fixture may yet set AGENT_URL.
        except UsageError:
            return KINDS  # Collecting needs no agent, and the run will say what is wrong.
        return kinds_for(settings)

    def _chosen(self, cases: list[CaseItem]) -> list[CaseItem]:
        tags = self._config.getoption("trialbook_set") or []
        known = {tag for each in cases for tag in each.case.tags}
        if cases and (strange := [tag for tag in tags if tag not in known]):
            raise pytest.UsageError(*(one_line(unknown("tag", tag, known)) for tag in strange))
        chosen: list[CaseItem] = []
        left_out: list[CaseItem] = []
        for each in cases:
            is_chosen = not tags or any(tag in each.case.tags for tag in tags)
            (chosen if is_chosen else left_out).append(each)
        self._config.hook.pytest_deselected(items=left_out)
        return chosen

    @contextmanager
    def _tags_as_markers(self, cases: list[CaseItem]) -> Iterator[None]:
        """Only while tests are selected: a tag called "skip" or "xfail" must excuse no case."""
        marks = {}
        for tag in {tag for each in cases for tag in each.case.tags}:
            if re.fullmatch(r"[^\W_][\w.-]*", tag):
                self._config.addinivalue_line("markers", f"{tag}: a tag of trialbook's cases")
                marks[tag] = getattr(pytest.mark, tag).mark
        for item in cases:
            item.own_markers += (marks[tag] for tag in item.case.tags if tag in marks)
        yield
        ours = set(map(id, marks.values()))
        for item in cases:
            item.own_markers = [mark for mark in item.own_markers if id(mark) not in ours]


@contextmanager
def _as_pytest_error() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise pytest.UsageError(*map(one_line, error.problems)) from None
