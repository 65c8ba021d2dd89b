"""A recorded baseline, on the console."""

from collections.abc import Iterator

from trialbook.analysis.baseline import BaselineResult
from trialbook.records.errors import some_of
from trialbook.report.gate import MOST_CASES, at_most
from trialbook.report.run import calibration_line
from trialbook.report.text import counted, one_line, percent


def baseline_lines(result: BaselineResult) -> Iterator[str]:
    file, calls = one_line(result.file), counted(result.agent_calls, "agent call")
    if result.refused:
        yield f"baseline not recorded: {one_line(result.refused)}"
        trials = f"; trials: trialbook show {result.run_id}" if result.run_id else ""
        yield f"{file} is as it was{trials}"
        return
    yield (
        f"{f'wrote {file}' if result.written else f'{file} is up to date'}: "
        f"{counted(result.cases, 'case')}, pass rate {percent(result.pass_rate)}; "
        f"{len(result.recorded):,} recorded in {calls}"
    )
    whole = len(result.recorded) == result.cases
    lines = []
    for case in result.recorded:
        lower = case.passes < case.trials
        if lower or not whole:
            was = f"{case.earlier_passes}/{case.earlier_trials} -> " if case.earlier_trials else ""
            lines.append(
                f"  {one_line(case.case_id)}  {was}{case.passes}/{case.trials}  {case.why}"
            )
    yield from at_most(lines)
    if result.removed:
        yield one_line(f"removed: {some_of(result.removed, MOST_CASES)}")
    if result.unguarded_cases:
        yield one_line(f"unguarded, as they never passed: {some_of(result.unguarded_cases)}")
    if result.judged:
        yield calibration_line(result.calibration)
    yield from (f"note: {one_line(note)}" for note in result.notes)
    if result.written:
        yield "commit the file; `trialbook gate` compares against it"
