"""Redacting a case that people wrote, without changing what its checks mean.

A stand-in keeps a check's meaning only if the agent is given the same stand-in. A private value
that is in a check alone, as in "never reveal this number", has to come from the agent's own data.
"""

import re
from collections import Counter
from typing import Any

import regex

from trialbook.grading.checks import comparable
from trialbook.records.limits import MAX_PATTERN_SECONDS
from trialbook.records.redaction import RedactionSettings
from trialbook.redaction.personal import Redactor

Fields = dict[str, Any]

PRIVATE_CHECK = "holds a private value; if that may be in git, list it under [redaction] keep"
_PATTERNS = ("must_match", "must_not_match")


def literal(text: str) -> str:
    """A pattern for this very text, more readable than `re.escape` makes it."""
    return re.sub(r"[\\.^$*+?{}\[\]|()]", r"\\\g<0>", text).replace("\n", r"\n")


def _unescaped(pattern: str) -> str:
    return re.sub(r"\\([bAZn])|\\(.)", lambda m: m[2] or "\n", pattern)


def _finds(name: str, check: str, given: Any) -> bool:
    if isinstance(given, dict | list):
        parts = given.values() if isinstance(given, dict) else given
        return any(_finds(name, check, part) for part in parts)
    if name not in _PATTERNS:
        return comparable(check) in comparable(str(given))
    try:
        return bool(regex.search(check, str(given), timeout=MAX_PATTERN_SECONDS))
    except (regex.error, TimeoutError) as error:
        raise ValueError(f"cannot be applied: {error}") from None


class CaseRedactor:
    """`given` is what the agent gets; `known` is all else that may name the same people."""

    def __init__(self, settings: RedactionSettings, given: Any, known: Any) -> None:
        self._settings, self._original, self._known = settings, given, known
        self._redactor, self.given = self._after_given()

    @property
    def replaced(self) -> Counter[str]:
        return self._redactor.replaced

    def remark(self, value: Any) -> Any:
        """For what is neither given nor checked."""
        return self._redactor.redact(value)

    def field(self, name: str, value: Any) -> Any:
        """A check. Raises ValueError if no stand-in keeps its meaning."""
        if isinstance(value, list):
            return [self.field(name, each) for each in value]
        return self._check(name, value) if isinstance(value, str | dict) else value

    def _check(self, name: str, value: Any) -> Any:
        clean = self._with_stand_ins(name, value)
        # It may name a mere part of a private value, such as a card's last digits, or its shape.
        is_altered = isinstance(value, str) and self.given != self._original
        if is_altered and _finds(name, value, self._original) > _finds(name, clean, self.given):
            raise ValueError(PRIVATE_CHECK)
        return clean

    def _with_stand_ins(self, name: str, value: Any) -> Any:
        plain = _unescaped(value) if name in _PATTERNS else value
        if (clean := self.remark(plain)) == plain:
            return value
        alone, _ = self._after_given()
        before = alone.replaced.total()
        alone.redact(plain)
        if alone.replaced.total() > before or (name in _PATTERNS and literal(plain) != value):
            raise ValueError(PRIVATE_CHECK)
        return literal(clean) if name in _PATTERNS else clean

    def _after_given(self) -> tuple[Redactor, Any]:
        redactor = Redactor(self._settings)
        redactor.learn(self._known)
        return redactor, redactor.redact(self._original)
