"""An entry of the failure log, and the five layers in which an agent's work breaks."""

from trialbook.records.base import Record

# Each layer, with where to start when it breaks most.
LAYERS = {
    "specification": "say in the task what done means, and what must not change",
    "context": "give the agent the conventions, documents and data that it lacked",
    "environment": "make its tools, dependencies and services work from a clean start",
    "verification": "give it a way to check its own work, and tell it to use that",
    "state": "keep progress and decisions where the next step or session reads them",
}


class Failure(Record, frozen=True):
    """`case_id` names the case or task that guards against the failure, if there is one."""

    id: str
    task: str
    happened: str
    layer: str
    logged_at: str | None = None
    run_id: str | None = None
    trial_id: str | None = None
    case_id: str | None = None
