"""Tests in a CSV file: a column is a variable, unless its name starts with two underscores."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from trialbook.records.errors import UsageError
from trialbook.records.limits import MAX_SUITE_BYTES
from trialbook.suite.entries import Entry
from trialbook.suite.files import read_text, shown
from trialbook.suite.values import amount

# A cell that starts with any other word is compared with the reply as a whole.
_TYPES = (
    r"i?contains(-all|-any)?|(is|contains)-(json|xml|html|sql)|equals|regex|starts-with|cost"
    r"|latency|levenshtein|word-count|(llm|search|agent)-rubric|g-eval|factuality|model-graded-\w+"
    r"|javascript|python|ruby|webhook|similar(:(cosine|dot|euclidean))?|answer-relevance|classifier"
    r"|context-(faithfulness|recall|relevance)|conversation-relevance|perplexity(-score)?|rouge-n"
    r"|bleu|gleu|meteor|moderation|guardrails|pi|is-refusal|is-valid-[\w-]+-call|finish-reason"
    r"|tool-call-f1|skill-used|trace-[\w-]+|trajectory:[\w-]+|select-best|max-score"
)
_CELL = re.compile(
    rf"(?P<type>(not-)?({_TYPES}))(\((?P<number>\d+(\.\d+)?)\))?(:(?P<value>.*))?", re.S
)
_OLDER_PREFIXES = {"fn": "javascript", "eval": "javascript", "grade": "llm-rubric"}
_FENCE = re.compile(r"```\w*")
_DEFAULT_THRESHOLD = 0.75
_HEADER_WITHIN_ROWS = 50


def read_sheet(path: Path) -> Iterator[Entry]:
    text = read_text(path)
    csv.field_size_limit(MAX_SUITE_BYTES)
    separator, padded = _layout(text)
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=padded, strict=True
    )
    line = 1
    try:
        rows = []
        for row in reader:
            if any(cell.strip() for cell in row) and not _FENCE.fullmatch(",".join(row)):
                rows.append((line, row))
            line = reader.line_num + 1
        start = _header_index([row for _, row in rows[:_HEADER_WITHIN_ROWS]])
        names = [name.strip() for name in rows[start][1]] if rows else []
        for line, row in rows[start + 1 :]:
            if row != rows[start][1]:
                yield Entry(line, _test(names, row))
    except (csv.Error, ValueError) as error:
        hint = 'quote a cell that holds a separator, and write a quote inside it as ""'
        hint = f"; {hint}" if isinstance(error, csv.Error) else ""
        raise UsageError(f"{shown(path)}:{line}: {error}{hint}") from None


def _layout(text: str) -> tuple[str, bool]:
    """The separator, and whether the header shows that spaces after it are no data."""
    lines = [line for line in islice(io.StringIO(text), _HEADER_WITHIN_ROWS) if line.strip()]
    header = next((line for line in lines if "__expected" in line.lower()), "".join(lines[:1]))
    separator = max(",;\t|", key=header.count)
    return separator, f"{separator} " in header


def _header_index(rows: list[list[str]]) -> int:
    """A title may stand above a header that shows itself by its `__expected`."""
    marked = (i for i, row in enumerate(rows) if "__expected" in "".join(row).lower())
    return next(marked, 0)


def _test(names: list[str], row: list[str]) -> dict[str, Any]:
    test: dict[str, Any] = {"vars": {}, "options": {}, "metadata": {}}
    assertions: dict[str, list[dict[str, Any]]] = {}
    thresholds = {}
    for index, cell in enumerate(row + [""] * (len(names) - len(row))):
        name = names[index] if index < len(names) else ""
        special, _, key = name.partition(":")
        special = special.lower()
        if special.startswith("_expected"):
            raise ValueError(f'the column "{name}" would check nothing; name it "_{name}"')
        if name and not name.startswith("__"):
            test["vars"][name] = cell
        elif not cell.strip():
            continue
        elif not name:
            raise csv.Error(f'"{cell[:40]}" stands under no header')
        elif special.startswith("__expected"):
            assertions.setdefault(special, []).append(read_expected(cell.strip()))
        elif special in ("__prefix", "__suffix"):
            test["options"][special[2:]] = cell
        elif special == "__metadata" and key.endswith("[]"):
            parts = re.split(r"(?<!\\),", cell)
            test["metadata"][key[:-2]] = [part.strip().replace("\\,", ",") for part in parts]
        elif special == "__metadata" and key:
            test["metadata"][key] = cell
        elif special == "__config" and key.endswith(":threshold"):
            thresholds[key.removesuffix(":threshold").lower()] = _number(name, cell)
        elif special == "__threshold":
            test["threshold"] = _number(name, cell)
        else:
            test[name[2:] if special == "__provideroutput" else name[2:].lower()] = cell
    test["assert"] = [each for column in assertions.values() for each in column]
    for column, threshold in thresholds.items():
        unnumbered = test["assert"] if column == "__expected" else []
        for assertion in assertions.get(column, unnumbered):
            assertion["threshold"] = threshold
    if metric := test.pop("metric", None):
        test["assert"] = [each | {"metric": metric} for each in test["assert"]]
    return test


def read_expected(cell: str) -> dict[str, Any]:
    prefix, colon, rest = cell.partition(":")
    if colon and prefix in _OLDER_PREFIXES:
        return {"type": _OLDER_PREFIXES[prefix], "value": rest.strip()}
    if code := re.fullmatch(r"file://.*\.(py|[cm]?[jt]s)(:\w+)?", cell):
        return {"type": "python" if code[1] == "py" else "javascript", "value": cell}
    if not (found := _CELL.fullmatch(cell)):
        return {"type": "equals", "value": cell}
    assertion: dict[str, Any] = {"type": found["type"]}
    if found["value"] is not None:
        assertion["value"] = found["value"].strip()
    if found["number"]:
        assertion["threshold"] = float(found["number"])
    elif found["type"] in ("cost", "latency", "levenshtein"):
        assertion["threshold"] = _DEFAULT_THRESHOLD
    return assertion


def _number(name: str, cell: str) -> float:
    try:
        return amount(cell)
    except ValueError as error:
        raise ValueError(f'"{name}" {error}') from None
