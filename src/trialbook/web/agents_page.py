"""Cost against pass rate."""

from trialbook.analysis.leaderboard import fields
from trialbook.analysis.summary import summarize
from trialbook.api.reading import reading
from trialbook.web.visit import Page, Visit

_MOST_FIELDS = 8


def agents(visit: Visit) -> Page:
    with reading(visit.database) as (db, _):
        # Where agents can be set side by side comes first, and otherwise the newest.
        found = sorted(fields(db), key=lambda field: len(field) == 1)[:_MOST_FIELDS]
        asked = (field for field in found if field[0].run.id == visit.text("run"))
        chosen = next(asked, found[0] if found else [])
        results = [summarize(db, stored, reviewed=False) for stored in chosen]
    return Page("agents_page.html", {"fields": found, "chosen": chosen, "results": results})
