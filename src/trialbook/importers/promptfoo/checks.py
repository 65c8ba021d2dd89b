"""A test's assertions as the checks of one case. Each is carried over or named as missing."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from trialbook.importers.private_checks import PRIVATE_CHECK, CaseRedactor, Fields
from trialbook.importers.promptfoo.assertions import Assertion, Carried, carry, refuse_unknown
from trialbook.importers.promptfoo.files import is_file_reference, listed, read_value
from trialbook.importers.promptfoo.losses import Account, NoCounterpartError, Row
from trialbook.importers.promptfoo.merging import merged
from trialbook.importers.promptfoo.templates import Renderer, map_text, printed
from trialbook.records.errors import UsageError, unknown
from trialbook.records.limits import clip
from trialbook.suite.appending import with_calls_as_typed
from trialbook.suite.case_fields import read_case

_KNOWN_KEYS = (
    "type", "value", "threshold", "weight", "metric", "transform", "contextTransform",
    "provider", "config", "rubricPrompt", "assert", "description",
)  # fmt: skip
_IS_DATA = re.compile(r"\.(ya?ml|json)$")
_NO_CHANGE = re.compile(r"\s*(return\s+)?output;?\s*")
_PARSING = re.compile(r"\s*(return\s+)?JSON\.parse\(output\);?\s*")
_STRICTER = "stricter: every assertion must pass, where a threshold let some fail"
_LONGEST_QUOTE = 200


class Checks:
    """Gathers one case's `fields`, its `missing` checks and the names of its `metrics`."""

    def __init__(
        self,
        renderer: Renderer,
        redactor: CaseRedactor,
        folder: Path,
        drop: Collection[str],
        account: Account,
    ) -> None:
        self.fields: Fields = {}
        self.missing: list[str] = []
        self.metrics: list[str] = []
        self._read: set[str] = set()
        self._renderer, self._redactor = renderer, redactor
        self._folder, self._drop, self._account = folder, drop, account

    def add_all(
        self, group: dict[str, Any], options: dict[str, Any], weighed: bool = False
    ) -> None:
        """`group` is a test or an assert-set."""
        weighed = weighed or group.get("threshold") is not None
        for entry in listed(group.get("assert")):
            is_typed = isinstance(entry, dict) and isinstance(entry.get("type"), str)
            if is_file_reference(entry) and _IS_DATA.search(entry) and entry not in self._read:
                self._read.add(entry)
                self.add_all({"assert": read_value(entry, self._folder)}, options, weighed)
            elif not is_typed:
                self.lose("unreadable", entry, 'an assertion needs a "type"')
            elif entry.get("weight") == 0:
                self._account.rows[Row(entry["type"], "dropped", note="weight 0 never fails")] += 1
            elif entry["type"] == "assert-set" and not entry.get("transform"):
                self.add_all(entry, options, weighed)
            else:
                self._add(entry, options, weighed)

    def lose(self, kind: str, value: Any, reason: str) -> None:
        if kind in self._drop:
            self._account.rows[Row(kind, "dropped", note="as asked with --drop")] += 1
            return
        self._account.rows[Row(kind, "lost", note=self._redactor.remark(reason))] += 1
        # A part of a private value is not recognised, and so is not quoted at all.
        quoted = "" if reason == PRIVATE_CHECK else self._quote(printed(value))
        self.missing.append(f"{kind}: {quoted}" if quoted else kind)

    def _quote(self, text: str) -> str:
        # A pattern's backslashes would hide a private value from the redactor.
        clean = self._redactor.remark(bare := text.replace("\\", ""))
        return clip(
            (self._redactor.remark(text) if clean == bare else clean).strip(), _LONGEST_QUOTE
        )

    def _add(self, entry: dict[str, Any], options: dict[str, Any], weighed: bool) -> None:
        kind = entry["type"]
        try:
            fields, difference = self._carried(entry, options)
            clean = {name: self._redactor.field(name, value) for name, value in fields.items()}
            joined = merged(self.fields, clean)
            read_case({"id": "-", "input": "", **with_calls_as_typed(clean)})
            if joined.get("min_words", 0) > joined.get("max_words", float("inf")):
                raise NoCounterpartError("it contradicts another word-count")
        except (ValueError, UsageError) as error:
            self.lose(kind, entry.get("value"), str(error).splitlines()[0])
            return
        self.fields = joined
        self.metrics += [self._redactor.remark(str(m)) for m in listed(entry.get("metric"))]
        note = "; ".join(filter(None, [difference, _STRICTER if weighed else ""]))
        row = Row(kind, "changed" if note else "carried", ", ".join(fields), note)
        self._account.rows[row] += 1

    def _carried(self, entry: dict[str, Any], options: dict[str, Any]) -> Carried:
        kind = entry["type"].removeprefix("not-")
        refuse_unknown(kind)
        if extra := entry.keys() - _KNOWN_KEYS:
            raise NoCounterpartError(f"it has an {unknown('key', min(extra), _KNOWN_KEYS)}")
        for code in (options.get("transform"), options.get("postprocess"), entry.get("transform")):
            is_harmless = _NO_CHANGE.fullmatch(str(code)) or (
                entry["type"] == "is-json" and _PARSING.fullmatch(str(code))
            )
            if code and not is_harmless:
                raise NoCounterpartError("it checks what a transform returns, and code is not run")
        value = self._value(entry.get("value"))
        carried = carry(Assertion(kind, kind != entry["type"], value, entry.get("threshold")))
        own_grading = (entry.get("rubricPrompt"), options.get("rubricPrompt"))
        if "rubric" in carried.fields and any(own_grading):
            raise NoCounterpartError("its own rubricPrompt may ask more than the criterion does")
        if kind.endswith("factuality") and options.get("factuality"):
            raise NoCounterpartError("its own scores for factuality have no counterpart")
        return carried

    def _value(self, value: Any) -> Any:
        def filled(text: str) -> Any:
            if is_file_reference(text):
                return read_value(self._renderer.text(text), self._folder)
            return self._renderer.text(text)

        return map_text(filled, value)
