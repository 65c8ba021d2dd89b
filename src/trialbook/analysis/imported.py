"""What an import of results added."""

from collections.abc import Sequence
from sqlite3 import Connection

import msgspec

from trialbook.analysis.summary import RunResult, summarize
from trialbook.store.runs import StoredRun


class ImportResult(msgspec.Struct, frozen=True):
    """`skipped_runs` were stored already. `backup` is the file as it was, if it was converted."""

    newest: RunResult | None
    imported_runs: int
    labels: int
    skipped_runs: int
    backup: str | None = None


def import_result(
    db: Connection, added: Sequence[StoredRun], labels: int = 0, skipped: int = 0
) -> ImportResult:
    newest = max(added, key=lambda each: each.run.started_at, default=None)
    return ImportResult(summarize(db, newest) if newest else None, len(added), labels, skipped)
