"""A gate's or a comparison's decision as findings: one test for the verdict, and one a case."""

from collections.abc import Iterator, Sequence

from trialbook.analysis.changes import Change
from trialbook.analysis.comparison import CaseShift, Comparison
from trialbook.analysis.gate import GatedCase, GateResult
from trialbook.analysis.summary import RunResult
from trialbook.report.comparison import comparison_lines, difference, headline
from trialbook.report.findings import Finding, Findings, StoryOf, judge_remarks, run_findings
from trialbook.report.gate import gate_headline, gate_lines, growth_line
from trialbook.report.text import dollars, one_line, percent, short_sha


def gate_findings(result: GateResult, run: RunResult, story_of: StoryOf) -> Findings:
    grown = {each.case_id: growth_line(each) for each in result.growth if each.confirmed}
    seen = {case.name: case for case in run_findings(run, story_of).cases}
    cases = [_gated(case, seen[case.case_id], grown.get(case.case_id)) for case in result.results]
    remarks = [f"stopped: {result.stopped}"] if result.stopped else []
    remarks += _changes(f"since the baseline, {result.cause}", result.changes)
    return Findings(
        title=gate_headline(result).removeprefix("gate: ").partition("  ")[0],
        cases=cases,
        agent=result.agent,
        figures=list(_gate_figures(result)),
        remarks=[*remarks, *judge_remarks(run), *result.notes],
        console=list(gate_lines(result)),
        verdict=_verdict(result.exit_code, gate_headline(result)),
    )


def _gate_figures(result: GateResult) -> Iterator[tuple[str, str]]:
    if result.difference is not None and result.interval:
        yield "pass rate", f"{percent(result.baseline_pass_rate)} → {percent(result.pass_rate)}"
        yield "difference", difference(result.difference, result.interval)
    yield "agent calls", f"{result.agent_calls:,}"
    if result.spent:
        yield "cost", dollars(result.spent)
    yield "commit", f"{short_sha(result.baseline_sha)} → {short_sha(result.git_sha)}"
    yield "run", result.run_id


def comparison_findings(result: Comparison, after: RunResult, story_of: StoryOf) -> Findings:
    shifts = {shift.case_id: shift for shift in result.shifts}
    left_out = set(result.left_out)
    cases = [
        _compared(case, shifts.get(case.name), result)
        for case in run_findings(after, story_of).cases
        if case.name not in left_out
    ]
    old, new = result.before, result.after
    figures = [
        ("pass rate", f"{percent(old.pass_rate)} → {percent(new.pass_rate)}"),
        ("difference", difference(result.difference, result.interval)),
        ("commit", f"{short_sha(old.git_sha)} → {short_sha(new.git_sha)}"),
        ("run", f"{old.run_id} → {new.run_id}"),
    ]
    return Findings(
        title=result.verdict + (", but not every trial was graded" if result.ungraded else ""),
        cases=cases,
        agent=new.agent,
        figures=figures,
        remarks=[*_changes(result.cause, result.changes), *judge_remarks(after), *result.notes],
        console=list(comparison_lines(result)),
        verdict=_verdict(result.exit_code, headline(result)),
    )


def _verdict(exit_code: int, line: str) -> Finding:
    """The suite as a whole can slip with no one case to blame."""
    if exit_code == 0:
        return Finding("verdict", "pass")
    return Finding("verdict", "fail" if exit_code == 1 else "error", "VERDICT", line)


def _gated(case: GatedCase, seen: Finding, growth: str | None) -> Finding:
    """`seen` holds only the case's first trials, where `case` also counts its re-tries."""
    before = f"{case.baseline_passes}/{case.baseline_trials} →" if case.baseline_trials else "new,"
    counts = f"{before} {case.passes}/{case.trials}"
    reason = one_line(growth or seen.reason or case.reason or "")
    if case.fails_gate:
        return seen._replace(status="fail", label=f"FAIL {counts}", reason=reason)
    if case.passes < case.trials:
        if case.odds:
            return seen._replace(status="lead", label=f"SUSPECT {counts}", reason=reason)
        return seen._replace(status="excused", label=f"NOT BLAMED {counts}", reason=reason)
    return seen


def _compared(seen: Finding, shift: CaseShift | None, result: Comparison) -> Finding:
    label = f"NOT BLAMED {seen.label.partition(' ')[2]}"
    if shift:
        old, new = shift.before, shift.after
        label = f"{shift.shift.upper()} {old.passes}/{old.trials} → {new.passes}/{new.trials}"
        if shift.shift == "regressed" and result.verdict == "regressed":
            return seen._replace(status="fail", label=label)
    if seen.status == "pass" or (seen.status == "error" and result.ungraded):
        return seen
    is_lead = shift and shift.shift in ("lower", "regressed")
    return seen._replace(status="lead" if is_lead else "excused", label=label)


def _changes(cause: str, changes: Sequence[Change]) -> Iterator[str]:
    yield cause
    yield from (f"{change.name}: {change.summary}" for change in changes)
