"""Changing one label of the labels file, without touching what people typed there."""

import json
from pathlib import Path

import msgspec

from trialbook.records.label import Example
from trialbook.suite.files import read_text, write_text
from trialbook.suite.jsonl_format import read_jsonl


def replace_lines(path: Path, line_id: str, example: Example | None) -> None:
    """Removes the lines with this id, and appends the example."""
    # Checked as text, then taken as bytes, to keep a byte-order mark and the line ends.
    old = path.read_bytes().decode() if path.exists() and read_text(path) else ""
    text = "\n".join(line for line in old.split("\n") if not _has_id(line, line_id))
    if example:
        line_end = "\r\n" if "\r\n" in old else "\n"
        if text and not text.endswith("\n"):
            text += line_end
        text += json.dumps(msgspec.to_builtins(example), ensure_ascii=False) + line_end
    if text != old:
        write_text(path, text)


def _has_id(line: str, line_id: str) -> bool:
    return line_id in line and any(
        isinstance(each.fields, dict) and each.fields.get("id") == line_id
        for each in read_jsonl(line)
    )
