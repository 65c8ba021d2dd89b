"""The bias probes on the console."""

from collections.abc import Iterator

from trialbook.analysis.probes import Estimate, Probe, ProbeName, Probes
from trialbook.records.errors import some_of
from trialbook.report.calibration import judges_line, pairs_line
from trialbook.report.run import calibration_line
from trialbook.report.text import counted, dollars, one_line, percent

_MOST_CRITERIA = 10
_COUNTS: dict[ProbeName, str] = {
    "length": "{only_padded_passed} passed only when padded, {only_control_passed} only unchanged",
    "self-preference": (
        "where the judges differ, ours is the one that passes {own_only_judge_passed} of "
        "{own_disputed} by its own family, and {other_only_judge_passed} of {other_disputed} "
        "by others"
    ),
    "position": (
        "{only_swap_changed} changed only when swapped, {only_control_changed} only unchanged"
    ),
    "vague-rubric": "{decoys_passed} of {decoys} decoys passed",
}


def estimate_line(estimate: Estimate) -> str:
    least, most = dollars(estimate.least_cost), dollars(estimate.most_cost)
    cost = f"about {least}" if most == least else f"about {least} to {most}"
    if estimate.most_cost is None:
        cost = "an unknown amount, as a judge has no price"
    items = ", ".join(f"{name} {number}" for name, number in estimate.items.items())
    return f"{counted(estimate.questions, 'question')} will cost {cost} (items: {items})"


def probe_lines(result: Probes) -> Iterator[str]:
    if result.dry_run:
        yield estimate_line(result.estimate)
    for probe in result.probes:
        yield from _probe(probe)
    if not result.dry_run:
        yield judges_line(result.judge, result.cost)
        yield calibration_line(result.calibration)


def _probe(probe: Probe) -> Iterator[str]:
    finding = "BIASED" if probe.finding == "biased" else probe.finding
    head = f"{probe.name:15}  {finding}"
    if probe.p is None:
        yield f"{head}: {one_line(probe.reason)}"
        return
    yield f"{head}: {probe.reason}" if probe.reason else f"{head} (p = {probe.p:.2g})"
    yield f"  {_COUNTS[probe.name].format(**probe.counts)}"
    if probe.pairs:
        yield f"  {pairs_line(probe.pairs)}"
    yield (
        f"  control: {probe.control_flips} of {counted(probe.items - probe.errors, 'verdict')} "
        f"changed when asked again ({percent(probe.control_flip_rate)})"
        + (f"; {probe.errors} more ended in a judge's error" if probe.errors else "")
    )
    if probe.name == "vague-rubric":
        for criterion, decoys in list(probe.criteria.items())[:_MOST_CRITERIA]:
            yield f"  let {counted(decoys, 'decoy')} through: {one_line(criterion)}"
        if (more := len(probe.criteria) - _MOST_CRITERIA) > 0:
            yield f"  and {more} more criteria: add --json"
    elif probe.finding == "biased":
        yield f"  seen on: {one_line(some_of(probe.cases))}"
