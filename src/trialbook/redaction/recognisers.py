"""Private values that are known by their form."""

import ipaddress
import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

import regex
lazy from stdnum import iban

from trialbook.records.errors import UsageError
from trialbook.records.limits import MAX_PATTERN_SECONDS
from trialbook.records.redaction import RedactionSettings
from trialbook.redaction.numbers import Span, digits_of, find_cards, find_phones

# Scripts that put spaces between words. In the others, a value may touch the text around it.
LETTER = r"\p{Latin}\p{Cyrillic}\p{Greek}\p{Arabic}\p{Hebrew}\p{Devanagari}\p{M}\d"
_START = r"(?<![A-Za-z\d])"

_EMAIL = regex.compile(
    rf"[{LETTER}_][{LETTER}_%+'.-]{{0,63}}@"
    rf"(?:[{LETTER}-]{{1,63}}\.){{1,8}}(?:(?!\d)[{LETTER}]){{2,24}}"
)
_LONGEST_LOCAL_PART = 64
_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,10}-----(?:[\w+/=\s\\:,]|-(?!-))*"
    r"(?:-----END [A-Z ]{1,40}-----)?"
    rf"|{_START}(?:(?:[spr]k|gsk|xai|pplx|hf|npm|pypi|glpat|gh[pousr]|github_pat|whsec|lsv2|r8"
    r"|xox[a-z]|xapp|shpat|dop_v1)[-_](?=[\w-]{0,60}(?:\d|[A-Z]|[a-z]{20}))[\w-]{16,}"
    r"|(?:AKIA|ASIA)[A-Z\d]{16}|AIza[\w-]{30,}|(?:ya29|SG)\.[\w.-]{20,}[\w-]"
    r"|eyJ[\w-]{8,4096}\.[\w-]{4,}\.[\w-]*)",
    re.ASCII,
)
_CREDENTIAL = re.compile(
    r"(?:\b[Bb]earer|\bBasic) +((?=[\w.~+/-]{1,200}[\d=A-Z])[\w.~+/-]{11,}[\w=]=?)"
    r"|://[^\s/:@\"\\]{0,256}:([^\s/@\"\\]{1,1024})@"
    r"|[?&](?i:key|sig|(?:x-amz-)?signature)=([\w%+/=-]{16,})"
    r"|\b(?i:cvv|cvc|pin|otp)(?: is)?[ :*]{1,5}(\d{3,8})\b"
    r"|\bcurl [^\n]{0,200}?-u [\"']?[^\s:]{1,256}:([^\s\"']{1,1024})"
    r"|hooks\.slack\.com/services/([\w/]{20,})",
    re.ASCII,
)
_IBAN = re.compile(rf"{_START}(?=([A-Z]{{2}}\d\d(?:[ -]?[A-Z\d]){{11,30}}))", re.I)
_ACCOUNT = re.compile(
    r"(?:(?:bank|checking|savings) account|(?:account|acct|routing)[ _.]{0,2}(?:number|no\b|#)"
    r"|\bacct\b|\ba/c|sort[ _]code|\brouting|\baccount(?=\W{1,3}\d{8})|\brekening|\bakaun)"
    r"[^\d\n\0]{0,12}(\d(?:[ -]?\d){5,19})",
    re.I,
)
_SSN = re.compile(r"(?<![\d-])(\d{3}-\d\d-\d{4})(?![\d-])")
_IP = re.compile(
    rf"{_START}(?:(?:[\da-f]{{0,4}}:){{2,7}}(?:(?:\d{{1,3}}\.){{3}}\d{{1,3}}|[\da-f]{{1,4}}|:)"
    r"|(?<!\d\.)(?<!version )(?:\d{1,3}\.){3}\d{1,3})(?![a-z\d]|\.\d)",
    re.I,
)

