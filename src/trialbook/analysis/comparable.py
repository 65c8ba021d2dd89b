"""Which cases of two runs may be compared: those given and graded alike."""

from sqlite3 import Connection
from typing import NamedTuple

from trialbook.records.errors import UsageError, some_of
from trialbook.store import counts, runs
from trialbook.store.counts import CaseCounts
from trialbook.store.runs import StoredRun


class Common(NamedTuple):
    pairs: list[tuple[CaseCounts, CaseCounts]]
    left_out: list[str]
    notes: list[str]


def require_finished(db: Connection, stored: StoredRun) -> None:
    if not counts.is_finished(db, stored):
        run_id = stored.run.id
        raise UsageError(
            f"run {run_id} is unfinished; finish it with `trialbook resume {run_id}`, or with "
            f"`trialbook grade {run_id}` if it was made with --no-judge"
        )


def common_cases(
    db: Connection, before: StoredRun, after: StoredRun, *, allow_others: bool
) -> Common:
    for stored in (before, after):
        require_finished(db, stored)
    first, second = before.run.id, after.run.id
    olds, news = ({c.case_id: c for c in counts.case_counts(db, run)} for run in (before, after))
    judged_apart = _judged_apart(db, before, after)
    regrade = f"`trialbook grade {first}` and `trialbook grade {second}` grade both as of today"
    others: dict[str, list[str]] = {}
    pairs = []
    for case_id in olds | news:
        old, new = olds.get(case_id), news.get(case_id)
        hashed = old and new and old.input_hash and new.input_hash
        if old is None or new is None:
            why = f"cases that only run {first if old else second} holds: {{}}"
        elif hashed and old.input_hash != new.input_hash:
            why = "cases whose input differs, which need a new run: {}"
        elif hashed and old.grading_hash != new.grading_hash:
            why = f"cases whose checks differ: {{}}; {regrade}"
        elif case_id in judged_apart:
            why = f"cases that another judge graded: {{}}; {regrade}"
        else:
            pairs.append((old, new))
            continue
        others.setdefault(why, []).append(case_id)
    problems = [why.format(some_of(ids)) for why, ids in others.items()]
    if not pairs:
        raise UsageError(f"runs {first} and {second} have no unchanged case in common", *problems)
    if problems and not allow_others:
        raise UsageError(*problems, f"--common compares only the unchanged cases ({len(pairs):,})")
    notes = [f"left out {problem}" for problem in problems]
    if any(not (old.input_hash and new.input_hash) for old, new in pairs):
        notes.append("imported results are matched by id alone: an edited case would not show")
    if ungraded := sum(old.ungraded + new.ungraded for old, new in pairs):
        notes.append(
            f"errors of the judge or the harness ({ungraded:,}) count as not passed; "
            "`trialbook resume RUN --errors` redoes them"
        )
    return Common(pairs, [case_id for ids in others.values() for case_id in ids], notes)


def _judged_apart(db: Connection, before: StoredRun, after: StoredRun) -> set[str]:
    old, new = before.grading.judge, after.grading.judge
    if not old or not new or old.hash == new.hash:
        return set()
    return {each.case.id for each in runs.planned_cases(db, after) if each.case.rubric}
