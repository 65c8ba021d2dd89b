"""`nightly`: a whole run for the history, and the gate's decision from its trials."""

from typing import Any

from msgspec.structs import replace

from trialbook.analysis.gate import GateResult
from trialbook.api.arguments import Database, blocking
from trialbook.api.deciding import gate_run
from trialbook.api.running import arun
from trialbook.suite.baseline_file import baseline_path, read_baseline
from trialbook.suite.project import find_root


async def anightly(
    *, batch: bool = True, allow_inconclusive: bool = False, db: Database = None, **choices: Any
) -> GateResult:
    """Runs the whole suite, and compares it with the baseline. `choices` are those of `arun`."""
    read_baseline(baseline_path(find_root()))  # If it is missing, say so before paying.
    run = await arun(batch=batch, db=db, **choices)
    result = gate_run(run.run_id, allow_inconclusive=allow_inconclusive, db=db)
    return replace(result, stopped=run.stopped) if result.stopped and run.stopped else result


nightly = blocking(anightly)
