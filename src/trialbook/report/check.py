"""What `check` found, on the console."""

from collections.abc import Iterator

from trialbook.analysis.checks import CheckResult, SampleCall
from trialbook.report.text import counted, dollars, duration, one_line, quoted
from trialbook.report.transcripts import reply_lines, verdict_lines


def check_lines(result: CheckResult) -> Iterator[str]:
    judged = f", {result.judged_cases:,} with a rubric" if result.judged_cases else ""
    yield f"ok: {counted(result.cases, 'case')}{judged}"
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
