"""`failures add`, `failures list` and `failures promote`."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from trialbook.analysis.failures import Added, FailureLog, Promoted, log_of
from trialbook.api.arguments import Database, Names, as_names
from trialbook.records.base import now
from trialbook.records.case import Case, PlannedCase, plan_case
from trialbook.records.errors import UsageError
from trialbook.records.failure import Failure
from trialbook.suite import failure_log
from trialbook.suite.cases import load_cases, suite_files
from trialbook.suite.project import Project, find_project, find_root
lazy from trialbook.api.reading import reading
lazy from trialbook.importers.failed_trials import (
    FailedTrial,
    entry_for,
    find_trial,
    redacted_entry,
)
lazy from trialbook.importers.promotion import Wishes, add_case
lazy from trialbook.redaction.personal import Redactor


def add_failure(
    task: str | None = None,
    happened: str | None = None,
    layer: str | None = None,
    *,
    trial: str | None = None,
    db: Database = None,
) -> Added:
    """Logs one failure. A stored `trial`, by its id, supplies the task and what happened."""
    project = find_project(db)
    stated = {"task": task, "happened": happened, "layer": layer}
    given = {name: value for name, value in stated.items() if value is not None}
    failed = _stored(trial, db) if trial else None
    # The same failure on another day counts again.
    fields = entry_for(failed, given) if failed else {"id": failure_log.failure_id(now(), given)}
    return _add(project, [failure_log.read_failure(fields | given)], failed and failed.evidence)


def import_failures(source: str | os.PathLike[str]) -> Added:
    """Logs each row of a Markdown table, or of a CSV, YAML or JSONL file, that is not yet there."""
    if not (failures := failure_log.read_failures(Path(source).absolute())):
        raise UsageError(f"{source}: no table with the columns task, what happened and layer")
    seen: Counter[str] = Counter()
    for index, failure in enumerate(failures):
        if repeat := seen[failure.id]:
            failures[index] = replace(failure, id=failure_log.failure_id(failure.id, repeat))
        seen[failure.id] += 1
    return _add(find_project(), failures, None)


def list_failures(*, gaps: bool = False) -> FailureLog:
    """The log and its layers. With `gaps`, the entries are only those that have no case."""
    root = find_root()
    failures = failure_log.read_log(root)
    cases = project_cases(root) if any(each.case_id for each in failures) else []
    log = log_of(failures, {each.case.id for each in cases})
    return replace(log, entries=[each for each in log.entries if each.gap]) if gaps else log


def promote_failure(
    failure_id: str,
    *,
    case_id: str | None = None,
    repo_ref: str | None = None,
    hidden: Names = (),
    db: Database = None,
    **stated: Any,
) -> Promoted:
    """Makes a case of an entry; or a task, if a task failed or a `check` is stated.

    `stated` holds fields to add, such as `input`, `must_include`, `rubric` or `check`.
    A `case_id` that the suite already has links the entry to that case.
    """
    project = find_project(db)
    failure = _entry(failure_id, failure_log.read_log(project.root))
    stated = {
        name: value if name == "input" else as_names(value)
        for name, value in stated.items()
        if value
    }
    cases = {each.case.id: each.case for each in project_cases(project.root)}
    is_changed = bool(stated or repo_ref or hidden)
    if case_id in cases and is_changed:
        raise UsageError(f'the id "{case_id}" is already used, and a case is never rewritten')
    guard, evidence = cases.get(case_id or failure.case_id or ""), None
    failed = cases.get(failure.case_id or "")
    if failure.trial_id and case_id not in cases:
        with suppress(UsageError):  # The log is in git, and the trial may be on another machine.
            stored = _stored(failure.trial_id, db)
            if failed is None or failed.id == stored.case.id:
                failed, evidence = stored.case, stored.evidence
    if guard and not is_changed and (case_id or _asks_the_same(guard, failed or guard)):
        is_task = guard.task is not None
        result = Promoted(failure_id=failure.id, case_id=guard.id, file=None, is_task=is_task)
    else:
        wishes = Wishes(stated, case_id, repo_ref, as_names(hidden))
        result = add_case(project, failure, failed, evidence, wishes, cases)
    failure_log.update_failure(project.root, replace(failure, case_id=result.case_id))
    return result


def project_cases(root: Path) -> list[PlannedCase]:
    """The suite in evals/, which may not have been begun."""
    return load_cases([], root) if (root / "evals").is_dir() and suite_files(root / "evals") else []


def _asks_the_same(one: Case, other: Case) -> bool:
    return plan_case(one, []).input_hash == plan_case(other, []).input_hash


def _stored(trial_id: str, db: Database) -> FailedTrial:
    with reading(db) as (connection, _):
        return find_trial(connection, trial_id)


def _entry(name: str, failures: Sequence[Failure]) -> Failure:
    found = {each.id: each for each in failures if each.id.startswith(name)}
    found = found or {each.id: each for each in failures if each.trial_id == name}
    if name not in found and len(found) != 1:
        problem = f'"{name}" fits several entries' if found else f'there is no entry "{name}"'
        raise UsageError(f"{problem}; `trialbook failures list` shows the ids")
    return found.get(name) or found.popitem()[1]


def _add(project: Project, failures: Sequence[Failure], evidence: Any) -> Added:
    there = {each.id for each in failure_log.read_log(project.root)}
    new: list[Failure] = []
    replaced: Counter[str] = Counter()
    for failure in failures:
        if failure.id not in there:
            redactor = Redactor(project.settings.redaction)
            redactor.learn(evidence)
            new.append(redacted_entry(failure, redactor))
            replaced += redactor.replaced
    if new:
        failure_log.append_failures(project.root, new)
    return Added(new, len(failures) - len(new), replaced)
