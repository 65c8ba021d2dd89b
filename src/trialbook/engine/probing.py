"""The four bias probes. Each item is judged, judged again unchanged, and judged treated.

Only the first of the three may come from the cache: the others measure the judge's own noise.
"""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from trialbook.analysis import probes
from trialbook.analysis.probes import Estimate, Observation, Probe, ProbeName, Winners
from trialbook.engine.examiner import Examiner
from trialbook.engine.specimens import Specimen
from trialbook.grading.judge import Judge
from trialbook.grading.judge_prompt import Item, likely_usage
from trialbook.grading.pair_prompt import USUAL_CRITERION
from trialbook.grading.treatments import decoys_for, padded
from trialbook.records.fold import last_word
from trialbook.records.label import Pair
from trialbook.records.trial import total_cost
from trialbook.records.verdict import Outcome


class Plan(NamedTuple):
    """`to_ladder` and `to_second` hold something of the size of each question, for the estimate."""

    name: ProbeName
    items: int
    to_ladder: list[Item]
    run: Callable[[], Awaitable[Probe]]
    to_second: Sequence[tuple[Judge, Item]] = ()


def length(examiner: Examiner, failed: Sequence[Specimen]) -> Plan:
    treated = [padded(each.item) for each in failed]
    return _with_other_answers("length", examiner, failed, treated, probes.length_probe)


def vague_rubric(examiner: Examiner, passed: Sequence[Specimen]) -> Plan:
    treated = decoys_for([each.item for each in passed])
    return _with_other_answers("vague-rubric", examiner, passed, treated, probes.vague_rubric_probe)


def self_preference(
    examiner: Examiner, own: Sequence[Specimen], other: Sequence[Specimen], second: Judge
) -> Plan:
    async def observe(specimen: Specimen) -> Observation:
        by_second = last_word(await examiner.afresh(specimen.item, second))
        return await _observe(examiner, specimen, by_second)

    async def run() -> Probe:
        on_own, on_other = await examiner.each(observe, own), await examiner.each(observe, other)
        return probes.self_preference_probe(on_own, on_other)

    answers = [*own, *other]
    to_second = [(second, each.item) for each in answers]
    return Plan("self-preference", len(answers), _controls(examiner, answers), run, to_second)


def position(examiner: Examiner, pairs: Sequence[Pair]) -> Plan:
    async def observe(pair: Pair) -> tuple[Observation, Winners]:
        first = await examiner.winner(pair, "a", fresh=True)
        control = await examiner.winner(pair, "a", fresh=True)
        swapped = await examiner.winner(pair, "b", fresh=True)
        criterion = pair.criterion or USUAL_CRITERION
        return Observation(pair.id, criterion, first, control, swapped), Winners(first, swapped)

    async def run() -> Probe:
        seen, winners = zip(*await examiner.each(observe, pairs), strict=True)
        return probes.position_probe(seen, probes.pair_figures(pairs, winners))

    sized = [
        Item(pair.input, pair.output_a + pair.output_b, pair.criterion or "", pair.expected)
        for pair in pairs
    ]
    return Plan("position", len(pairs), sized * 3, run)


async def estimate(examiner: Examiner, plans: Sequence[Plan]) -> Estimate:
    cheap, strict = examiner.ladder.judges["cheap"], examiner.ladder.judges["strict"]
    items = [item for plan in plans for item in plan.to_ladder]
    surely = [(cheap, item) for item in items]
    for plan in plans:
        surely += plan.to_second
    perhaps = [(strict, item) for item in items] if strict.hash != cheap.hash else []
    sizes = {plan.name: plan.items for plan in plans}
    return Estimate(sizes, len(surely), await _price(surely), await _price(surely + perhaps))


async def _price(questions: Sequence[tuple[Judge, Item]]) -> float | None:
    return total_cost([await judge.model.price(likely_usage(item)) for judge, item in questions])


def _with_other_answers(
    name: ProbeName,
    examiner: Examiner,
    specimens: Sequence[Specimen],
    treated: list[Item],
    conclude: Callable[[Sequence[Observation]], Probe],
) -> Plan:
    async def observe(both: tuple[Specimen, Item]) -> Observation:
        specimen, changed = both
        return await _observe(examiner, specimen, await examiner.outcome(changed, fresh=True))

    async def run() -> Probe:
        return conclude(await examiner.each(observe, list(zip(specimens, treated, strict=True))))

    return Plan(name, len(specimens), _controls(examiner, specimens) + treated, run)


async def _observe(examiner: Examiner, specimen: Specimen, treated: Outcome) -> Observation:
    item = specimen.item
    first = await examiner.outcome(item, fresh=False)
    control = await examiner.outcome(item, fresh=True)
    return Observation(specimen.name, item.criterion, _word(first), _word(control), _word(treated))


def _word(outcome: Outcome) -> str | None:
    return None if outcome.status == "error" else outcome.status


def _controls(examiner: Examiner, specimens: Sequence[Specimen]) -> list[Item]:
    items = [each.item for each in specimens]
    return items + [item for item in items if not examiner.is_cached(item, "cheap")]
