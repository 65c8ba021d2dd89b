"""The gate's settings."""

from typing import Annotated

from msgspec import Meta

from trialbook.records.base import Table


class GateSettings(Table, frozen=True):
    """A case has regressed if it takes over `max_growth` times its usual cost, or as many times
    its usual tool calls and at least `min_extra_calls` more."""

    max_growth: Annotated[float, Meta(gt=1)] = 2.0
    min_extra_calls: Annotated[int, Meta(ge=1)] = 3
