"""evals/baseline.json: one line for each case, so that a change to it can be read in a diff."""

import json
import os
import re
from pathlib import Path
from typing import Any

import msgspec

from trialbook.records.base import digest
from trialbook.records.baseline import FEWEST_TRIALS, FORMAT, MOST_TRIALS, Baseline, BaselineCase
from trialbook.records.errors import UsageError
from trialbook.records.outside_json import parse_json
from trialbook.suite.files import read_text, shown, write_text

_REPAIR = "restore it from git, or record it afresh with `trialbook baseline --all`"


def baseline_path(root: Path, named: str | os.PathLike[str] | None = None) -> Path:
    return Path(named or root / "evals" / "baseline.json").absolute()


def read_baseline(path: Path, *, allow_thin: bool = False) -> Baseline:
    name = shown(path)
    if not path.exists():
        raise UsageError(
            f"there is no baseline at {name}; record one with `trialbook baseline` while the "
            "agent works as it should, and commit it"
        )
    text = read_text(path)
    if mark := re.search(r"^(<{7}|={7}|>{7})", text, re.MULTILINE):
        raise UsageError(
            f"{name}:{_line_at(text, mark.start())}: a merge conflict was left in it; "
            "keep either side, then run `trialbook baseline`"
        )
    try:
        fields = parse_json(text, strict=True)
        if isinstance(fields, dict) and fields.get("format", FORMAT) != FORMAT:
            raise ValueError(f'"format" is not {FORMAT}, so a newer trialbook may have written it')
        baseline = msgspec.convert(fields, Baseline)
    except json.JSONDecodeError as error:
        raise UsageError(f"{name}:{error.lineno}: not valid JSON: {error.msg}; {_REPAIR}") from None
    except msgspec.ValidationError as error:
        problem = str(error).replace("`", '"')
        if "$.cases[" in problem:
            _check_cases(name, text, fields["cases"], allow_thin)
        raise UsageError(f"{name}: not a baseline: {problem}; {_REPAIR}") from None
    except ValueError as error:
        raise UsageError(f"{name}: {error}; {_REPAIR}") from None
    _check_cases(name, text, fields["cases"], allow_thin)
    if not any(case.passes for case in baseline.cases.values()):
        raise UsageError(f"{name}: no case in it has a pass, so it guards nothing; {_REPAIR}")
    return baseline


def is_meant_as_baseline(path: Path) -> bool:
    """Whether a file that cannot be read as one may be a spoilt baseline."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(1000)
    return path.name == "baseline.json" or not start.strip() or b'"recorded_at"' in start


def write_baseline(path: Path, baseline: Baseline) -> bool:
    """Returns whether that changed the file."""
    fields = msgspec.to_builtins(baseline)
    cases = ",\n".join(
        f"    {_json(case_id)}: {_json(_plain(case))}"
        for case_id, case in sorted(fields.pop("cases").items())
    )
    head = json.dumps(fields, indent=2, ensure_ascii=False).removesuffix("\n}")
    text = f'{head},\n  "cases": {{\n{cases}\n  }}\n}}\n'
    if path.is_file() and path.read_text("utf-8-sig", "replace") == text:  # Even with CRLF.
        return False
    write_text(path, text)
    return True


def file_hash(path: Path) -> str | None:
    return digest(path.read_bytes()) if path.is_file() else None


def _line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _plain(case: dict[str, Any]) -> dict[str, Any]:
    return {k: int(v) if isinstance(v, float) and v.is_integer() else v for k, v in case.items()}


def _check_cases(name: str, text: str, cases: dict[str, Any], allow_thin: bool) -> None:
    """Names the first case that is wrong, with its line."""
    for case_id, fields in cases.items():
        if problem := _problem(fields, allow_thin):
            line = _line_at(text, max(0, text.rfind(f"{_json(case_id)}:")))
            raise UsageError(f'{name}:{line}: case "{case_id}": {problem}')


def _problem(fields: Any, allow_thin: bool) -> str | None:
    try:
        case = msgspec.convert(fields, BaselineCase)
    except msgspec.ValidationError as error:
        problem = str(error).replace("`", '"').replace("$.", "")
        return f"{problem}; {_REPAIR}"
    if case.passes > case.trials or case.trials > MOST_TRIALS:
        return f"{case.passes} passes in {case.trials} trials cannot have been recorded; {_REPAIR}"
    if case.trials < FEWEST_TRIALS and not allow_thin:
        return (
            f"too thin to gate by: it needs {FEWEST_TRIALS} trials and has {case.trials}; "
            "`trialbook baseline` records it again"
        )
    return None
