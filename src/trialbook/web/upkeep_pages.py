"""The suite's health, and the failure log."""

from trialbook.api.failures import list_failures
from trialbook.api.health import health as examine
from trialbook.records.errors import UsageError
from trialbook.web.visit import Page, Visit, paged


def health(visit: Visit) -> Page:
    try:
        return Page("health.html", {"health": examine(db=visit.database)})
    except UsageError as error:
        return _unreadable("Health", "The suite cannot be examined", error)


def failures(visit: Visit) -> Page:
    try:
        log = list_failures()
    except UsageError as error:
        return _unreadable("Failures", "The failure log cannot be read", error)
    return Page("failures.html", {"log": log, "entries": paged(log.entries[::-1], visit)})


def _unreadable(section: str, heading: str, error: UsageError) -> Page:
    return Page(
        "problem.html", {"section": section, "heading": heading, "problems": error.problems}
    )
