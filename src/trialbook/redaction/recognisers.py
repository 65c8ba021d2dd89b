"""What personal data looks like, and the field names that announce it."""

import ipaddress
import re
from collections.abc import Callable, Iterator
from functools import lru_cache, partial

import regex

from trialbook.records.errors import UsageError
from trialbook.records.limits import MAX_PATTERN_SECONDS
from trialbook.records.redaction import RedactionSettings
from trialbook.redaction.numbers import Span, digits_of, find_cards, find_phones

Recogniser = Callable[[str], Iterator[Span]]

# Scripts that put spaces between words. In the others, a value may touch the text around it.
LETTER = r"\p{Latin}\p{Cyrillic}\p{Greek}\p{Arabic}\p{Hebrew}\p{Devanagari}\p{M}\d"
_START = r"(?<![A-Za-z\d])"

_EMAIL = regex.compile(
    rf"[{LETTER}_][{LETTER}_%+'.-]{{0,63}}@"
    rf"(?:[{LETTER}-]{{1,63}}\.){{1,8}}(?:(?!\d)[{LETTER}]){{2,24}}"
)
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
    r"|[?&](?i:sig|(?:x-amz-)?signature)=([\w%+/=-]{16,})"
    r"|\b(?i:cvv|cvc|pin)(?: is)?[ :*]{1,5}(\d{3,6})\b"
    r"|hooks\.slack\.com/services/([\w/]{20,})",
    re.ASCII,
)
_IBAN = re.compile(rf"{_START}(?=([A-Z]{{2}}\d\d(?:[ \u00a0-]?[A-Z\d]){{11,30}}))", re.I)
_ACCOUNT = re.compile(
    r"(?:(?:bank|checking|savings) account|(?:account|acct|routing)[ _.]{0,2}(?:number|no\b|#)"
    r"|\bacct\b|\ba/c|sort[ _]code|\brouting|\baccount(?=\W{1,3}\d{8}))"
    r"[^\d\n\0]{0,12}(\d(?:[ -]?\d){5,19})",
    re.I,
)
_SSN = re.compile(r"(?<![\d-])(\d{3}-\d\d-\d{4})(?![\d-])")
_IP = re.compile(
    rf"{_START}(?:(?:[\da-f]{{0,4}}:){{2,7}}(?:(?:\d{{1,3}}\.){{3}}\d{{1,3}}|[\da-f]{{1,4}}|:)"
    r"|(?<!\d\.)(?<!version )(?:\d{1,3}\.){3}\d{1,3})(?![a-z\d]|\.\d)",
    re.I,
)

_PERSON = "user|customer|client|member|patient|passenger|employee|guest|contact|recipient|sender"
_FIELDS = {
    "key": r"pass(?:word|wd|phrase|code)|secret|token|authorization|cookie|cvv|cvc"
    r"|(?:api|access|secret|private|license|account)[ _-]?key",
    "user": r"(?:end)?(?:user|customer|member|patient|employee)[ _.-]?id|username",
    "name": rf"(?:first|last|full|given|family|middle|sur|holder|{_PERSON})[ _.-]?name",
    "phone": r"(?:(?:tele)?phone|mobile)(?:[ _-]?number)?",
    "card": r"card[ _-]?number",
    "account": r"iban|(?:account|routing)[ _-]?number",
    "address": r"street(?:[ _-]?address)?|address[ _-]?(?:line[ _-]?)?[12]",
}
_FIELD = "|".join(f"(?P<{kind}>{names})" for kind, names in _FIELDS.items())
_FIELD_NAME = re.compile(rf"(?:^|[ _.-]|(?-i:(?<=[a-z])(?=[A-Z])))(?:{_FIELD})$", re.I)
_PERSON_FIELD = re.compile(rf"(?:^|[_.])(?:{_PERSON})s?$", re.I)
# Also as Markdown has it: `**Label:** value` and `**Label**: value`.
_ASSIGNED = r"\*{0,2} ?[:=](?:\*\*)? *(?:\*\*)?"
_INTRODUCTION = regex.compile(
    rf"(?:(?i:\bmy (?:full |first |last )?name is |{_FIELDS['name']}{_ASSIGNED})"
    r"|\b(?:Mrs?|Ms|Dr)\.? )(\p{Lu}[\p{L}'-]+(?: \p{Lu}[\p{L}'-]+){0,2})"
)
_LABELLED = re.compile(
    rf"(?:{_FIELD})[\"']?(?:{_ASSIGNED}| is:? | \| | )"
    r"(?:[\"'`](?P<quoted>[^\"'`\n]{1,2000})[\"'`]"
    r"|(?=(?P<bare>[^\s\"'`\\,;&<>()\[\]{}]{4,2000})))",
    re.I,
)


