"""One case's trials on the console."""

import shlex
from collections.abc import Iterator

from trialbook.analysis.transcripts import CaseTranscripts, Transcript
from trialbook.records.base import to_json
from trialbook.records.case import Case
from trialbook.records.limits import clip
from trialbook.records.trial import Reply
from trialbook.records.verdict import Verdict
from trialbook.report.run import grader
from trialbook.report.text import counted, dollars, duration, one_line, quoted

_LONGEST_TOOL_TEXT = 300


def transcript_lines(story: CaseTranscripts) -> Iterator[str]:
    case, statuses = story.case, [t.outcome.status for t in story.transcripts if not t.retry]
    passes = statuses.count("pass")
    yield f"case {one_line(case.id)}  run {story.run_id}  {passes}/{len(statuses)} pass"
    yield from _given(case)
    for transcript in story.transcripts:
        yield ""
        yield from _trial(case, transcript)
        if transcript.trial and transcript.trial.work and transcript.outcome.status != "pass":
            words = ("trialbook workspace", story.run_id, one_line(shlex.quote(case.id)))
            yield f"  to rebuild it: {' '.join(words)} --repeat {transcript.repeat}"


def _given(case: Case) -> Iterator[str]:
    if case.user:
        yield from ("  simulated user's brief", *quoted(case.user))
    if case.task:
        yield from (f"  task, from commit {case.task.commit[:7]}", *quoted(str(case.input)))
    elif isinstance(case.input, str):
        yield from ("  user", *quoted(case.input))
    for message in case.input if isinstance(case.input, tuple) else ():
        content = message.get("content")
        yield f"  {one_line(message['role'])}"
        yield from quoted(content if isinstance(content, str) else to_json(content))
    if case.expected is not None:
        yield from ("  reference", *quoted(case.expected))


def _trial(case: Case, transcript: Transcript) -> Iterator[str]:
    trial, kind = transcript.trial, "re-try" if transcript.retry else "repeat"
    head = f"{transcript.outcome.status.upper()} {kind} {transcript.repeat}"
    if trial is None:
        yield f"{head}  not run yet"
        return
    yield f"{head}  trial {trial.id}  {duration(trial.seconds)}  cost {dollars(trial.cost)}"
    for number, reply in enumerate(trial.replies):
        if turns := trial.user_turns(case):
            yield from ("  user", *quoted(turns[number]))
        yield from reply_lines(reply)
    if work := trial.work:
        yield f"  diff: {counted(len(work.files), 'file')}, {counted(work.lines, 'line')}"
        if work.files:
            yield from quoted(work.shown_diff.removesuffix("\n"))
    if trial.error:
        yield f"  {trial.error.blame} error: {one_line(trial.error.message)}"
    for verdict in transcript.verdicts:
        yield from verdict_lines(verdict)


def reply_lines(reply: Reply) -> Iterator[str]:
    for call in reply.tool_calls or ():
        arguments = "" if call.arguments is None else f" {_brief(call.arguments)}"
        result = "" if call.result is None else f" -> {_brief(call.result)}"
        yield f"  tool {one_line(call.name)}{arguments}{result}"
    yield from ("  agent", *quoted(reply.output))
    if reply.sources:
        yield f"  sources {_brief(reply.sources)}"


def verdict_lines(verdict: Verdict) -> Iterator[str]:
    for command in verdict.commands:
        ending = "out of time" if command.exit_code is None else f"exit {command.exit_code}"
        yield f"  $ {one_line(command.line)}  ({ending}, {duration(command.seconds)})"
        if command.output.strip():
            yield from quoted(command.output.rstrip())
    if verdict.criterion:
        yield f"  criterion: {one_line(verdict.criterion)}"
    remarks = [f"{verdict.confidence} confidence"] if verdict.confidence else []
    if verdict.cached:
        remarks.append("cached")
    yield (
        f"  {grader(verdict.graded_by)}: {verdict.decision}"
        + (f" ({', '.join(remarks)})" if remarks else "")
        + f": {one_line(verdict.reason)}"
    )


def _brief(value: object) -> str:
    return one_line(clip(to_json(value), _LONGEST_TOOL_TEXT))
