"""Finding questions that are all but the same, in time that does not grow with their number."""

import re
from collections.abc import Iterable
from functools import lru_cache
from hashlib import blake2b
from struct import Struct

import msgspec

from trialbook.store.scratch import Scratch
from trialbook.suite.appending import FILLERS

# Addresses, long numbers and stand-ins tell who asked, and not what.
_PARTICULARS = re.compile(
    r"(?<![!-~])(?:(?=[!-~]*@)|(?=(?:[!-/:-~]*\d){4}))[!-~]+|\b(?:name|user-|key-)\d+"
)
_NEGATIONS = frozenset(("not", "no", "t", "never", "without", "dont", "cannot"))
_MOST_DIFFERENT_WORDS = 2
_LEAST_OVERLAP = 0.8
# MinHash: two sets that overlap by 0.8 share one of 6 bands of 3 hashes 98.7% of the time.
_BANDS, _HASHES_PER_BAND = 6, 3
_HASHES = Struct(f"{_BANDS * _HASHES_PER_BAND}H")


class Question(msgspec.Struct, array_like=True, gc=False):
    words: frozenset[str]
    tools: frozenset[str]
    place: str = ""


_question = msgspec.msgpack.Decoder(Question).decode


class Questions:
    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch

    def add(self, texts: Iterable[str], tools: Iterable[str], place: str) -> str | None:
        """Returns the place of a question like this one, or else remembers this one."""
        text = " ".join(texts).casefold()
        words = frozenset(re.findall(r"\w+", _PARTICULARS.sub(" ", text))) - FILLERS
        question = Question(
            words or frozenset(re.findall(r"\w+", text) or [text]), frozenset(tools), place
        )
        lowest = tuple(map(min, zip(*map(_hashes, question.words), strict=True)))
        labels = [hash((question.tools, band, *lowest[band::_BANDS])) for band in range(_BANDS)]
        labels.append(hash(question.words))
        for other in map(_question, self._scratch.filed_under(labels)):
            if _alike(question, other):
                return other.place
        self._scratch.file(msgspec.msgpack.encode(question), labels)
        return None


@lru_cache(maxsize=8192)
def _hashes(word: str) -> tuple[int, ...]:
    return _HASHES.unpack(blake2b(word.encode(), digest_size=_HASHES.size).digest())


def _alike(a: Question, b: Question) -> bool:
    """Other words may matter; that the agent used the same tools is a sign that they do not."""
    different = a.words ^ b.words
    return not different or (
        a.tools == b.tools
        and len(different) <= _MOST_DIFFERENT_WORDS
        and len(a.words & b.words) >= _LEAST_OVERLAP * len(a.words | b.words)
        and not different & _NEGATIONS
    )
