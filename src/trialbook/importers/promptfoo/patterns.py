"""From a JavaScript regular expression with no flags to one that matches the same in Python."""

import re

from trialbook.importers.promptfoo.losses import NoCounterpartError

_ESCAPE = r"\\(?:u[\da-fA-F]{4}|x[\da-fA-F]{2}|k<\w+>|.)"
_TOKEN = re.compile(
    rf"{_ESCAPE}|\[(?:\\.|[^\]\\])*\]|\(\?(?:<?[=!]|:|<\w+>)?|\(\*|(?:[*+?]|\{{\d+,?\d*\}})\+?|.",
    re.S,
)
_IN_CLASS = re.compile(rf"{_ESCAPE}|.", re.S)

# JavaScript's digits and word characters are ASCII only, and its `$` is the very end.
_OUTSIDE = {
    ".": r"[^\n\r\u2028\u2029]",
    "$": r"\Z",
    "{": r"\{",
    r"\d": "[0-9]",
    r"\D": "[^0-9]",
    r"\w": "[A-Za-z0-9_]",
    r"\W": "[^A-Za-z0-9_]",
    r"\b": r"(?a:\b)",
    r"\B": r"(?a:\B)",
    "[]": "(?!)",
    "[^]": r"[\s\S]",
}
_INSIDE = {
    "[": r"\[",
    r"\d": "0-9",
    r"\D": r"\D\P{ASCII}",
    r"\w": "A-Za-z0-9_",
    r"\W": r"\W\P{ASCII}",
    r"\b": r"\x08",
}


def translated(pattern: str) -> str:
    return "".join(map(_token, _TOKEN.findall(pattern)))


def _token(token: str) -> str:
    if token in _OUTSIDE:
        return _OUTSIDE[token]
    if token in ("(?", "(*") or (token[0] in "*+?{" and len(token) > 1 and token[-1] == "+"):
        raise NoCounterpartError(f"{token} is not valid in a JavaScript pattern")
    if token.startswith("[") and len(token) > 1:
        return f"[{_class(_IN_CLASS.findall(token[1:-1]))}]"
    return _escape(token)


def _class(tokens: list[str]) -> str:
    def is_set(index: int) -> bool:
        return 0 <= index < len(tokens) and bool(re.fullmatch(r"\\[dDwWsS]", tokens[index]))

    # Beside a set, as in [\w-.], a hyphen is itself.
    return "".join(
        r"\-" if token == "-" and (is_set(i - 1) or is_set(i + 1)) else _inside(token)
        for i, token in enumerate(tokens)
    )


def _inside(token: str) -> str:
    return _INSIDE.get(token) or _escape(token)


def _escape(token: str) -> str:
    if token.startswith("\\k<"):
        return f"(?P={token[3:-1]})"
    if re.fullmatch(r"\\[^\W\d_sSfnrtv]", token):
        # JavaScript reads \A and \p as plain letters, which is hardly what was meant.
        raise NoCounterpartError(f"{token} does not mean in JavaScript what it means in Python")
    return token
