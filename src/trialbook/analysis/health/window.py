"""The newest runs: `health` reads these alone, and so takes the same time in any database."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from sqlite3 import Connection
from typing import NamedTuple

from trialbook.records.case import PlannedCase
from trialbook.store.counts import CaseCounts, case_counts, is_finished
from trialbook.store.runs import StoredRun, newest_runs

USUAL_RUNS = 30
# Very large runs say enough in fewer.
_ENOUGH_TRIALS = 50_000
_FEWEST_RUNS = 2


class Counted(NamedTuple):
    stored: StoredRun
    cases: list[CaseCounts]


def newest_finished(db: Connection, agent: str | None, most: int | None) -> Iterator[Counted]:
    finished = (each for each in newest_runs(db, agent=agent) if is_finished(db, each))
    trials = 0
    for number, stored in enumerate(islice(finished, most or USUAL_RUNS), 1):
        yield (counted := Counted(stored, case_counts(db, stored)))
        trials += sum(case.trials for case in counted.cases)
        if most is None and trials >= _ENOUGH_TRIALS and number >= _FEWEST_RUNS:
            return


def is_whole(stored: StoredRun) -> bool:
    """A baseline may run only the cases that it lacks."""
    return not stored.run.options.partial and stored.run.kind != "baseline"


def present_forms(
    window: Sequence[Counted], suite: Mapping[str, PlannedCase]
) -> dict[str, list[CaseCounts]]:
    """Each case's results, newest first, back to its last edit. Removed cases are left out."""
    stories: dict[str, list[CaseCounts]] = {}
    for _, cases in window:
        for case in cases:
            story, today = stories.setdefault(case.case_id, []), suite.get(case.case_id)
            if today and case.input_hash:
                is_present = case.hashes == (today.input_hash, today.grading_hash)
            else:  # Imported results have no hashes, and need no suite.
                is_present = not (suite and case.input_hash)
                is_present &= not story or case.hashes == story[0].hashes
            if is_present:
                story.append(case)
    return {case_id: story for case_id, story in stories.items() if story}
