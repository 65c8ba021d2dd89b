"""Measuring the ladder, and each rung alone, against people's labels."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import asdict

from trialbook.analysis.agreement import Opinions, agreement_of
from trialbook.analysis.probes import Winners, pair_figures
from trialbook.engine.examiner import Examiner
from trialbook.engine.rubric_matching import Asked
from trialbook.grading.judge_prompt import Item
from trialbook.grading.ladder import RUNGS
from trialbook.records.base import now
from trialbook.records.calibration import (
    Agreement,
    Calibration,
    CriterionDisagreements,
    Disagreement,
)
from trialbook.records.fold import all_of, climb, last_word
from trialbook.records.label import Human, Pair, Side
from trialbook.records.verdict import Outcome, Rung
from trialbook.redaction.secrets import Secrets

_LONGEST_QUOTE = 4000
_AS_VERDICT: dict[Side | None, Human] = {"a": "pass", "b": "fail"}
_ONLY_PAIRS = (
    'with pairs only, "pass" stands for output_a; runs are graded by pass and fail, '
    "so this is not stored as the judge's calibration"
)


class _Judged(NamedTuple):
    asked: Asked
    ladder: Outcome
    alone: dict[Rung, Outcome]


async def calibrate(
    examiner: Examiner,
    questions: Sequence[Asked],
    pairs: Sequence[Pair],
    notes: list[str],
    secrets: Secrets,
) -> Calibration:
    """The figures are those of the pass and fail labels, or with none of those, of the pairs."""
    judged = await examiner.each(partial(_judge, examiner), questions)
    winners = await examiner.each(partial(_choose, examiner), pairs)
    rungs: dict[str, Agreement] = {}
    if judged:
        opinions = [_opinions(each, each.ladder) for each in judged]
        for rung in RUNGS:
            rungs[rung] = agreement_of([_opinions(each, each.alone[rung]) for each in judged])
    else:
        opinions = [
            Opinions(_AS_VERDICT[pair.human], _AS_VERDICT[won.given] if won.given else "error")
            for pair, won in zip(pairs, winners, strict=True)
        ]
        notes = [*notes, _ONLY_PAIRS]
    figures = agreement_of(opinions)
    return Calibration(
        **asdict(figures),
        undecided=None if figures.trusted else _undecided(judged, examiner.unanswered),
        calibrated_at=now(),
        judge=examiner.ladder.identity,
        rungs=rungs,
        criteria=_disagreements(judged, secrets),
        pairs=pair_figures(pairs, winners) if pairs else None,
        cost=examiner.cost,
        notes=notes,
    )


async def _judge(examiner: Examiner, asked: Asked) -> _Judged:
    verdicts, alone = [], {}
    for rung in RUNGS:
        given = [await examiner.verdict(item, rung) for item in asked.items]
        alone[rung] = all_of([last_word(each) for each in given])
        verdicts += given
    return _Judged(asked, all_of([climb(item.criterion, verdicts) for item in asked.items]), alone)


async def _choose(examiner: Examiner, pair: Pair) -> Winners:
    given = await examiner.winner(pair, "a", fresh=False)
    return Winners(given, await examiner.winner(pair, "b", fresh=False))


def _undecided(judged: Sequence[_Judged], unanswered: set[Item]) -> str | None:
    """An outage says nothing of the judge, unless it would miss the bar whatever it had said."""
    lost, at_best = [], []
    for each in judged:
        opinions = _opinions(each, each.ladder)
        if opinions.judge == "error" and not unanswered.isdisjoint(each.asked.items):
            lost.append(each.ladder.reason)
            opinions = opinions._replace(judge=opinions.human)
        at_best.append(opinions)
    if not lost or agreement_of(at_best).bar == "missed":
        return None
    return f"the judge gave no answer on {len(lost):,} of {len(judged):,} labels ({lost[0]})"


def _opinions(judged: _Judged, outcome: Outcome) -> Opinions:
    return Opinions(judged.asked.example.human, outcome.status, judged.asked.example.weight)


def _disagreements(judged: Sequence[_Judged], secrets: Secrets) -> list[CriterionDisagreements]:
    labels = Counter(each.asked.criterion for each in judged)
    found = defaultdict(list)
    # People's fails come first: a false pass hides a broken agent, and a report shows only a few.
    for asked, outcome, _ in sorted(judged, key=lambda each: each.asked.example.human == "pass"):
        example = asked.example
        if outcome.status != example.human:
            found[asked.criterion].append(
                Disagreement(
                    id=example.id,
                    case_id=example.case_id,
                    input=secrets.tidy(asked.items[0].task, _LONGEST_QUOTE),
                    output=secrets.tidy(example.output, _LONGEST_QUOTE),
                    human=example.human,
                    note=example.note and secrets.tidy(example.note),
                    judge=outcome.status,
                    graded_by=outcome.graded_by,
                    reason=outcome.reason,
                )
            )
    return [
        CriterionDisagreements(secrets.mask_text(criterion), labels[criterion], found[criterion])
        for criterion in sorted(found, key=lambda criterion: -len(found[criterion]))
    ]
