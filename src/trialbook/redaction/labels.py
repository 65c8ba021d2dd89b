"""Private values that have no form of their own, and are known by a field's name or a label."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

import regex

_PERSON = "user|customer|client|member|patient|passenger|employee|guest|contact|recipient|sender"
_FIELDS = {
    "key": r"(?:api|access|secret|private|license|account)[ _-]?key"
    r"|pass(?:word|wd|phrase|code)|pwd|secret|token|authorization|cookie|cvv|cvc",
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
_PERSONAL = re.compile(r"e-?mail|birth|\bdob\b")
_PHONE = re.compile("phone|mobile")
_OF_A_BUSINESS = re.compile(r"rating|review|stars|website|hours|cuisine|price|categor|\blat")
_STREET_AND_NUMBER = re.compile(r"(?=.*\d)(?=.*[^\W\d]{3})\S+ \S+ \S")

# Trying the patterns below at every character took four fifths of an import, so they are tried
# only where a plain search of the text in lower case finds the first word of a label.
_LABEL_START = re.compile(
    r"pass|pwd|secret|token|authorization|cookie|cv|api|access|private|license|account|first|last"
    r"|full|given|family|middle|sur|holder|phone|mobile|card|iban|routing|street|address|nam[ae]"
    rf"|mr|ms\b|dr\b|my |{_PERSON}"
)
# Also as Markdown has it: `**Label:** value` and `**Label**: value`.
_ASSIGNED = r"\*{0,2} ?[:=](?:\*\*)? *(?:\*\*)?"
_LABELLED = re.compile(
    rf"(?:{_FIELD})[\"']?(?:(?P<assigned>{_ASSIGNED}| is: )| is | \| | )"
    r"(?:[\"'`](?P<quoted>[^\"'`\n]{1,2000})[\"'`]"
    r"|(?=(?P<bare>[^\s\"'`\\,;&<>()\[\]{}]{1,2000})))",
    re.I,
)
_TYPED_PASSWORD = re.compile(r"[^\s\"'`\\<]{4,2000}")
_NAME_WORD = r"\p{Lu}[\p{L}'-]{0,40}\p{L}"
_NAME = rf"(?P<name>{_NAME_WORD}(?: {_NAME_WORD}){{0,2}})"
_INTRODUCTION = regex.compile(
    rf"(?:(?i:\bmy (?:full |first |last )?name is |\bnama saya |{_FIELDS['name']}{_ASSIGNED})"
    rf"|\b(?:Mrs?|Ms|Dr)\.? ){_NAME}"
)
_ANY_NAME = regex.compile(rf"(?<!\w ?)[Nn]ame[\"']?{_ASSIGNED}[\"']?{_NAME}")
_MAILBOX = regex.compile(rf"(?P<name>{_NAME_WORD} {_NAME_WORD})\"? <[^\s<>@]{{1,64}}@")
_ANY_LABEL = re.compile(rf"([\w-]+)[\"']?{_ASSIGNED}")
_NEARBY = 100


@lru_cache(maxsize=4096)
def kind_of_field(name: str, parent: str) -> str | None:
    """What a field of this name holds, in an object that is itself under `parent`."""
    if name in ("name", "id") and _PERSON_FIELD.search(parent):
        return "name" if name == "name" else "user"
    if _PERSON_FIELD.fullmatch(name):
        return "user"
    found = _FIELD_NAME.search(name[-60:])
    return found.lastgroup if found else None


def kind_held(value: str, field: str, parent: str) -> str | None:
    """Some fields hold several things. One named `user` has an id, a name or what the person
    said, and an `address` may be a server's."""
    if field.endswith(("address", "Address")) and _STREET_AND_NUMBER.match(value):
        return "address"
    kind = kind_of_field(field, parent)
    if kind != "user" or len(words := value.split()) < 2:
        return kind
    if len(words) > 3:
        return None
    return "name" if value.istitle() else "user"


def describes_a_person(field_names: Iterable[object]) -> bool:
    """Whether a `name` among these fields is a person's. Shops and hotels have phones too."""
    names = " ".join(map(str, field_names)).lower()
    return bool(
        _PERSONAL.search(names) or (_PHONE.search(names) and not _OF_A_BUSINESS.search(names))
    )


def announced(text: str) -> Iterator[tuple[str, str]]:
    """Kinds and values that the text itself labels: `password: …`, `my name is …`."""
    read_up_to = 0
    # İ is the one letter whose lower case is longer, which would shift all later positions.
    for word in _LABEL_START.finditer(text.replace("İ", "I").lower()):
        start = word.start()
        if introduced := _INTRODUCTION.match(text, start) or _name_by_contact(text, start):
            yield "name", introduced["name"].removesuffix("'s")
        if start >= read_up_to and (found := _LABELLED.match(text, start)):
            kind = next(kind for kind in _FIELDS if found[kind])
            if value := _labelled_value(kind, found):
                read_up_to = text.index(value, found.end(kind)) + len(value)
                yield kind, value
    if " <" in text and "@" in text:
        for mailbox in _MAILBOX.finditer(text):
            yield "name", mailbox["name"]


def _name_by_contact(text: str, start: int) -> regex.Match[str] | None:
    """As in a form, or in an object that Python printed: `Customer(name='Ann', email=…)`."""
    if not (found := _ANY_NAME.match(text, start)):
        return None
    nearby = _ANY_LABEL.findall(text, max(0, start - _NEARBY), found.end() + _NEARBY)
    return found if describes_a_person(nearby) else None


def _labelled_value(kind: str, found: re.Match[str]) -> str | None:
    """The word after a label is often prose: "the password is wrong" names no password."""
    if found["quoted"]:
        return found["quoted"] if found["assigned"] or kind == "key" else None
    label, word = found[kind].lower(), found["bare"].rstrip(".?:*")
    is_password = kind == "key" and label.startswith(("pass", "pwd"))
    # Only in a URL or a connection string do & and ; end a password.
    if is_password and "=" not in found[0]:
        typed = _TYPED_PASSWORD.match(found.string, found.end())
        word = typed[0].rstrip(".?:*,;)]}") if typed else word
    if kind in ("key", "user") and len(word) > 4 and re.search(r"\d|[a-z][A-Z]", word):
        return word
    is_stated = found["assigned"] and (is_password or label == "username")
    return word if is_stated and len(word) >= 4 else None
