"""What a gate or a baseline run set out to do, kept so that `resume` can carry it on."""

from sqlite3 import Connection

from msgspec.json import Decoder

from trialbook.records.base import to_json
from trialbook.records.baseline import Policy
from trialbook.store.runs import StoredRun

_policy: Decoder[Policy] = Decoder(Policy)


def add_policy(db: Connection, stored: StoredRun, policy: Policy) -> None:
    db.execute("INSERT INTO policy VALUES (?, ?)", (stored.key, to_json(policy)))


def policy_of(db: Connection, stored: StoredRun) -> Policy | None:
    row = db.execute("SELECT record FROM policy WHERE run = ?", (stored.key,)).fetchone()
    return _policy.decode(row[0]) if row else None
