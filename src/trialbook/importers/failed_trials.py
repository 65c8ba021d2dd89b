"""From a failed trial to an entry of the failure log."""

from collections.abc import Mapping
from sqlite3 import Connection
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from trialbook.records.base import now
from trialbook.records.case import Case
from trialbook.records.errors import UsageError
from trialbook.records.failure import Failure
from trialbook.records.limits import clip
from trialbook.records.trial import Trial
from trialbook.redaction.personal import Redactor
from trialbook.store.judged import case_at
from trialbook.store.trials import load_trial, trial_rows
from trialbook.store.upkeep import trials_named
from trialbook.suite.failure_log import failure_id

_LONGEST_TASK = 200


class FailedTrial(NamedTuple):
    run_id: str
    case: Case
    trial: Trial
    status: str
    reason: str | None

    @property
    def evidence(self) -> Any:
        """Where the names of the people in the case may turn up."""
        return msgspec.to_builtins([self.case, self.trial.replies])


def find_trial(db: Connection, name: str) -> FailedTrial:
    if len(found := trials_named(db, name)) != 1:
        problem = "fits several trials" if found else "is no stored trial"
        raise UsageError(f'"{name}" {problem}; `trialbook show CASE` gives their ids')
    ((stored, slot),) = found
    rows = trial_rows(db, stored, slot.position, retries=True, reviewed=True)
    row = next((each for each in rows if each.repeat == slot.repeat), None)
    case, trial = case_at(db, stored, slot.position), load_trial(db, stored, slot)
    status, reason = (row.status, row.reason) if row else ("pending", None)
    return FailedTrial(stored.run.id, case, trial, status, reason)


def entry_for(failed: FailedTrial, given: Mapping[str, str]) -> dict[str, Any]:
    """The fields of a log entry, not yet redacted, beside those that the user has `given`."""
    case, trial = failed.case, failed.trial
    went_wrong = failed.status in ("fail", "error")
    if not went_wrong and "happened" not in given:
        state = "passed" if failed.status == "pass" else "is not graded yet"
        raise UsageError(f"the trial {trial.id} {state}; say what went wrong with --happened")
    messages = case.input if isinstance(case.input, tuple) else ()
    asked = messages[-1].get("content") if messages else case.input or case.user or case.turns
    return {
        "id": failure_id(failed.run_id, trial.id),
        "task": str(asked[0] if isinstance(asked, tuple) else asked) if asked else case.id,
        "happened": failed.reason or failed.status,
        "run_id": failed.run_id,
        "trial_id": trial.id,
        # A case that passed the wrong reply is no guard against it.
        "case_id": case.id if went_wrong else None,
    }


def redacted_entry(failure: Failure, redactor: Redactor) -> Failure:
    task, happened = redactor.redact([failure.task, failure.happened])
    task = clip(task, _LONGEST_TASK) if failure.trial_id else task
    return replace(failure, task=task, happened=happened, logged_at=failure.logged_at or now())
