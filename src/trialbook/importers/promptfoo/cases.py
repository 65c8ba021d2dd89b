"""One case for each test, set of variables and prompt."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from trialbook.importers.private_checks import CaseRedactor, Fields
from trialbook.importers.promptfoo.checks import Checks
from trialbook.importers.promptfoo.files import listed
from trialbook.importers.promptfoo.losses import Account, NoCounterpartError
from trialbook.importers.promptfoo.prompts import Prompt, input_of, is_picked
from trialbook.importers.promptfoo.templates import Renderer, printed
from trialbook.importers.promptfoo.tests import Test, refuse_too_many, variable_sets
from trialbook.records.base import digest
from trialbook.records.redaction import RedactionSettings
from trialbook.suite.appending import readable_id, with_calls_as_typed

_USED = ("description", "vars", "assert", "threshold", "metadata", "options", "prompts")
_USED_OPTIONS = (
    "prefix", "suffix", "transform", "postprocess", "rubricPrompt", "factuality",
    "disableVarExpansion", "disableDefaultAsserts",
)  # fmt: skip
_NOT_CARRIED = {
    "provider": "a test's own provider is not carried over; the case goes to the run's agent",
    "providers": "a test's providers are not carried over; the case is put to every agent",
    "providerOutput": "providerOutput is not carried over; the agent is called instead",
    "options.provider": "the grading provider is not carried over; set [judge] in trialbook.toml",
    "options.repeat": "options.repeat is not carried over; use --repeats",
}
_NOTHING_CHECKED = "the promptfoo test asserts nothing that can fail"


class CaseMaker:
    def __init__(
        self, folder: Path, redaction: RedactionSettings, drop: Collection[str], account: Account
    ) -> None:
        self._folder, self._redaction, self._drop, self._account = folder, redaction, drop, account
        self._ids: Counter[str] = Counter()
        self.common_variables: dict[str, Any] = {}
        """Those that an agent's request can hold: one value in all cases, or else the input."""

    def cases(self, tests: Sequence[Test], prompts: Sequence[Prompt]) -> Iterator[Fields]:
        stored = {printed(test.fields.get("options", {}).get("storeOutputAs")) for test in tests}
        planned = 0
        for test in tests:
            picked = [p for p in prompts if is_picked(p, test.fields.get("prompts"))]
            try:
                if not picked:
                    raise NoCounterpartError('its "prompts" names none that was imported')
                if test.fields.get("options", {}).get("transformVars"):
                    raise NoCounterpartError("transformVars is code, and is not run")
                sets = variable_sets(test.fields, self._folder)
            except NoCounterpartError as error:
                self._skip(test, error)
                continue
            refuse_too_many(planned := planned + len(sets) * len(picked))
            for variables in sets:
                for prompt in picked:
                    tags = [f"prompt-{prompts.index(prompt) + 1}"] if len(prompts) > 1 else []
                    try:
                        yield self._case(test, variables, prompt, tags, stored)
                    except NoCounterpartError as error:
                        self._skip(test, error)

    def _skip(self, test: Test, error: NoCounterpartError) -> None:
        self._account.skipped += 1
        self._account.note(test.place, f"not imported: {error}")

    def _case(
        self,
        test: Test,
        variables: dict[str, Any],
        prompt: Prompt,
        tags: list[str],
        stored: Collection[str],
    ) -> Fields:
        fields, account = test.fields, self._account
        options, renderer = fields.get("options", {}), Renderer(variables)
        given = input_of(prompt, renderer, options)
        if renderer.unset.intersection(stored):
            raise NoCounterpartError('it reads an earlier reply; write a case with "turns"')
        if isinstance(given, str) and not given.strip():
            raise NoCounterpartError("its prompt comes out empty; check the names of its vars")
        self._narrow_common(variables, given)
        redactor = CaseRedactor(self._redaction, given, variables)
        checks = Checks(renderer, redactor, self._folder, self._drop, account)
        checks.add_all(fields, options)
        if scoring := fields.get("assertScoringFunction"):
            checks.lose("assertScoringFunction", scoring, "code is not run")
        for key in fields.keys() - {*_USED, *_NOT_CARRIED, "assertScoringFunction"}:
            # It may be a misspelt "assert".
            checks.lose(key, fields[key], "not a key of a test")
        unused = [key for key in fields if key in _NOT_CARRIED]
        unused += [f"options.{key}" for key in options if key not in _USED_OPTIONS]
        for key in sorted(unused):
            account.note(test.place, _NOT_CARRIED.get(key, f"{key} is not carried over"))
        for name in sorted(renderer.unset):
            account.note(test.place, f'the variable "{name}" is not set, and comes out empty')
        description = printed(fields.get("description"))
        metadata = redactor.remark(
            fields.get("metadata", {}) | ({"description": description} if description else {})
        )
        name = redactor.remark(description or " ".join(map(printed, variables.values())))
        account.redacted += redactor.replaced
        missing = checks.missing if checks.missing or checks.fields else [_NOTHING_CHECKED]
        own_tags = [printed(tag) for tag in listed(metadata.get("tags"))] + checks.metrics
        return {
            "id": self._id(name, [redactor.given, description and name]),
            "tags": list(dict.fromkeys(tag for tag in tags + own_tags if tag.strip())),
            "metadata": metadata or None,
            "input": redactor.given,
            # promptfoo has no budget of tool calls, so our default would be a new check.
            "max_tool_calls": None,
            **with_calls_as_typed(checks.fields),
            "missing_checks": missing,
        }

    def _narrow_common(self, variables: dict[str, Any], given: object) -> None:
        own = {name: "$input" if value == given else value for name, value in variables.items()}
        common = self.common_variables if self._ids else own
        self.common_variables = {k: v for k, v in common.items() if k in own and own[k] == v}

    def _id(self, name: str, identity: object) -> str:
        """The same whatever the order of the tests, so that a second import finds its cases."""
        base = readable_id(name, digest(identity))
        self._ids[base] += 1
        return base if self._ids[base] == 1 else f"{base}-{self._ids[base]}"
