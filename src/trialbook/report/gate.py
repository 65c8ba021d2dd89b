"""The gate's decision, on the console."""

import shlex
from collections.abc import Iterator, Sequence

from trialbook.analysis.gate import GatedCase, GateResult
from trialbook.analysis.standing import Growth
from trialbook.records.errors import some_of
from trialbook.report.comparison import change_lines, difference
from trialbook.report.run import calibration_line
from trialbook.report.text import counted, dollars, one_line, percent, short_sha

MOST_CASES = 20


def gate_lines(
    result: GateResult, chosen: Sequence[str] = (), baseline: str | None = None
) -> Iterator[str]:
    """The commands that it suggests repeat `chosen`, the words that chose the agent and the cases,
    and `baseline`, the file that was named."""
    yield gate_headline(result)
    cases = {case.case_id: case for case in result.results}
    grown = {each.case_id for each in result.growth if each.confirmed}
    named = {
        **dict.fromkeys((*result.regressed_cases, *result.suspects), "SUSPECT"),
        **dict.fromkeys((*result.regressed_cases, *result.failed_new_cases), "FAIL"),
    }
    listed = [c for c in named if c not in grown or cases[c].reason]
    listed.sort(key=lambda case_id: named[case_id] != "FAIL")
    yield from at_most([f"{named[c]} {case_line(cases[c])}" for c in listed])
    yield from at_most([growth_line(each) for each in result.growth])
    if "SUSPECT" in named.values():
        yield "a SUSPECT is a lead, not a finding"
    if result.difference is not None and result.interval:
        yield (
            f"pass rate {percent(result.baseline_pass_rate)} -> {percent(result.pass_rate)}, "
            f"re-tries left out: {difference(result.difference, result.interval)}"
        )
    if passed := [c for c in result.new_cases if c not in result.failed_new_cases]:
        yield one_line(f"new, and not yet in the baseline: {some_of(passed)}")
    if unguarded := result.unguarded_cases:
        yield one_line(f"unguarded, as they never passed in the baseline: {some_of(unguarded)}")
    yield from change_lines(result.changes, f"since the baseline, {result.cause}")
    if result.judged:
        yield calibration_line(result.calibration)
    yield from (f"note: {one_line(note)}" for note in result.notes)
    record = ["baseline", *chosen, "--baseline", baseline] if baseline else ["baseline", *chosen]
    yield from _what_next(result, cases, listed, chosen, _command(*record))


def gate_headline(result: GateResult) -> str:
    verdict: str = "no verdict" if result.stopped else result.verdict
    if result.failed_new_cases and not result.stopped:
        verdict += f", {'and' if verdict == 'regressed' else 'but'} a new case fails"
    return (
        f"gate: {verdict}  {counted(result.agent_calls, 'agent call')} for "
        f"{counted(result.cases, 'case')}  sha {short_sha(result.git_sha)}  "
        f"baseline {short_sha(result.baseline_sha)}"
        + (f"  cost {dollars(result.spent)}" if result.spent else "")
    )


def case_line(case: GatedCase) -> str:
    before = f"{case.baseline_passes}/{case.baseline_trials} ->" if case.baseline_trials else "new,"
    counts = f"{before} {case.passes}/{case.trials}"
    return f"{one_line(case.case_id)}  {counts}  {one_line(case.reason or '')}".rstrip()


def growth_line(growth: Growth) -> str:
    figures = f"tool calls {growth.usual:g} -> {growth.now:g}"
    if growth.figure == "cost":
        figures = f"cost {dollars(growth.usual)} -> {dollars(growth.now)}"
    return (
        f"{'FAIL' if growth.confirmed else 'GREW'} {one_line(growth.case_id)}  {figures}"
        f"  {'confirmed in' if growth.confirmed else 'in'} {counted(growth.trials, 'trial')}"
    )


def _command(*words: str) -> str:
    return one_line(shlex.join(["trialbook", *words]))


def _what_next(
    result: GateResult,
    cases: dict[str, GatedCase],
    listed: list[str],
    chosen: Sequence[str],
    record: str,
) -> Iterator[str]:
    if result.stopped:
        yield f"stopped: {one_line(result.stopped)}"
        if "--live" not in result.stopped:
            yield f"to carry on: trialbook resume {result.run_id}"
        return
    if passing := [c for c in result.unguarded_cases if cases[c].passes]:
        yield one_line(f"passing now: {some_of(passing)}; `{record}` will guard them")
    if result.failed_new_cases:
        yield f"a new case must pass every trial; `{record}` accepts it as it is"
    if result.verdict == "inconclusive":
        # Recorded here, the thicker baseline would take in the very drop that is in doubt.
        yield (
            f"too few trials to tell; add cases, or run `{record} --repeats 10` on a "
            "commit that is known to be good"
            + ("; let through by --allow-inconclusive" if not result.exit_code else "")
        )
    if result.verdict == "regressed":
        yield f"if this is intended: {record} --all"
        if result.baseline_sha and result.git_sha not in (None, result.baseline_sha):
            good, bad = short_sha(result.baseline_sha), short_sha(result.git_sha)
            yield f"to find the commit: {_command('bisect', good, bad, *chosen)}"
    if listed:
        yield f"transcripts: {_command('show', result.run_id, listed[0])}"


def at_most(lines: list[str]) -> Iterator[str]:
    yield from lines[:MOST_CASES]
    if len(lines) > MOST_CASES:
        yield f"and {len(lines) - MOST_CASES:,} more; --json lists them all"
