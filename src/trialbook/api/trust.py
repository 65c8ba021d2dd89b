"""What is stored about the judge. Nothing here calls a model or needs a key."""

from trialbook.api.reading import reading
from trialbook.records.calibration import Calibration
from trialbook.store.calibrations import newest_calibration
lazy from trialbook.api.arguments import Database


def calibration(*, db: Database = None) -> Calibration | None:
    """The newest calibration, of whichever judge, with its disagreements."""
    with reading(db) as (connection, _):
        return newest_calibration(connection)
