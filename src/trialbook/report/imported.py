"""What an import of results added, on the console."""

from collections.abc import Iterator

from trialbook.analysis.imported import ImportResult
from trialbook.report.run import headline
from trialbook.report.text import counted, one_line, percent, span, table

_MOST_K = 10


def import_lines(result: ImportResult) -> Iterator[str]:
    if run := result.newest:
        yield headline(run)
        rate, interval = percent(run.pass_rate), span(run.interval)
        yield f"pass rate per trial (pass@1) {rate}, 95% interval {interval}"
        if len(ks := list(run.pass_pow_k)[:_MOST_K]) > 1:
            figures = {"pass@k": run.pass_at_k, "pass^k": run.pass_pow_k}
            rows = ([name, *(percent(rates[k]) for k in ks)] for name, rates in figures.items())
            yield from table([["k", *ks], *rows])
    labels = f" and {counted(result.labels, 'label')}" if result.labels else ""
    stored_as = "the newest is stored as" if result.imported_runs > 1 else "stored as"
    newest = f"; {stored_as} {run.run_id}" if run else ""
    yield f"imported {counted(result.imported_runs, 'run')}{labels}{newest}"
    if result.skipped_runs:
        yield f"passed over {counted(result.skipped_runs, 'run')} that the database held already"
    if result.backup:
        yield f"converted in place; the file as it was is {one_line(result.backup)}"
