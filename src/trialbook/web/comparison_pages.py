"""Two runs, and one case of both, side by side."""

from trialbook.analysis.comparison import compare_runs
from trialbook.analysis.transcripts import transcripts_of
from trialbook.api.reading import reading
from trialbook.records.errors import UsageError
from trialbook.store.references import find_run
from trialbook.web.visit import Page, Visit, paged

_SIDES = {"before": "latest~1", "after": "latest"}


def comparison(visit: Visit) -> Page:
    common = bool(visit.text("common"))
    with reading(visit.database) as (db, root):
        before, after = (find_run(db, visit.text(s) or usual, root) for s, usual in _SIDES.items())
        asked = {"before": before.run.id, "after": after.run.id, "common": int(common)}
        try:
            if before.key == after.key:
                raise UsageError("both sides name the same run; choose two")
            found = compare_runs(db, root, before, after, common=common)
        except UsageError as error:
            return Page("not_compared.html", {"asked": asked, "problems": error.problems}, 409)
    return Page(
        "comparison_page.html",
        {"asked": asked, "comparison": found, "shifts": paged(found.shifts, visit)},
    )


def side_by_side(visit: Visit) -> Page:
    with reading(visit.database) as (db, root):
        stories = [
            transcripts_of(db, find_run(db, visit.text(side) or usual, root), visit.text("case"))
            for side, usual in _SIDES.items()
        ]
    return Page("side_by_side_page.html", {"before": stories[0], "after": stories[1]})
