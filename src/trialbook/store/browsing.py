"""Looking through a run's cases."""

from sqlite3 import Connection

from trialbook.store.runs import StoredRun, case_ids

_STATUSES = "group_concat(iif(blame IS 'agent', 'agent''s error', status))"


def statuses_by_case(db: Connection, stored: StoredRun) -> dict[str, str]:
    """Such as "pass,fail,agent's error", without re-tries.

    Pages read this for twenty runs, and one aggregate takes a third of the time of `case_counts`.
    """
    ids = case_ids(db, stored)
    rows = db.execute(
        f"SELECT position, {_STATUSES} FROM outcome"
        " WHERE grading = ? AND NOT retry GROUP BY position",
        (stored.grading_key,),
    )
    return {ids[position]: statuses for position, statuses in rows}


def statuses_of_case(db: Connection, stored: StoredRun, case_id: str) -> str | None:
    """None if the run does not hold the case."""
    (statuses,) = db.execute(
        f"SELECT {_STATUSES} FROM planned_case CROSS JOIN outcome USING (grading, position)"
        " WHERE grading = ? AND case_id = ? AND NOT retry",
        (stored.grading_key, case_id),
    ).fetchone()
    return str(statuses) if statuses else None


def cases_by_tag(db: Connection, stored: StoredRun) -> dict[str, set[str]]:
    tagged: dict[str, set[str]] = {}
    for tag, case_id in db.execute(
        "SELECT t.value, c.case_id FROM planned_case c, json_each(c.record, '$.tags') t"
        " WHERE c.grading = ?",
        (stored.grading_key,),
    ):
        tagged.setdefault(tag, set()).add(case_id)
    return tagged


def cases_holding(db: Connection, stored: StoredRun, phrase: str) -> set[str]:
    """The cases whose own text, conversations or reasons hold it, in any letter case."""
    folded = phrase.casefold()
    # SQLite's own LIKE and lower() know only ASCII.
    db.create_function("holds", 1, lambda text: text is not None and folded in str(text).casefold())
    rows = db.execute(
        "SELECT case_id FROM planned_case c WHERE grading = :grading AND ("
        " EXISTS (SELECT 1 FROM json_tree(c.record) WHERE holds(atom))"
        " OR EXISTS ("
        "  SELECT 1 FROM outcome o LEFT JOIN trial t ON t.run = :run AND t.repeat = o.repeat"
        "   AND t.position = o.position AND t.attempt = o.attempt"
        "  WHERE o.grading = c.grading AND o.position = c.position AND (holds(o.reason)"
        "   OR EXISTS (SELECT 1 FROM json_tree(t.record, '$.user.turns') WHERE holds(atom))"
        "   OR EXISTS (SELECT 1 FROM json_tree(t.record, '$.replies') WHERE holds(atom)))))",
        {"grading": stored.grading_key, "run": stored.key},
    )
    return {case_id for (case_id,) in rows}
