"""`health`."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from trialbook.analysis.failures import log_of
from trialbook.analysis.health.examination import examine
from trialbook.analysis.health.findings import Health
from trialbook.analysis.health.window import Counted, newest_finished
from trialbook.api.arguments import Database, Suite, as_sources, suite_paths
from trialbook.api.failures import project_cases
from trialbook.api.reading import reading
from trialbook.records.errors import UsageError, unknown
from trialbook.store.runs import agent_names
from trialbook.suite.cases import load_cases
from trialbook.suite.failure_log import read_log
from trialbook.suite.project import find_project


def health(
    suite: Suite = None, *, agent: str | None = None, runs: int | None = None, db: Database = None
) -> Health:
    """What is wrong with the suite, and how reliable each agent is, by the newest `runs` (30)."""
    project, sources = find_project(db), as_sources(suite)
    if runs is not None and runs < 1:
        raise UsageError(f"--runs {runs}: expected 1 or more")
    cases = load_cases(sources, project.root) if sources else project_cases(project.root)
    with ExitStack() as stack:
        connection, window = None, []
        if project.database.exists() or db or not cases:
            connection, _ = stack.enter_context(reading(db))
            window = list(newest_finished(connection, agent, runs))
        names = agent_names(connection) if connection and agent and not window else []
        if agent and not window and agent not in names:
            raise UsageError(unknown("agent", agent, names))
        other_ids = _other_ids(window, suite_paths(sources, project.root), project.root)
        log = log_of(read_log(project.root), other_ids | {each.case.id for each in cases})
        repeats = project.settings.run.repeats
        return examine(connection, window, cases, other_ids=other_ids, log=log, repeats=repeats)


def _other_ids(window: Sequence[Counted], examined: tuple[str, ...], root: Path) -> set[str]:
    """The cases that are still in the other files from which these runs were made."""
    suites = {each.stored.run.options.suite for each in window} | {()}
    ids: set[str] = set()
    for path in {path for suite in suites - {examined} for path in suite or ["evals"]}:
        with suppress(UsageError):
            ids.update(each.case.id for each in load_cases([root / path], root))
    return ids