# Quick tests, on the text in lower case, that spare most texts the search itself.
_LONG_WORD = re.compile(r"[-_.][\w-]{11}|a[ks]ia|aiza|eyj|-----")
_SCHEME = re.compile(r"bearer |basic |://|slack\.com|sig|cv|pin|otp|key=|-u ")
_AT = re.compile("@")
_SIX_DIGITS = re.compile(r"\d(?:\D{0,3}\d){5}")
_DOTS_OR_COLONS = re.compile(r"\.\d+\.\d|:\w*:")
_ANYTHING = re.compile("")


class Recogniser(NamedTuple):
    kind: str
    sign: re.Pattern[str]
    find: Callable[[str], Iterator[Span]]


def recognisers(settings: RedactionSettings) -> list[Recogniser]:
    """Where two claim the same text, the earlier has it: a user's pattern for five digits must
    not break up a card's number."""
    own = [
        Recogniser(name, _ANYTHING, partial(_own, name, pattern.match))
        for name, pattern in settings.patterns.items()
    ]
    return _built_in(settings.skip, settings.regions) + own


@cache
def _built_in(skip: tuple[str, ...], regions: tuple[str, ...]) -> list[Recogniser]:
    every = [
        Recogniser("key", _LONG_WORD, partial(_matches, _KEY)),
        Recogniser("key", _SCHEME, partial(_matches, _CREDENTIAL)),
        Recogniser("email", _AT, _emails),
        Recogniser("account", _SIX_DIGITS, _ibans),
        Recogniser("card", _SIX_DIGITS, find_cards),
        Recogniser("ip", _DOTS_OR_COLONS, _addresses),
        Recogniser("ssn", _SIX_DIGITS, partial(_matches, _SSN)),
        Recogniser("account", _SIX_DIGITS, _accounts),
        Recogniser("phone", _SIX_DIGITS, partial(find_phones, regions=regions)),
    ]
    return [each for each in every if each.kind not in skip]


def _matches(pattern: re.Pattern[str], text: str) -> Iterator[Span]:
    for found in pattern.finditer(text):
        group = found.lastindex or 0
        yield *found.span(group), found[group]


def _own(name: str, pattern: str, text: str) -> Iterator[Span]:
    try:
        for found in regex.finditer(pattern, text, timeout=MAX_PATTERN_SECONDS):
            group = "value" if found.groupdict().get("value") else 0
            if found[group]:
                yield *found.span(group), found[group]
    except TimeoutError:
        raise UsageError(
            f"redaction.patterns.{name} took over {MAX_PATTERN_SECONDS} s on one text; simplify it"
        ) from None


def _emails(text: str) -> Iterator[Span]:
    position = 0
    while (at := text.find("@", position)) >= 0:
        start = max(position, text.rfind(" ", position, at), at - _LONGEST_LOCAL_PART)
        if not (found := _EMAIL.search(text, start)):
            return
        yield *found.span(), found[0].lower()
        position = found.end()


def _accounts(text: str) -> Iterator[Span]:
    return ((start, end, digits_of(number)) for start, end, number in _matches(_ACCOUNT, text))


def _ibans(text: str) -> Iterator[Span]:
    taken = 0
    for start, _, written in _matches(_IBAN, text):
        # The words after an IBAN look like more of it.
        ends = [word.end() for word in re.finditer(r"\w+", written) if word.end() >= 15]
        for end in ends if start >= taken else ():
            if iban.is_valid(written[:end], check_country=False):
                yield start, (taken := start + end), iban.compact(written[:end])
                break


def _addresses(text: str) -> Iterator[Span]:
    for found in _IP.finditer(text):
        try:
            address = ipaddress.ip_address(found[0])
        except ValueError:
            continue
        # `a[1::2]` and `Face::add` are code.
        is_code = address.version == 6 and not re.search(r"\d\w\w|\w\d\w|\w\w\d|\.", found[0])
        if not (address.is_loopback or address.is_unspecified or is_code):
            yield *found.span(), str(address)
