"""Findings in one agent's results."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from sqlite3 import Connection
from statistics import fmean

from trialbook.analysis.health.findings import Finding, Item, cases_that
from trialbook.analysis.health.window import Counted, is_whole
from trialbook.records.case import PlannedCase
from trialbook.stats.paired import detectable_drop, repeats_needed
from trialbook.store.counts import CaseCounts, is_finished
from trialbook.store.runs import newest_runs
from trialbook.store.upkeep import all_passed, passed_untouched

Stories = Mapping[str, Sequence[CaseCounts]]

_DROP_WORTH_SEEING = 0.10
_FLAKY_WITHIN_RUNS = 5
_FAILURES_FOR_NEVER = 3
_STUCK_RUNS = 5
_STUCK_FOR = timedelta(days=30)


def too_few_cases(variance: float, cases: int, repeats: int) -> Iterator[Finding]:
    if (drop := detectable_drop(variance, cases, repeats)) > _DROP_WORTH_SEEING:
        # The formula needs only the product of cases and repeats, so it gives either.
        more_cases = repeats_needed(variance, repeats, _DROP_WORTH_SEEING)
        more_repeats = repeats_needed(variance, cases, _DROP_WORTH_SEEING)
        yield Finding(
            "too_few_cases",
            f"too few cases for the noise: {cases:,} x {repeats} trials reliably show only a drop "
            f"of {drop * 100:.0f} points or more",
            f"to see {_DROP_WORTH_SEEING * 100:.0f} points, grow the suite to {more_cases:,} cases "
            f"(`trialbook import traces`), or run with --repeats {more_repeats}",
        )


def flip_rate(case: CaseCounts) -> float | None:
    """The chance that two trials disagree: 2c(n - c) / (n(n - 1))."""
    graded = case.passes + case.failures
    return 2 * case.passes * case.failures / (graded * (graded - 1)) if graded > 1 else None


def flaky(stories: Stories) -> Iterator[Finding]:
    ranked = []
    for case_id, story in stories.items():
        recent = story[:_FLAKY_WITHIN_RUNS]
        if any(flips := [rate for rate in map(flip_rate, recent) if rate is not None]):
            passes, trials = sum(c.passes for c in recent), sum(c.trials for c in recent)
            detail = f"{passes}/{trials} passed; two trials disagree {fmean(flips):.0%} of the time"
            ranked.append((-fmean(flips), case_id, detail))
    if items := [Item(case_id, detail) for _, case_id, detail in sorted(ranked)]:
        yield Finding(
            "flaky",
            f"{cases_that(items, 'is', 'are')} flaky, with passes and failures in one run",
            "compare the trials with `trialbook show CASE`: if a failing reply is right, mend the "
            "check; if it is wrong, the agent is unreliable there",
            items,
        )


def never_passes(stories: Stories) -> Iterator[Finding]:
    items = [
        Item(case_id, f"0/{sum(case.trials for case in story)} passed")
        for case_id, story in stories.items()
        if not any(case.passes for case in story)
        and sum(case.failures for case in story) >= _FAILURES_FOR_NEVER
    ]
    if items:
        yield Finding(
            "never_passes",
            f"{cases_that(items, 'has', 'have')} never passed in these runs, and can show no drop",
            "read the replies with `trialbook show CASE`: mend the check if they are right, and "
            "else the agent; `trialbook check --tasks` tries a task's own solution",
            items,
        )


def passes_untouched(
    db: Connection, latest: Counted, suite: Mapping[str, PlannedCase]
) -> Iterator[Finding]:
    items = [
        Item(case.case_id, f"in {latest.stored.run.id}")
        for case in latest.cases
        if (today := suite.get(case.case_id))
        and (task := today.case.task)
        and not task.exam.expect
        and case.hashes == (today.input_hash, today.grading_hash)
        and passed_untouched(db, latest.stored, case.position)
    ]
    if items:
        yield Finding(
            "cannot_fail",
            f"{cases_that(items, 'is a task that', 'are tasks that')} passed with no file changed",
            "add a hidden test that fails at repo_ref, and prove it with `trialbook check --tasks`",
            items,
        )


def stuck(db: Connection, latest: Counted) -> Iterator[Finding]:
    """Reads past the window, but only as far as the first failure or a month."""
    newest, perfect = latest.stored.run, 0
    for stored in newest_runs(db, agent=newest.agent.name):
        run = stored.run
        if run.options.suite != newest.options.suite or not is_whole(stored):
            continue
        if not all_passed(db, stored):
            if is_finished(db, stored):
                return
            continue
        perfect += 1
        lasted = datetime.fromisoformat(newest.started_at) - datetime.fromisoformat(run.started_at)
        if perfect >= _STUCK_RUNS and lasted >= _STUCK_FOR:
            yield Finding(
                "stuck",
                f"stuck at 100%: every trial of the last {perfect:,} runs passed, "
                f"over {lasted.days} days",
                "the suite no longer finds what is wrong; add what fails in real use, with "
                "`trialbook import traces` or `trialbook failures promote`",
            )
            return
