"""What `check` found, on the console."""

from collections.abc import Iterator

from trialbook.analysis.checks import CheckResult, NewTasks, Rebuilt, SampleCall
from trialbook.report.text import counted, dollars, duration, one_line, quoted
from trialbook.report.transcripts import reply_lines, verdict_lines

_LAST_LINES = 15


def check_lines(result: CheckResult) -> Iterator[str]:
    judged = f", {result.judged_cases:,} with a rubric" if result.judged_cases else ""
    tasks = f", {counted(result.tasks, 'coding task')} among them" if result.tasks else ""
    yield f"ok: {counted(result.cases, 'case')}{tasks}{judged}"
    if result.tags:
        yield "tags: " + one_line(
            ", ".join(f"{tag} ({n})" for tag, n in sorted(result.tags.items()))
        )
    if result.agents:
        yield f"agents: {one_line(', '.join(result.agents))}"
    for lacking in result.not_set:
        yield f"before a run: {one_line(lacking)}"
    if result.call:
        yield from _call_lines(result.call)
    for proof in result.proofs:
        yield f"{proof.status.upper()} {one_line(proof.task_id)}  {one_line(proof.reason)}"
        for command in proof.commands[-1:]:
            yield from quoted("\n".join(command.output.rstrip().splitlines()[-_LAST_LINES:]))
    if result.proofs:
        proven = sum(proof.status == "proven" for proof in result.proofs)
        yield f"{proven} of {counted(len(result.proofs), 'task')} proven"


def new_task_lines(made: NewTasks) -> Iterator[str]:
    yield from (f"skipped {one_line(name)}: {one_line(why)}" for name, why in made.skipped.items())
    yield from (f"wrote {one_line(path)}" for path in made.written)
    yield f"{counted(len(made.written), 'task')} written, {len(made.skipped):,} skipped"


def rebuilt_lines(rebuilt: Rebuilt) -> Iterator[str]:
    yield f"repeat {rebuilt.repeat} of {one_line(rebuilt.case_id)} is in {one_line(rebuilt.folder)}"
    yield "with the agent's changes uncommitted, and the hidden files. Its commands are:"
    yield from (f"  $ {one_line(line)}" for line in rebuilt.commands)


def _call_lines(call: SampleCall) -> Iterator[str]:
    trial = call.trial
    yield f"\ncase {one_line(call.case_id)}, answered in {duration(trial.seconds)}"
    for raw in call.raw:
        yield from ("raw reply", *quoted(raw))
    if trial.replies:
        yield "as read"
    for reply in trial.replies:
        yield from reply_lines(reply)
    if trial.error:
        yield f"ERROR {trial.error.blame}: {one_line(trial.error.message)}"
        return
    usage = trial.usage
    tokens = f"{usage.input_tokens} in, {usage.output_tokens} out" if usage else "unknown"
    yield (
        f"  tool calls {len(trial.tool_calls) if trial.reports_tool_calls else 'unknown'}; "
        f"model {one_line(trial.model or 'unknown')}; tokens {tokens}; cost {dollars(trial.cost)}"
    )
    if call.verdict:
        yield from verdict_lines(call.verdict)
