"""Two runs, and one case of both, side by side."""

from pathlib import Path
from sqlite3 import Connection

from trialbook.analysis.comparison import compare_runs
from trialbook.analysis.transcripts import transcripts_of
from trialbook.api.reading import reading
from trialbook.records.errors import UsageError
from trialbook.store.references import find_run
from trialbook.store.runs import StoredRun
from trialbook.web.visit import Page, Visit, paged


def comparison(visit: Visit) -> Page:
    common = bool(visit.text("common"))
    with reading(visit.database) as (db, root):
        before, after = _sides(db, root, visit)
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
        case_id = visit.text("case")
        before, after = (transcripts_of(db, stored, case_id) for stored in _sides(db, root, visit))
    return Page("side_by_side_page.html", {"before": before, "after": after})


def _sides(db: Connection, root: Path, visit: Visit) -> tuple[StoredRun, StoredRun]:
    before, after = visit.text("before") or "latest~1", visit.text("after") or "latest"
    return find_run(db, before, root), find_run(db, after, root)
