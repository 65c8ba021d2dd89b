"""Questions that were handed to a provider in one go."""

from trialbook.records.base import Record


class Batch(Record, frozen=True):
    """`keys` are the questions' cache keys, and `token` marks each request as this batch's.

    `id` is None until the provider has confirmed it. If it arrived all the same, the provider
    lists it as newer than `newest_before`.
    """

    token: str
    keys: tuple[str, ...]
    newest_before: str | None
    sent_at: float
    id: str | None = None
