"""Findings about edits to the suite: checks that were loosened, and ids that vanished."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from sqlite3 import Connection

from trialbook.analysis.health.findings import Finding, Item, cases_that
from trialbook.analysis.health.loosening import loosenings
from trialbook.analysis.health.window import Counted
from trialbook.records.case import PlannedCase, plan_case
from trialbook.store.counts import CaseCounts, case_counts
from trialbook.store.judged import case_at
from trialbook.store.runs import StoredRun
from trialbook.store.upkeep import gradings_of


def loosened(
    db: Connection, window: Sequence[Counted], suite: Mapping[str, PlannedCase]
) -> Iterator[Finding]:
    """Follows gradings and not runs, since `grade` too can turn a case green."""
    counted = {each.stored.grading_key: each.cases for each in window}
    last: dict[tuple[str, str], tuple[StoredRun, CaseCounts]] = {}
    items = {}
    for stored in gradings_of(db, [each.stored for each in window]):
        for case in counted.get(stored.grading_key) or case_counts(db, stored):
            is_green = case.passes == case.trials
            if not case.grading_hash or not (is_green or case.failures):
                continue
            earlier, was = last.get(key := (stored.run.agent.name, case.case_id), (stored, case))
            last[key] = stored, case
            if is_green and was.failures and was.grading_hash != case.grading_hash:
                old = PlannedCase(case_at(db, earlier, was.position), *was.hashes)
                new = PlannedCase(case_at(db, stored, case.position), *case.hashes)
                if (changes := _changes(old, new)) and _changes(old, suite.get(case.case_id, new)):
                    when = f"failed in {earlier.run.id}, passed in {stored.run.id}"
                    items[case.case_id] = Item(case.case_id, f"{'; '.join(changes)} ({when})")
    if found := list(items.values()):
        yield Finding(
            "loosened",
            f"{cases_that(found, 'turned green just as its', 'turned green just as their')} "
            "checks were loosened",
            "read the reply with `trialbook show RUN CASE`; unless the check was wrong, restore it",
            found,
        )


def _changes(old: PlannedCase, new: PlannedCase) -> list[str]:
    changes = list(loosenings(old.case, new.case))
    # With the fields as they were, only the file of a user's own check can have moved the hash.
    same_fields = plan_case(old.case, []).grading_hash == plan_case(new.case, []).grading_hash
    if old.case.check_with and same_fields and old.grading_hash != new.grading_hash:
        changes.append(f"the file of {', '.join(old.case.check_with)} changed")
    return changes


def vanished(
    window: Sequence[Counted], suite: Mapping[str, PlannedCase], known_ids: Collection[str]
) -> Iterator[Finding]:
    """`known_ids` also holds those of the other files that the runs were made from."""
    items: dict[str, Item] = {}
    by_input = {each.input_hash: case_id for case_id, each in suite.items()}
    for stored, cases in window:
        if stored.run.kind == "import":
            continue
        ids = {case.case_id for case in cases}
        for case in cases:
            if case.case_id not in known_ids and case.case_id not in items:
                detail = f"last ran in {stored.run.id}, {case.passes}/{case.trials} passed"
                if (heir := by_input.get(case.input_hash)) and heir not in ids:
                    detail += f"; {heir} has its input"
                items[case.case_id] = Item(case.case_id, detail)
    if found := list(items.values()):
        yield Finding(
            "vanished",
            f"{cases_that(found, 'is', 'are')} no longer in the suite",
            "history hangs on the id: give a renamed case its old one, and keep a case that fails",
            found,
        )
