"""From conversations to draft cases: what the agent did, for a person to accept as right."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote

from trialbook.importers.traces.intake import Intake
from trialbook.importers.traces.likeness import Questions
from trialbook.records.case import Case
from trialbook.records.conversation import Conversation
from trialbook.records.limits import MAX_EXPECTED_CALLS, MAX_TURNS, clip
from trialbook.records.redaction import RedactionSettings
from trialbook.redaction.personal import Redactor
from trialbook.redaction.secrets import Secrets, without_credentials
from trialbook.suite.appending import readable_id
from trialbook.suite.drafts import trace_key

Draft = dict[str, Any]

_IN_SUITE = "already in the suite"
_DRAFTED = "already among the drafts"
_NEAR_DUPLICATE = "a near-duplicate"
_LONGEST_NOTED_ANSWER = 2000
_TOOL_NAME = re.compile(r"[\w.:-]+")
_AGREES = "The reply agrees in substance with the reference answer."
_HELPS = "The reply deals with what the user asked."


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

    def leave_out(self, suite: Iterable[Case], drafts: Iterable[Case], keys: Iterable[str]) -> None:
        """The traces behind these cases, questions like theirs, and traces that were rejected."""
        for place, cases in ((_IN_SUITE, suite), (_DRAFTED, drafts)):
            for case in cases:
                self._scratch.mark(f"id {case.id}")
                self._scratch.mark(f"{place} {trace_key(case)}")
                messages = case.input if isinstance(case.input, tuple) else ()
                said = [str(each.get("content")) for each in messages if each["role"] == "user"]
                said += [case.input] if isinstance(case.input, str) else case.turns
                self._questions.add(said, (call.name for call in case.must_call), place)
        for key in keys:
            self._scratch.mark(f"rejected earlier {key}")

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
        for reason in (_IN_SUITE, _DRAFTED, "rejected earlier"):
            if self._scratch.is_marked(f"{reason} {key}"):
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
        calls = conversation.tool_calls
        redactor = Redactor(self._settings)
        redactor.learn([conversation.context, [(call.arguments, call.result) for call in calls]])
        redactor.learn([turn.answer for turn in conversation.turns[:-1]])
        # A tool with no name of its own has its span's, which may be `GET /users/ann@mail.test`.
        names = [call.name for call in calls if call.name.strip()]
        phrases = [name for name in names if not _TOOL_NAME.fullmatch(name)]
        questions, history, answer, failure, scores, trace, source, model, safe_phrases = (
            self._secrets.mask(
                redactor.redact(
                    [
                        [turn.question for turn in conversation.turns],
                        [each["content"] for each in conversation.history],
                        *(conversation.answer, conversation.failure, conversation.low_scores),
                        *(conversation.id, conversation.source, conversation.model, phrases),
                    ]
                )
            )
        )
        self.redacted += redactor.replaced
        draft: Draft = {"id": self._new_id(questions[0], conversation.key), "tags": ["production"]}
        if questions[1:]:
            draft["turns"] = questions
        elif history:
            roles = [*(each["role"] for each in conversation.history), "user"]
            said = zip(roles, history + questions, strict=True)
            draft["input"] = [{"role": role, "content": text} for role, text in said]
        else:
            draft["input"] = questions[0]
        renamed = dict(zip(phrases, safe_phrases, strict=True))
        if names := [renamed.get(name, name) for name in names]:
            repeated = names if len(names) <= MAX_EXPECTED_CALLS else dict.fromkeys(names)
            draft["must_call"] = [*repeated][:MAX_EXPECTED_CALLS]
        if conversation.turns[0].tool_calls is not None:
            draft["max_tool_calls"] = len(calls) + max(2, len(calls) // 2)
        went_wrong = conversation.errors or conversation.low_scores
        if not names:  # A budget alone would pass any reply.
            trusted = answer and not went_wrong
            draft |= {"rubric": _AGREES, "expected": answer} if trusted else {"rubric": _HELPS}
        usage = conversation.usage
        facts = {
            "trace": trace,
            "link": self._link and self._link.replace("{id}", quote(trace, safe="")),
            "source": source,
            "trace_key": conversation.key,
            "at": conversation.started_at,
            "model": model,
            "input_tokens": usage and usage.input_tokens,
            "output_tokens": usage and usage.output_tokens,
            "failure": failure and clip(failure),
            "errors": conversation.errors or None,
            "low_scores": scores or None,
            "redacted": dict(redactor.replaced) or None,
            "answer": clip(answer, _LONGEST_NOTED_ANSWER)
            if answer and "expected" not in draft
            else None,
        }
        return draft | {"metadata": {key: fact for key, fact in facts.items() if fact is not None}}

    def _new_id(self, question: str, key: str) -> str:
        name = readable_id(question, key)
        while not self._scratch.mark(f"id {name}"):
            name += key[len(name) % len(key)]
        return name
