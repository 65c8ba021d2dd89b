"""The review queue, and the judge's calibration."""

from itertools import islice
from typing import cast

from trialbook.analysis.review import Review
from trialbook.api import reviewing, trust
from trialbook.api.reading import reading
from trialbook.records.errors import UsageError
from trialbook.records.label import Human
from trialbook.records.limits import MAX_REASON_CHARS
from trialbook.store.runs import newest_runs
from trialbook.web.visit import Page, Redirect, Visit, paged

_RECENT_RUNS = 20


def review(visit: Visit) -> Page:
    try:
        queue = reviewing.review(visit.text("run") or None, db=visit.database)
    except UsageError as error:
        if visit.text("run"):
            raise
        return Page("review.html", {"queue": None, "problems": error.problems})
    key, labelled = visit.text("item") or queue.next_key, visit.text("labelled")
    return Page(
        "review.html",
        {
            "queue": queue,
            "longest_note": MAX_REASON_CHARS,
            "skip_to": _waiting_after(queue, key),
            "item": reviewing.review_item(key, db=visit.database) if key else None,
            "labelled": reviewing.review_item(labelled, db=visit.database) if labelled else None,
        },
    )


def _waiting_after(queue: Review, key: str | None) -> str | None:
    keys = [entry.key for entry in queue.items if entry.human is None or entry.key == key]
    place = keys.index(key) if key in keys else -1
    return next((each for each in keys[place + 1 :] + keys if each != key), None)


def label(visit: Visit) -> Redirect:
    key, choice = visit.text("item"), visit.text("label")
    if choice == "undo":
        item = reviewing.unlabel(key, db=visit.database)
        return Redirect("review", {"run": item.run_id, "item": key})
    item = reviewing.label(key, cast(Human, choice), visit.text("note"), db=visit.database)
    return Redirect("review", {"run": item.run_id, "labelled": key})


def calibration(visit: Visit) -> Page:
    found = trust.calibration(db=visit.database)
    criteria = found.criteria if found else []
    rows = [(criterion, each) for criterion in criteria for each in criterion.disagreements]
    with reading(visit.database) as (db, _):
        judges = (stored.grading.judge for stored in islice(newest_runs(db), _RECENT_RUNS))
        in_use = next(filter(None, judges), None)
    return Page(
        "judge.html", {"found": found, "in_use": in_use, "disagreements": paged(rows, visit)}
    )
