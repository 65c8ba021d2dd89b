"""Card and phone numbers, in runs of digits that may hold several numbers side by side."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

lazy import phonenumbers
lazy from stdnum import luhn

Span = tuple[int, int, str]

_GROUP = r"[+(]{0,2}\d(?:[\d()]|[-./\u2010-\u2013](?=[\d(])| [-/] (?=\d))*"
_RUN = re.compile(
    rf"(?:(?<![A-Za-z\d])(?<![A-Za-z\d][-.])|(?<=[A-Za-z][a-z]{{2}}[-.]))"
    rf"{_GROUP}(?: {{1,2}}{_GROUP})*"
)
_GROUPS = re.compile(_GROUP)
_HEX_GOES_ON = re.compile(r"-?[a-fA-F][\da-fA-F]*\d")
_CARD = re.compile(r"[2-6]\d{3}(?:\d{9,15}|(?:[^\d()]{1,3}\d{4,6}){2,3}(?:[^\d()]\d{1,3})?)")
_DATE_OR_DECIMAL = re.compile(
    r"(?<![\d+./-])(?:(?:19|20)\d\d([-./])\d\d?\1\d\d?|\d\d?([-./])\d\d?\2(?:19|20)?\d\d)"
    r"(?![\d./-])|^\d+\.\d+$"
)
_NORTH_AMERICAN = re.compile(r"(?:1\D)?(?:\(\d{3}\)\D?|\d{3}\D)\d{3}\D\d{4}")
_AREA_CODE = re.compile(r"\(\d{2,4}\) ?\d{3,5}[ -]\d{4}")
_SAYS_CARD = re.compile(r"\b(?:card|visa|mastercard)(?:[ _]?(?:number|no|is))*[\W_]{0,6}$", re.I)
_SAYS_PHONE = re.compile(
    r"(?<![a-z])(?:[a-z]{0,5}phone|tel|tele?fon\w*|mobile|cell|fax|whatsapp"
    r"|(?:call|text|reach) (?:me|us)|call(?= )|(?:my|contact) number)"
    r"(?![a-z])[^\d\n.,]{0,20}\.? ?$",
    re.I,
)
_SAYS_REFERENCE = re.compile(
    r"(?:order|invoice|item|product|ticket|tracking|booking|reference|isbn|sku|(?<![a-z])ids?)"
    r"(?:[ _]?(?:number|no|is))*[\W_]{0,6}$|[$€£]$",
    re.I,
)
_WHOLE = re.compile(r"(?:\+\d|(?!\+))(?:\D*\d){6,}\D*\d{4}")
_CONTEXT = 40
_MOST_GROUPS = 8


def digits_of(text: str) -> str:
    return re.sub(r"\D", "", text)


def find_cards(text: str) -> Iterator[Span]:
    def card(written: str, before: str) -> str | None:
        if not _CARD.fullmatch(written):
            return None
        digits = digits_of(written)
        # One that is announced as a card may be mistyped, and still gives most of it away.
        is_card = luhn.is_valid(digits) or (len(digits) == 16 and _SAYS_CARD.search(before))
        return digits if 13 <= len(digits) <= 19 and is_card else None

    return _find(text, card)


def find_phones(text: str, regions: Sequence[str]) -> Iterator[Span]:
    return _find(text, lambda written, before: _phone(written, before, regions))


def _phone(written: str, before: str, regions: Sequence[str]) -> str | None:
    """The number's last digits, which all its spellings share."""
    digits = digits_of(written)
    if not 7 <= len(digits) <= 15:
        return None
    if "+" in written:
        is_phone = written.rindex("+") < 2 and _in_numbering_plan(written, None)
    elif _DATE_OR_DECIMAL.search(written):
        is_phone = False
    elif _NORTH_AMERICAN.fullmatch(written) or _AREA_CODE.fullmatch(written):
        is_phone = True
    elif (announced := _announced_as_phone(before)) is not None:
        is_phone = announced
    else:
        is_phone = bool(
            # Most countries dial 0 before a national number, and 00 before a foreign one.
            (len(digits) >= 9 and re.match(r"\(?00?[1-9]", written))
            or (
                re.search(r"\d{3}", written)
                and any(_in_numbering_plan(written, region.upper()) for region in regions)
            )
        )
    return digits[-9:] if is_phone else None


@lru_cache(maxsize=1)
def _announced_as_phone(before: str) -> bool | None:
    """What the words before a number say of it, if anything."""
    return False if _SAYS_REFERENCE.search(before) else bool(_SAYS_PHONE.search(before)) or None


def _in_numbering_plan(written: str, region: str | None) -> bool:
    if region and (plan := phonenumbers.PhoneMetadata.metadata_for_region(region)):
        # Parsing is slow, and a table of figures holds many candidates.
        national = digits_of(written).removeprefix(str(plan.country_code))
        lengths = plan.general_desc.possible_length if plan.general_desc else ()
        if len(digits_of(written)) not in lengths and len(national) not in lengths:
            return False
    try:
        number = phonenumbers.parse(written, region)
    except phonenumbers.NumberParseException:
        return False
    # A country code is evidence enough; without one the number must be in use.
    return (phonenumbers.is_valid_number if region else phonenumbers.is_possible_number)(number)


def _find(text: str, identify: Callable[[str, str], str | None]) -> Iterator[Span]:
    """Takes as many groups as make a number, but none after one that is plainly whole."""
    for run in _RUN.finditer(text):
        if len(run[0]) < 7:
            continue
        groups = [group.span() for group in _GROUPS.finditer(text, *run.span())]
        if _HEX_GOES_ON.match(text, run.end()):
            groups.pop()
        taken = 0
        for index, (start, _) in enumerate(groups):
            found = None
            for _, end in groups[index : index + _MOST_GROUPS] if start >= taken else ():
                left, right = _without_brackets(text, start, end)
                if identity := identify(text[left:right], text[max(0, left - _CONTEXT) : left]):
                    found, taken = (left, right, identity), end
                    if _WHOLE.fullmatch(text, left, right):
                        break
            if found:
                yield found


def _without_brackets(text: str, start: int, end: int) -> tuple[int, int]:
    """Leaves out brackets around the number, and keeps those around its area code."""
    end = start + len(text[start:end].rstrip("()"))
    return start + (text.count("(", start, end) > text.count(")", start, end)), end
