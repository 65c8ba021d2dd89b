"""The prompts of a configuration, and the input that each makes of a test's variables."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from trialbook.importers.promptfoo.files import listed, parse_yaml, paths_of, read_data
from trialbook.importers.promptfoo.losses import Account, NoCounterpartError
from trialbook.importers.promptfoo.sheet import read_sheet
from trialbook.importers.promptfoo.templates import Renderer
from trialbook.records.base import to_json
from trialbook.records.outside_json import parse_json
from trialbook.suite.files import read_text

_NAMES_A_FILE = re.compile(
    r"(file|portkey|langfuse|helicone)://.+|exec:.+"
    r"|[^\s{]+\.(txt|md|j2|jsonl?|ya?ml|csv|[cm]?[jt]s|py|rb|sh)(:\w+)?"
)


class Prompt(NamedTuple):
    """`names` are its label and id, by which a test can pick it."""

    template: str
    names: tuple[str, ...] = ()


def read_prompts(config: dict[str, Any], folder: Path, account: Account) -> list[Prompt]:
    given = config.get("prompts") or "{{prompt}}"
    if isinstance(given, dict):
        given = [{"id": path, "label": label} for path, label in given.items()]
    prompts = []
    for number, entry in enumerate(listed(given), 1):
        place = f"prompts[{number}]"
        shape = entry if isinstance(entry, dict) else {"raw": entry}
        source = shape.get("raw") or shape.get("id")
        names = tuple(str(shape[key]) for key in ("label", "id") if shape.get(key))
        if shape.get("config"):
            account.note(place, "a prompt's own model settings are not carried over")
        try:
            if isinstance(source, list):
                prompts.append(Prompt(to_json(source), names))
            elif not isinstance(source, str):
                raise NoCounterpartError("a prompt must be text or a file")
            elif "raw" in shape and entry is shape and not source.startswith("file://"):
                prompts.append(Prompt(source, names))
            elif _NAMES_A_FILE.fullmatch(source):
                paths = paths_of(source, folder)
                prompts += [Prompt(text, names) for path in paths for text in _templates(path)]
            else:
                prompts.append(Prompt(source, names))
        except NoCounterpartError as error:
            account.skipped += 1
            account.note(place, f"not imported: {error}")
    return prompts


def _templates(path: Path) -> Iterator[str]:
    suffix, text = path.suffix.lower(), read_text(path)
    if suffix == ".txt":
        yield from filter(None, map(str.strip, re.split(r"(?m)^[ \t]*---[ \t]*$", text)))
    elif suffix == ".jsonl":
        yield from filter(None, map(str.strip, text.split("\n")))
    elif suffix == ".csv":
        rows = [entry.fields["vars"] for entry in read_sheet(path)]
        if not all("prompt" in row for row in rows):
            raise NoCounterpartError(f'{path.name} has no column "prompt"')
        yield from (row["prompt"] for row in rows)
    elif suffix in (".yaml", ".yml") and "{%" not in text:
        items = [entry.fields for entry in read_data(path)]
        yield to_json(items if _are_messages(items) or len(items) != 1 else items[0])
    else:
        yield text


def input_of(prompt: Prompt, renderer: Renderer, options: dict[str, Any]) -> str | list[Any]:
    """Text, or chat messages if that is what the text spells."""
    try:
        # Within JSON each string is filled in by itself, so that a quote in a value stays text.
        shape = parse_json(prompt.template)
    except ValueError:
        shape = None
    if isinstance(shape, dict | list):
        text = to_json(renderer.data(shape))
    else:
        text = renderer.text(prompt.template)
    text = "".join([str(options.get("prefix") or ""), text, str(options.get("suffix") or "")])
    with suppress(ValueError):
        if text.lstrip().startswith(("[", "- role:")):
            messages = parse_json(text) if text.lstrip()[0] == "[" else parse_yaml(text)
            return messages if _are_messages(messages) else text
    return text


def _are_messages(items: list[Any]) -> bool:
    return bool(items) and all(isinstance(each, dict) and "role" in each for each in items)


def is_picked(prompt: Prompt, wanted: Any) -> bool:
    """Whether a test's `prompts` holds this one's name, its group, or a start of it and `*`."""
    return wanted is None or any(
        name == each or name.startswith(each[:-1] if each.endswith("*") else f"{each}:")
        for each in map(str, listed(wanted))
        for name in prompt.names
    )