# Quick tests that spare most texts the search itself.
_LONG_WORD = re.compile(r"[-_.A][\w-]{11}|eyJ|-----")
_SCHEME = re.compile(r"earer |Basic |://|slack\.com|(?i:sig|cv[cv]|pin)")
_AT = re.compile("@")
_SIX_DIGITS = re.compile(r"\d(?:\D{0,3}\d){5}")
_DOTS_OR_COLONS = re.compile(r"\.\d+\.\d|:\w*:")
_TITLE = re.compile("[MD][rs]")
_ANYTHING = re.compile("")
_LABEL_WORDS = (
    "pass", "secret", "token", "auth", "cookie", "cv", "key", "name", "user", "customer",
    "member", "patient", "employee", "phone", "mobile", "number", "iban", "street", "address",
)  # fmt: skip


def recognisers(settings: RedactionSettings) -> list[tuple[str, re.Pattern[str], Recogniser]]:
    """Each kind, a sign that a text may hold it, and its finder. Where two claim the same text,
    the earlier has it: a user's pattern for five digits must not break up a card's number."""
    built_in: list[tuple[str, re.Pattern[str], Recogniser]] = [
        ("key", _LONG_WORD, partial(_matches, _KEY)),
        ("key", _SCHEME, partial(_matches, _CREDENTIAL)),
        ("email", _AT, _emails),
        ("account", _SIX_DIGITS, _ibans),
        ("card", _SIX_DIGITS, find_cards),
        ("ip", _DOTS_OR_COLONS, _addresses),
        ("ssn", _SIX_DIGITS, partial(_matches, _SSN)),
        ("account", _SIX_DIGITS, _accounts),
        ("phone", _SIX_DIGITS, partial(find_phones, regions=settings.regions)),
    ]
    return [each for each in built_in if each[0] not in settings.skip] + [
        (name, _ANYTHING, partial(_own, name, own.match)) for name, own in settings.patterns.items()
    ]


@lru_cache(maxsize=4096)
def kind_of_field(name: str, parent: str) -> str | None:
    """What a field of this name holds, in an object that is itself under `parent`."""
    if name in ("name", "id") and _PERSON_FIELD.search(parent):
        return "name" if name == "name" else "user"
    if _PERSON_FIELD.fullmatch(name):
        return "user"
    found = _FIELD_NAME.search(name[-60:])
    return found.lastgroup if found else None


def announced(text: str) -> Iterator[tuple[str, str]]:
    """Kinds and values that the text itself labels: `password: …`, `my name is …`."""
    has_label = any(map(text.lower().__contains__, _LABEL_WORDS))
    position = 0
    while has_label and (found := _LABELLED.search(text, position)):
        position = found.end()
        kind = next(kind for kind in _FIELDS if found[kind])
        bare = (found["bare"] or "").rstrip(".?:*")
        assigned = re.search("[:=]", found[0])
        if found["quoted"] and (assigned or kind == "key"):
            yield kind, found["quoted"]
        elif bare and _is_a_value(kind, found[kind], bare, bool(assigned)):
            position += len(bare)
            yield kind, bare
    for introduced in _INTRODUCTION.finditer(text) if has_label or _TITLE.search(text) else ():
        yield "name", introduced[1].removesuffix("'s")


def _is_a_value(kind: str, label: str, word: str, assigned: bool) -> bool:
    """The word after a label is often prose: "the password is wrong" names no password."""
    if kind in ("key", "user") and len(word) > 4 and re.search(r"\d|[a-z][A-Z]", word):
        return True
    return assigned and label.lower().startswith(("pass", "username"))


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
    for found in _EMAIL.finditer(text):
        yield *found.span(), found[0].lower()


def _accounts(text: str) -> Iterator[Span]:
    return ((start, end, digits_of(number)) for start, end, number in _matches(_ACCOUNT, text))


def _ibans(text: str) -> Iterator[Span]:
    taken = 0
    for start, _, written in _matches(_IBAN, text):
        from stdnum import iban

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
