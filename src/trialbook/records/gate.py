"""The gate's settings."""

from trialbook.records.base import Table


class GateSettings(Table, frozen=True):
    pass
