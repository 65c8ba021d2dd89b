"""Seeing through the escapes of JSON, URLs and patterns, which would otherwise hide a value."""

import re
from bisect import bisect_right
from unicodedata import normalize

_ESCAPE = re.compile(r"""(?<!\\)\\+(?:u([\da-fA-F]{4})|([nrt"'./+()-]))|%([2-7][\dA-F])""")
# Full-width digits and letters, and spaces that do not break. Each stands for one ASCII character.
_LOOKS_LIKE_ASCII = re.compile("[\uff01-\uff5e\u3000\u00a0\u202f\u2009]+")


class Unescaped:
    def __init__(self, written: str) -> None:
        self._ends = [0]
        self._saved = [0]
        has_any = "\\" in written or "%" in written
        self.text = _ESCAPE.sub(self._character, written) if has_any else written
        if not self.text.isascii():
            self.text = _LOOKS_LIKE_ASCII.sub(lambda found: normalize("NFKC", found[0]), self.text)

    def span(self, start: int, end: int) -> tuple[int, int]:
        """Where a part of `text` is in what was written."""
        return self._place(start), self._place(end)

    def _place(self, position: int) -> int:
        return position + self._saved[bisect_right(self._ends, position) - 1]

    def _character(self, escape: re.Match[str]) -> str:
        self._saved.append(self._saved[-1] + len(escape[0]) - 1)
        self._ends.append(escape.end() - self._saved[-1])
        if code := escape[1] or escape[3]:
            return chr(int(code, 16))
        return "\n" if escape[2] in "nrt" else escape[2]
