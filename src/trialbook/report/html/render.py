"""The templates' environment. Whatever a template prints is escaped, and so is only ever text."""

import json
import shlex
from base64 import b64encode
from collections.abc import Iterator
from functools import partial
from hashlib import sha256
from itertools import pairwise
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from trialbook.analysis.changes import cause
from trialbook.records.limits import clip
from trialbook.report import comparison, text
from trialbook.report.gate import growth_line
from trialbook.report.html import charts, contents
from trialbook.report.run import calibration_line, grader

_TEMPLATES = Path(__file__).parent / "templates"
_STYLE = (_TEMPLATES / "style.css").read_text(encoding="utf-8")


def templates(*folders: Path, longest_text: int, **names: Any) -> Environment:
    """`names` must hold `policy`, and the `…_address` functions, which give None for no link."""
    environment = Environment(
        loader=FileSystemLoader([*folders, _TEMPLATES]),
        autoescape=True,
        finalize=_shown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals |= names | {
        "style": Markup(_STYLE),
        "longest_text": longest_text,
        "charts": charts,
        "contents": contents,
        "difference": comparison.difference,
    }
    environment.filters |= {
        "calibration_line": calibration_line,
        "cause": cause,
        "clip": clip,
        "compact": partial(json.dumps, ensure_ascii=False),
        "counted": text.counted,
        "diff_lines": _diff_lines,
        "dollars": text.dollars,
        "duration": text.duration,
        "grader": grader,
        "growth_line": growth_line,
        "minute": contents.minute,
        "number": "{:,}".format,
        "p_value": comparison.p_value,
        "points": comparison.points,
        "tenths": "{:,.1f}".format,
        "percent": text.percent,
        "quote": shlex.quote,
        "readable": _readable,
        "sentence": lambda words: f"{words[:1].upper()}{words[1:].removesuffix('.')}.",
        "sha": text.short_sha,
        "share": "{:.2%}".format,
        "span": lambda interval: text.span(interval).replace("-", "\N{EN DASH}"),
    }
    return environment


def content_policy(script: str | None = None) -> str:
    """Our own style and script, known by their hashes, and nothing from anywhere else."""
    rules = ["default-src 'none'", "base-uri 'none'", "img-src data:", f"style-src {_hash(_STYLE)}"]
    if script is None:
        return "; ".join([*rules, "form-action 'none'"])
    return "; ".join(
        [*rules, f"script-src {_hash(script)}", "connect-src 'self'", "form-action 'self'"]
    )


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"


def _shown(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return text.visible(value.replace("\r\n", "\n"))
    return "" if value is None else value


def _readable(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)


def _diff_lines(diff: str) -> Iterator[tuple[str, str]]:
    in_hunk, is_watched = False, not diff.startswith("diff --git ")
    lines = diff.replace("\r\n", "\n").removesuffix("\n").split("\n")
    for line, following in pairwise([*lines, ""]):
        if line.startswith("diff --git "):
            in_hunk = False
            yield "file", line
        elif line.startswith("@@"):
            in_hunk = True
            yield "hunk", line
        elif is_watched and line.startswith("--- ") and following == f"+++ {line[4:]}":
            in_hunk = False
            yield "file", line[4:]
        elif in_hunk:
            yield {"+": "added", "-": "deleted"}.get(line[:1], ""), line
        elif not line.startswith(("index ", "--- ", "+++ ")):
            yield "soft", line
