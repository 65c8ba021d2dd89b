"""`nightly`: a whole run for the history, and the gate's decision from its trials."""

from typing import Any

from msgspec.structs import replace

from trialbook.analysis.gate import GateResult
from trialbook.api.arguments import Database, blocking
from trialbook.api.deciding import agate, gate_run
from trialbook.api.running import arun
from trialbook.records.progress import Progress
from trialbook.suite.baseline_file import baseline_path, read_baseline
from trialbook.suite.project import find_root


async def anightly(
    *,
    repeats: int | None = None,
    batch: bool = True,
    allow_inconclusive: bool = False,
    db: Database = None,
    progress: Progress | None = None,
    **choices: Any,
) -> GateResult:
    """Runs the whole suite and compares it with the baseline. `choices` are as for `gate`.

    A run of fixed size often ends in a draw, and an alert for each would soon be ignored. So
    the gate settles a draw, with trials of its own.
    """
    read_baseline(baseline_path(find_root()))  # If it is missing, say so before paying.
    choices |= {"db": db, "progress": progress or Progress()}  # It holds both to one `max_cost`.
    run = await arun(repeats=repeats, batch=batch, **choices)
    result = gate_run(run.run_id, db=db)
    if result.stopped:
        return replace(result, stopped=run.stopped or result.stopped)
    if result.exit_code != 3:
        return result
    settled = await agate(allow_inconclusive=allow_inconclusive, **choices)
    note = f"the whole run before this, {run.run_id}, was a draw in {result.agent_calls:,} calls"
    return replace(settled, notes=[*settled.notes, note])


nightly = blocking(anightly)
