"""One run, and one trial of it."""

from collections import Counter
from itertools import islice

from trialbook.analysis.gate import stored_gate
from trialbook.analysis.grid import case_over_time
from trialbook.analysis.summary import summarize
from trialbook.analysis.transcripts import transcripts_of
from trialbook.api.reading import reading
from trialbook.records.errors import UsageError
from trialbook.report.html.contents import standing, worst_first, worst_trials
from trialbook.store import browsing, runs
from trialbook.store.references import find_runs
from trialbook.web.visit import Page, Visit, paged

_RUNS_SEARCHED = 30
_RUNS_LISTED = 10


def run(visit: Visit) -> Page:
    search, tag, wanted = visit.text("search").strip(), visit.text("tag"), visit.text("result")
    with reading(visit.database) as (db, root):
        stored = find_runs(db, visit.text("run"), root)[0]
        result = summarize(db, stored)
        gate = stored_gate(db, root, stored)
        tagged = browsing.cases_by_tag(db, stored)
        found = browsing.cases_holding(db, stored, search) if search else None
        group = stored.run.group
        together = [each.run for each in runs.newest_runs(db, group=group)] if group else []
    fitting = [
        case
        for case in result.results
        if (found is None or case.case_id in found)
        and (not tag or case.case_id in tagged.get(tag, ()))
    ]
    shown = worst_first(case for case in fitting if wanted in ("", standing(case)))
    return Page(
        "run_page.html",
        {
            "run": result,
            "gate": gate,
            "together": together[::-1],
            "filters": {"run": result.run_id, "search": search, "tag": tag, "result": wanted},
            "tags": sorted(tagged),
            "counts": Counter(map(standing, fitting)),
            "cases": paged(shown, visit),
        },
    )


def trial(visit: Visit) -> Page:
    with reading(visit.database) as (db, root):
        stored = find_runs(db, visit.text("run"), root)[0]
        story = transcripts_of(db, stored, visit.text("case"))
        recent = islice(runs.newest_runs(db, agent=stored.run.agent.name), _RUNS_SEARCHED)
        history = list(islice(case_over_time(db, recent, story.case.id), _RUNS_LISTED))
    by_repeat = {each.repeat: each for each in story.transcripts}
    repeat = visit.number("repeat") or worst_trials(story)[0].repeat
    if repeat not in by_repeat:
        raise UsageError(f"{story.case.id} has no repeat {repeat}; its last is {max(by_repeat)}")
    return Page(
        "trial_page.html",
        {"story": story, "shown": by_repeat[repeat], "agent": stored.run.agent, "history": history},
    )
