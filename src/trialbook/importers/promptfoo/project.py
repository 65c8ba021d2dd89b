"""The import as a whole: all is read and converted before any file is written."""

import json
import re
import tomllib
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from trialbook.importers.private_checks import Fields
from trialbook.importers.promptfoo.cases import CaseMaker
from trialbook.importers.promptfoo.files import References, paths_of, read_data
from trialbook.importers.promptfoo.losses import Account, NoCounterpartError, PromptfooImport
from trialbook.importers.promptfoo.prompts import read_prompts
from trialbook.importers.promptfoo.providers import read_agents
from trialbook.importers.promptfoo.tests import TestReader
from trialbook.records.case import plan_case
from trialbook.records.errors import UsageError
from trialbook.records.redaction import RedactionSettings
from trialbook.suite.appending import append_cases, cases_of, default_suite_file
from trialbook.suite.case_fields import read_case
from trialbook.suite.cases import read_entries
from trialbook.suite.files import read_text, shown, write_text
from trialbook.suite.project import SETTINGS_FILE

_READ = ("prompts", "providers", "targets", "tests", "scenarios", "defaultTest")
_OF_NO_EFFECT = ("$schema", "description", "assertionTemplates", "definitions", "tags", "metadata")
_OTHER_CHECKS = (
    "the suite has this case with other checks, and keeps those; "
    "to take the configuration's, remove the case and import again"
)


def import_project(
    source: Path, root: Path, redaction: RedactionSettings, drop: Collection[str]
) -> PromptfooImport:
    account = Account()
    try:
        config, path = _configuration(source)
        tests = TestReader(config, path, account).tests()
    except NoCounterpartError as error:
        raise UsageError(f"{shown(source)}: {error}") from None
    prompts = read_prompts(config, path.parent, account)
    maker = CaseMaker(path.parent, redaction, drop, account)
    cases = list(maker.cases(tests, prompts))
    agents = read_agents(config, path.parent, maker.common_variables, redaction, account)
    for key in config:
        if key not in _READ + _OF_NO_EFFECT:
            account.note(key, "not carried over")
    if not cases:
        notes = (f"{note.places[0]}: {note.text}" for note in account.notes())
        raise UsageError(f"{shown(path)}: no test could be imported", *notes)
    settings = _settings_with(agents, root / SETTINGS_FILE, account)
    kept = _add_cases(cases, file := default_suite_file(root), account)
    if settings:
        write_text(root / SETTINGS_FILE, settings)
    return PromptfooImport(
        cases_file=shown(file),
        settings_file=shown(root / SETTINGS_FILE) if agents else None,
        tests=len(tests),
        prompts=len(prompts),
        cases=len(cases) - len(kept),
        kept=sorted(kept),
        skipped=account.skipped,
        incomplete=[
            case["id"] for case in cases if case["missing_checks"] and case["id"] not in kept
        ],
        agents=list(agents),
        assertions=account.assertions(),
        notes=account.notes(),
        redacted=account.redacted,
    )


def _configuration(source: Path) -> tuple[dict[str, Any], Path]:
    path = source
    if source.is_dir():
        path = min(source.glob("promptfooconfig.*"), default=source / "promptfooconfig.yaml")
    if not path.is_file():
        raise UsageError(f"{shown(path)}: no such file")
    (path,) = paths_of(str(path), path.parent)  # It refuses code.
    if path.suffix.lower() in (".csv", ".tsv"):
        return {"tests": path.name}, path
    config, *others = [entry.fields for entry in read_data(path)] or [None]
    if others or not isinstance(config, dict) or not config.keys() & set(_READ):
        raise UsageError(f'{shown(path)}: not a promptfoo configuration with "prompts" or "tests"')
    return References(config, path).filled(config), path


def _add_cases(cases: Sequence[Fields], file: Path, account: Account) -> set[str]:
    there = {case.id: case for case in cases_of(read_entries(file), file)} if file.exists() else {}
    kept = [read_case(case) for case in cases if case["id"] in there]
    for case in kept:
        if plan_case(case, []).grading_hash != plan_case(there[case.id], []).grading_hash:
            account.note(case.id, _OTHER_CHECKS)
    append_cases(file, [case for case in cases if case["id"] not in there])
    return {case.id for case in kept}


def _settings_with(agents: dict[str, dict[str, Any]], path: Path, account: Account) -> str | None:
    """The settings with the new agents after what is there; None if there is nothing to add."""
    text = before = read_text(path) if path.exists() else ""
    try:
        there = tomllib.loads(text).get("agents", {})
        for name, agent in agents.items():
            agent = {key: value for key, value in agent.items() if value}
            if name not in there:
                lines = [f"[agents.{_key(name)}]", *(f"{k} = {_toml(v)}" for k, v in agent.items())]
                text += ("\n" if text else "") + "\n".join(lines) + "\n"
            elif there[name] != agent:
                account.note(name, f"an agent of this name is in {path.name}, and is left as it is")
        tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{shown(path)}: agents cannot be added to it: {error}") from None
    return text if text != before else None


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        pairs = ", ".join(f"{_key(key)} = {_toml(item)}" for key, item in value.items())
        return f"{{ {pairs} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.A) else _toml(name)
