"""The four bias probes. Each item is judged, judged again unchanged, and judged treated.

Only the first of the three may come from the cache: the others measure the judge's own noise.
"""

from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import NamedTuple

from trialbook.analysis import probes
from trialbook.analysis.probes import Estimate, Observation, Probe, ProbeName
from trialbook.engine.examiner import Examiner
from trialbook.engine.specimens import Specimen
from trialbook.grading.judge import Judge
from trialbook.grading.judge_prompt import Item, likely_usage
from trialbook.grading.pair_prompt import USUAL_CRITERION
from trialbook.grading.treatments import decoys_for, padded
from trialbook.records.fold import last_word
from trialbook.records.label import Pair, Side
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
    examiner: Examiner, answers: Sequence[Specimen], own_families: Collection[str], second: Judge
) -> Plan:
    async def observe(specimen: Specimen) -> Observation:
        seen = await _observe(
            examiner, specimen, last_word(await examiner.afresh(specimen.item, second))
        )
        return seen._replace(own_family=specimen.family in own_families)

    async def run() -> Probe:
        return probes.self_preference_probe(await examiner.each(observe, answers))

    to_second = [(second, each.item) for each in answers]
    return Plan("self-preference", len(answers), _controls(examiner, answers), run, to_second)


def position(examiner: Examiner, pairs: Sequence[Pair]) -> Plan:
    async def choose(pair: Pair) -> list[Side | None]:
        orders: tuple[Side, ...] = ("a", "a", "b")
        return [await examiner.winner(pair, first, fresh=True) for first in orders]

    async def run() -> Probe:
        winners = await examiner.each(choose, pairs)
        seen = [
            Observation(pair.id, pair.criterion or USUAL_CRITERION, first, control, swapped)
            for pair, (first, control, swapped) in zip(pairs, winners, strict=True)
        ]
        figures = probes.pair_figures(pairs, [(first, swapped) for first, _, swapped in winners])
        return probes.position_probe(seen, figures)

    sized = [
        Item(pair.input, pair.output_a + pair.output_b, pair.criterion or "", pair.expected)
        for pair in pairs
    ]
    return Plan("position", len(pairs), sized * 3, run)


async def estimate(examiner: Examiner, plans: Sequence[Plan]) -> Estimate:
    cheap, strict = examiner.ladder.judges["cheap"], examiner.ladder.judges["strict"]
    items = [item for plan in plans for item in plan.to_ladder]
    surely = [(cheap, item) for item in items] + [each for p in plans for each in p.to_second]
    at_most = surely + [(strict, item) for item in items if strict.hash != cheap.hash]
    least, most = [
        total_cost([await judge.model.price(likely_usage(item)) for judge, item in questions])
        for questions in (surely, at_most)
    ]
    return Estimate({plan.name: plan.items for plan in plans}, len(surely), least, most)


def _with_other_answers(
    name: ProbeName,
    examiner: Examiner,
    specimens: Sequence[Specimen],
    treated: list[Item],
    conclude: Callable[[Sequence[Observation]], Probe],
) -> Plan:
    async def observe(both: tuple[Specimen, Item]) -> Observation:
        return await _observe(examiner, both[0], await examiner.outcome(both[1], fresh=True))

    async def run() -> Probe:
        return conclude(await examiner.each(observe, list(zip(specimens, treated, strict=True))))

    return Plan(name, len(specimens), _controls(examiner, specimens) + treated, run)


async def _observe(examiner: Examiner, specimen: Specimen, treated: Outcome) -> Observation:
    item = specimen.item
    outcomes = [await examiner.outcome(item, fresh=fresh) for fresh in (False, True)] + [treated]
    first, control, last = (None if each.status == "error" else each.status for each in outcomes)
    return Observation(specimen.name, item.criterion, first, control, last)


def _controls(examiner: Examiner, specimens: Sequence[Specimen]) -> list[Item]:
    items = [each.item for each in specimens]
    return items + [item for item in items if not examiner.is_cached(item, "cheap")]
