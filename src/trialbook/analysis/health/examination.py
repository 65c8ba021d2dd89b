"""All the findings, and each agent's figures."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from sqlite3 import Connection
from statistics import fmean, median_low
from typing import get_args

from msgspec.structs import replace

from trialbook.analysis.failures import FailureLog
from trialbook.analysis.health import edits, results, suite
from trialbook.analysis.health.findings import AgentHealth, Finding, Health, Kind
from trialbook.analysis.health.growth import growth
from trialbook.analysis.health.judge import judge_findings, uncalibrated
from trialbook.analysis.health.window import Counted, is_whole, present_forms
from trialbook.analysis.reliability import Observed, reliability_in
from trialbook.records.case import PlannedCase
from trialbook.stats.paired import detectable_drop, trial_variance


def examine(
    db: Connection | None,
    window: Sequence[Counted],
    planned: Sequence[PlannedCase],
    *,
    other_ids: Collection[str],
    log: FailureLog,
    repeats: int,
) -> Health:
    """`other_ids` are the cases outside `planned` that still exist. `repeats` is the default."""
    by_id, cases = {each.case.id: each for each in planned}, [each.case for each in planned]
    findings = [*suite.cannot_fail(cases), *suite.missing_checks(cases), *suite.known_gaps(log)]
    not_examined = list(suite.beyond_probing(cases))
    agents = []
    if any(case.rubric for case in cases):
        findings += judge_findings(db) if db else [uncalibrated()]
    if not cases:
        not_examined.append("the cases themselves: there is no suite in evals/")
    if db is None or not window:
        not_examined.append("results: no run has finished yet; `trialbook run` makes one")
        findings += results.too_few_cases(0.0, len(cases), repeats) if cases else ()
    else:
        findings += edits.loosened(db, window, by_id)
        findings += edits.vanished(window, by_id, {*by_id, *other_ids}) if cases else ()
        for name in dict.fromkeys(each.stored.run.agent.name for each in window):
            own = [each for each in window if each.stored.run.agent.name == name]
            latest = next((each for each in own if is_whole(each.stored)), own[0])
            repeated = _newest_repeated(own, latest)
            agents.append(_figures(db, own, repeated))
            of_agent = [
                *_findings(db, own, latest, by_id),
                *results.too_few_cases(*_size(repeated)),
            ]
            findings += [replace(each, agent=name) for each in of_agent]
    return Health(
        cases=len(cases),
        runs=len(window),
        findings=sorted(findings, key=lambda each: get_args(Kind).index(each.kind)),
        agents=agents,
        not_examined=not_examined,
    )


def _newest_repeated(own: Sequence[Counted], latest: Counted) -> Counted:
    """A gate tries each case once, which shows no noise. Its baseline or a plain run does."""
    if latest.stored.run.kind != "gate":
        return latest
    others = (each for each in own if each.stored.run.kind != "gate")
    return next((each for each in others if len(each.cases) >= len(latest.cases)), latest)


def _findings(
    db: Connection, own: Sequence[Counted], latest: Counted, by_id: Mapping[str, PlannedCase]
) -> Iterator[Finding]:
    stories = present_forms(own, by_id)
    yield from results.passes_untouched(db, latest, by_id)
    yield from results.stuck(db, latest)
    yield from results.never_passes(stories)
    yield from results.flaky(stories)
    yield from growth(db, own)


def _figures(db: Connection, own: Sequence[Counted], latest: Counted) -> AgentHealth:
    flips = [rate for rate in map(results.flip_rate, latest.cases) if rate is not None]
    return AgentHealth(
        agent=latest.stored.run.agent.name,
        runs=len(own),
        latest_run_id=latest.stored.run.id,
        smallest_detectable_drop=detectable_drop(*_size(latest)),
        flaky_share=fmean(map(bool, flips)) if flips else None,
        flip_rate=fmean(flips) if flips else None,
        reliability=reliability_in(db, [Observed(each.stored, each.cases) for each in own]),
    )


def _size(run: Counted) -> tuple[float, int, int]:
    """The variance of a trial, the cases and the repeats."""
    tallies = [case.tally for case in run.cases]
    return trial_variance(tallies), len(tallies), median_low(each.trials for each in tallies)
