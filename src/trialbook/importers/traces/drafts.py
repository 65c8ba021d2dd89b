"""From conversations to draft cases: what the agent did, for a person to accept as right."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple
from urllib.parse import quote

from trialbook.importers.traces.intake import Intake
from trialbook.importers.traces.likeness import Questions
from trialbook.records.case import Case
from trialbook.records.conversation import Conversation
from trialbook.records.limits import MAX_EXPECTED_CALLS, MAX_TURNS, clip
from trialbook.records.redaction import RedactionSettings
from trialbook.redaction.personal import Redactor
from trialbook.redaction.secrets import Secrets, without_credentials
from trialbook.suite.appending import readable_id, with_calls_as_typed
from trialbook.suite.drafts import trace_key

Draft = dict[str, Any]

_IN_SUITE = "already in the suite"
_DRAFTED = "already among the drafts"
_NEAR_DUPLICATE = "a near-duplicate"
_LONGEST_NOTED_ANSWER = 2000
_TOOL_NAME = re.compile(r"[\w.:-]+")
_AGREES = "The reply agrees in substance with the reference answer."
_HELPS = "The reply deals with what the user asked."


class _Words(NamedTuple):
    """All the text of a trace that a draft may hold."""

    questions: list[str]
    history: list[str]
    answer: str | None
    failure: str | None
    low_scores: list[str]
    trace: str
    source: str
    model: str | None
    span_names: list[str]


class Drafter:
    """`link` is the address of a trace, with `{id}` for its id."""

    def __init__(
        self, intake: Intake, settings: RedactionSettings, secrets: Secrets, link: str | None
    ) -> None:
        self.redacted: Counter[str] = Counter()
        self._intake, self._scratch = intake, intake.scratch
        self._settings, self._secrets = settings, secrets
        self._link = link and without_credentials(link)
        self._questions = Questions(intake.scratch)
        self._left_out: dict[str | None, str] = {}

    def leave_out(self, suite: Iterable[Case], drafts: Iterable[Case], keys: Iterable[str]) -> None:
        """The traces behind these cases, questions like theirs, and traces that were rejected."""
        for place, cases in ((_IN_SUITE, suite), (_DRAFTED, drafts)):
            for case in cases:
                self._scratch.mark(f"id {case.id}")
                self._left_out.setdefault(trace_key(case), place)
                messages = case.input if isinstance(case.input, tuple) else ()
                said = [str(each.get("content")) for each in messages if each["role"] == "user"]
                said += [case.input] if isinstance(case.input, str) else case.turns
                self._questions.add(said, (call.name for call in case.must_call), place)
        for key in keys:
            self._left_out.setdefault(key, "rejected earlier")

    def drafts(self, limit: int | None, keep_duplicates: bool) -> Iterator[Draft]:
        made = 0
        for conversation in self._intake.conversations():
            reason = self.unusable(conversation) or self._known(conversation, keep_duplicates)
            if reason or made == limit:
                self._intake.skipped[reason or "beyond --limit"] += 1
            else:
                made += 1
                yield self.draft(conversation)

    def unusable(self, conversation: Conversation) -> str | None:
        if not conversation.turns[0].question.strip():
            if self._intake.paths.input:
                return "--input-path finds nothing in it"
            return "no content: it holds no question"
        return f"over {MAX_TURNS} turns" if len(conversation.turns) > MAX_TURNS else None

    def _known(self, conversation: Conversation, keep_duplicates: bool) -> str | None:
        key = conversation.key
        if reason := self._left_out.get(key):
            return reason
        if not self._scratch.mark(f"read {key}"):
            return "the same trace again"
        if keep_duplicates:
            return None
        earlier = [each["content"] for each in conversation.history if each["role"] == "user"]
        asked = [*earlier, *(turn.question for turn in conversation.turns)]
        tools = (call.name for call in conversation.tool_calls)
        return self._questions.add(asked, tools, _NEAR_DUPLICATE)

    def draft(self, conversation: Conversation) -> Draft:
        redactor = Redactor(self._settings)
        words = self._redacted(conversation, redactor)
        self.redacted.update(redactor.replaced)
        checks = with_calls_as_typed(_checks(conversation, words))
        usage = conversation.usage
        noted_answer = None if "expected" in checks else words.answer
        facts = {
            "trace": words.trace,
            "link": self._link and self._link.replace("{id}", quote(words.trace, safe="")),
            "source": words.source,
            "trace_key": (key := conversation.key),
            "at": conversation.started_at,
            "model": words.model,
            "input_tokens": usage and usage.input_tokens,
            "output_tokens": usage and usage.output_tokens,
            "failure": words.failure and clip(words.failure),
            "errors": conversation.errors or None,
            "low_scores": words.low_scores or None,
            "redacted": dict(redactor.replaced) or None,
            "answer": clip(noted_answer, _LONGEST_NOTED_ANSWER) if noted_answer else None,
        }
        return {
            "id": self._new_id(words.questions[0], key),
            "tags": ["production"],
            **_given(conversation, words),
            **checks,
            "metadata": {name: fact for name, fact in facts.items() if fact is not None},
        }

    def _redacted(self, conversation: Conversation, redactor: Redactor) -> _Words:
        calls = conversation.tool_calls
        redactor.learn(conversation.context)
        redactor.learn([(call.arguments, call.result) for call in calls])
        redactor.learn([turn.answer for turn in conversation.turns[:-1]])
        words = _Words(
            questions=[turn.question for turn in conversation.turns],
            history=[each["content"] for each in conversation.history],
            answer=conversation.answer,
            failure=conversation.failure,
            low_scores=list(conversation.low_scores),
            trace=conversation.id,
            source=conversation.source,
            model=conversation.model,
            span_names=[call.name for call in calls if _is_span_name(call.name)],
        )
        return _Words._make(self._secrets.mask(redactor.redact(list(words))))

    def _new_id(self, question: str, key: str) -> str:
        name = readable_id(question, key)
        while not self._scratch.mark(f"id {name}"):
            name += key[len(name) % len(key)]
        return name


def _is_span_name(tool: str) -> bool:
    """A tool with no name of its own has its span's, which may be `GET /users/ann@mail.test`."""
    return not _TOOL_NAME.fullmatch(tool)


def _given(conversation: Conversation, words: _Words) -> Draft:
    if len(words.questions) > 1:
        return {"turns": words.questions}
    if not words.history:
        return {"input": words.questions[0]}
    roles = [each["role"] for each in conversation.history] + ["user"]
    said = zip(roles, words.history + words.questions, strict=True)
    return {"input": [{"role": role, "content": text} for role, text in said]}


def _checks(conversation: Conversation, words: _Words) -> Draft:
    calls, span_names = conversation.tool_calls, iter(words.span_names)
    names = [next(span_names) if _is_span_name(call.name) else call.name for call in calls]
    names = [name for name in names if name.strip()]
    if len(names) > MAX_EXPECTED_CALLS:
        names = list(dict.fromkeys(names))[:MAX_EXPECTED_CALLS]
    checks: Draft = {"must_call": names} if names else {}
    if conversation.turns[0].tool_calls is not None:
        checks["max_tool_calls"] = len(calls) + max(2, len(calls) // 2)
    if names:
        return checks
    # A budget alone would pass any reply.
    if words.answer and not conversation.errors and not conversation.low_scores:
        return checks | {"rubric": _AGREES, "expected": words.answer}
    return checks | {"rubric": _HELPS}
