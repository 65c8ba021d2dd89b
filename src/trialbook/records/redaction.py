"""The settings for redacting personal data."""

from typing import Annotated, Literal

from msgspec import Meta
lazy import regex
lazy from phonenumbers import SUPPORTED_REGIONS

from trialbook.records.base import Table
from trialbook.records.errors import unknown

Kind = Literal["email", "phone", "card", "account", "ssn", "ip", "key", "user", "name", "address"]


class OwnPattern(Table, frozen=True):
    """`use` lists stand-ins, such as the order numbers that a test backend knows."""

    match: Annotated[str, Meta(min_length=1)]
    use: str | tuple[str, ...] = ()

    def __post_init__(self) -> None:
        try:
            regex.compile(self.match)
        except (regex.error, RecursionError) as error:
            raise ValueError(f"match is a broken regular expression: {error}") from None


class RedactionSettings(Table, frozen=True):
    enabled: bool = True
    skip: tuple[Kind, ...] = ()
    keep: tuple[str, ...] = ()
    regions: tuple[str, ...] = ("US",)
    patterns: dict[str, OwnPattern] = {}

    def __post_init__(self) -> None:
        if self.regions != ("US",):
            for region in self.regions:
                if region.upper() not in SUPPORTED_REGIONS:
                    raise ValueError(unknown("region", region.upper(), SUPPORTED_REGIONS))
