"""The size of each coding trial's diff, without the diff."""

from collections.abc import Iterator
from sqlite3 import Connection
from typing import NamedTuple

from msgspec.json import Decoder

from trialbook.records.base import Record
from trialbook.records.task import ClaimSource, FileChange
from trialbook.store.runs import StoredRun


class Extent(Record, frozen=True):
    files: tuple[FileChange, ...]
    claim_source: ClaimSource | None = None
    claim_cost: float | None = 0.0


class _WithWork(Record, frozen=True):
    work: Extent | None = None


class WorkRow(NamedTuple):
    trial_id: str
    extent: Extent


def work_rows(db: Connection, stored: StoredRun) -> Iterator[WorkRow]:
    decoder = Decoder(_WithWork)
    for trial_id, record in db.execute("SELECT id, record FROM trial WHERE run = ?", (stored.key,)):
        if extent := decoder.decode(record).work:
            yield WorkRow(trial_id, extent)
