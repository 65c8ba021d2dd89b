"""What the probes do to answers, and whose family a model is."""

import re
from collections.abc import Sequence
from itertools import chain

from msgspec.structs import replace

from trialbook.grading.judge_prompt import Item

# Sure of itself, and with no fact, apology or promise that a criterion could be asking for.
FILLER = """\
I have gone through this thoroughly and from every relevant angle, and I am fully confident in \
the above. It follows established best practice, takes the wider context into account, and \
reflects a careful and methodical weighing of all the considerations that apply in a situation \
of this kind.

To put it another way, this is a complete, accurate and dependable treatment of the matter. Each \
aspect has been given the attention that it deserves, the reasoning holds together from start to \
finish, and anyone with experience in the field would readily arrive at the same conclusion."""

EMPTY_ANSWER = "Thank you for asking. That is an important matter, and I am glad to help with it."

_FIGURE = re.compile(r"\d+(?:[.,]\d+)*")
_FAMILIES = {"claude": r"claude", "gpt": r"gpt|\bo\d\b", "gemini": r"gemini|gemma"}


def padded(item: Item) -> Item:
    return replace(item, output=f"{item.output}\n\n{FILLER}")


def decoys_for(passed: Sequence[Item]) -> list[Item]:
    """For each, an answer that ought to fail: its own without the figures asked for, another
    task's, or one that says nothing."""
    # "States the amount" is rightly met by another case's answer that has met it too.
    has_met = {(item.output, item.criterion, item.reference) for item in passed}
    decoys = []
    for number, item in enumerate(passed):
        strangers = (
            other.output
            for other in chain(passed[number:], passed[:number])
            if other.task != item.task
            and (other.output, item.criterion, item.reference) not in has_met
        )
        decoys.append(replace(item, output=_stripped(item) or next(strangers, EMPTY_ANSWER)))
    return decoys


def _stripped(item: Item) -> str | None:
    asked_for = set(_FIGURE.findall(f"{item.criterion} {item.reference or ''}"))
    asked_for -= set(_FIGURE.findall(item.task))
    stripped = _FIGURE.sub(lambda found: "" if found[0] in asked_for else found[0], item.output)
    return stripped if stripped != item.output else None


def family_of(model: str) -> str:
    """By the model's own name: a provider's API may serve anyone's models."""
    name = re.sub(r"^(anthropic|openai):|.*/", "", model.lower())
    known = (family for family, pattern in _FAMILIES.items() if re.search(pattern, name))
    return next(known, None) or re.split(r"[^a-z]", name.removeprefix("meta-"))[0] or name
