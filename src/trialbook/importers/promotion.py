"""From an entry of the failure log to a case or a task."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from trialbook.analysis.failures import Promoted
from trialbook.importers.private_checks import CaseRedactor, Fields
from trialbook.importers.promoted_tasks import add_task, pinned, task_fields
from trialbook.records.case import Case
from trialbook.records.errors import UsageError
from trialbook.records.failure import Failure
from trialbook.suite.appending import append_cases, case_fields, default_suite_file, readable_id
from trialbook.suite.files import shown
from trialbook.suite.project import Project

_GIVEN = ("input", "turns", "user", "prompt")
_NO_PROSE = ("tags", "check_with", "repo", "repo_ref")


class Wishes(NamedTuple):
    """What the user asked for. `fields` are added to those of the case that failed."""

    fields: Fields
    case_id: str | None
    repo_ref: str | None
    hidden: Sequence[str]


def add_case(
    project: Project,
    failure: Failure,
    failed: Case | None,
    evidence: object,
    wishes: Wishes,
    taken: Collection[str],
) -> Promoted:
    """`failed` is the case in which it happened; `evidence` may name the people in that case."""
    root, task = project.root, failed.task if failed else None
    is_task = bool(task or wishes.repo_ref or wishes.hidden or "check" in wishes.fields)
    if is_task and failed and not task:
        raise UsageError("a chat case failed, so --check, --repo-ref and --hidden do not apply")
    is_cut = failure.trial_id and failure.task.endswith("…")
    if is_cut and not failed and "input" not in wishes.fields:
        raise UsageError(
            "the log has only the start of this input, and its trial is not in the database; "
            "give the whole with --input, or the trial's database with --db"
        )
    fields = _fields(failure, failed, wishes.fields)
    if is_task:
        fields = {"prompt": fields.pop("input"), **fields}
        fields.pop("max_tool_calls", None)
        fields = _joined(task_fields(task, root) if task else {}, fields)
        if wishes.repo_ref or not task:
            fields["repo_ref"] = pinned(wishes.repo_ref or "HEAD", root, fields)
    fields, replaced = _redacted(fields, evidence, project)
    is_checked = wishes.fields.keys() - {"input"} or (
        failed and failure.case_id and failed.states_a_check
    )
    if not is_task and not is_checked:
        lesson = f"The reply does what was asked, and does not repeat this: {failure.happened}"
        fields = _joined(fields, {"rubric": [lesson]})
    usual = readable_id(failure.task, failure.id.removeprefix("f"))
    names = (usual, *(f"{usual}-{number}" for number in range(2, len(taken) + 2)))
    case_id = wishes.case_id or next(name for name in names if name not in taken)
    tags = list(dict.fromkeys([*fields.pop("tags", ()), "failure", failure.layer]))
    metadata = fields.pop("metadata", None)
    metadata = (metadata if isinstance(metadata, dict) else {}) | {"failure": failure.id}
    fields = {"id": case_id, "tags": tags, **fields, "metadata": metadata}
    if is_task:
        file = add_task(root, fields, task, wishes.hidden)
    else:
        append_cases(file := default_suite_file(root), [fields])
    return Promoted(
        failure_id=failure.id,
        case_id=case_id,
        file=shown(file),
        is_task=is_task,
        fields=fields,
        redacted=replaced,
    )


def _fields(failure: Failure, case: Case | None, stated: Fields) -> Fields:
    fields = {}
    if case:
        # A trap's first criterion comes from its `expect`.
        rubric = case.rubric[1:] if case.task and case.task.exam.expect else case.rubric
        fields = case_fields(replace(case, task=None, rubric=rubric))
        del fields["id"]
    if "input" in stated or not fields.keys() & set(_GIVEN):
        checks = {key: value for key, value in fields.items() if key not in (*_GIVEN, "max_turns")}
        fields = {"input": failure.task, **checks}
    return _joined(fields, stated)


def _joined(fields: Fields, more: Fields) -> Fields:
    return fields | {
        name: [*fields.get(name, ()), *value] if isinstance(value, list) else value
        for name, value in more.items()
    }


def _redacted(fields: Fields, evidence: object, project: Project) -> tuple[Fields, Counter[str]]:
    given = {name: fields[name] for name in _GIVEN if name in fields}
    redactor = CaseRedactor(project.settings.redaction, given, [fields, evidence])
    clean = dict(redactor.given)
    for name, value in fields.items():
        if name in _NO_PROSE:
            clean[name] = value
        elif name == "metadata":
            clean[name] = redactor.remark(value)
        elif name not in given:
            try:
                clean[name] = redactor.field(name, value)
            except ValueError as error:
                raise UsageError(f'"{name}" {error}') from None
    return clean, redactor.replaced
