"""The settings for redacting personal data."""

from trialbook.records.base import Table


class RedactionSettings(Table, frozen=True):
    pass
