"""What a project's evals need on another machine, or at another time, read from its files."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from trialbook.agents.choose import kinds_for, settings_for
from trialbook.agents.coding.presets import preset_named
from trialbook.install.generated import flags
from trialbook.providers.endpoints import PROVIDERS
from trialbook.records.base import to_json
from trialbook.records.case import Case
from trialbook.records.errors import NotSetError, UsageError
from trialbook.records.redaction import RedactionSettings
from trialbook.records.settings import AgentSettings, ModelSettings, Settings, as_model
from trialbook.redaction.recognisers import recognisers
from trialbook.redaction.secrets import without_credentials
from trialbook.suite.baseline_file import baseline_path
from trialbook.suite.cases import load_cases, select
from trialbook.suite.project import Project
from trialbook.system.variables import provider_secrets

NEEDS_A_BASELINE = "there is no baseline yet: run `trialbook baseline`, and commit its file"

# Capitals only, for a shell line's own variables are in lower case.
_VARIABLE = re.compile(r"\$\{?([A-Z_][A-Z0-9_]*)\b(:-)?")
_ALWAYS_THERE = re.compile(r"HOME|PWD|PATH|USER|TMPDIR|(TRIALBOOK|GITHUB|RUNNER)_.*")


class Needs(NamedTuple):
    """`required` and `optional` name variables, and `installs` holds shell lines.

    `project_code` is whether the agent or a check runs the project's own code.
    """

    required: list[str]
    optional: list[str]
    extras: list[str]
    installs: list[str]
    judged: bool
    sandbox: bool
    project_code: bool
    has_baseline: bool


def needs_of(
    project: Project, agent: str | None, tags: Sequence[str], alert: str | None = None
) -> Needs:
    """Raises UsageError for what would fail every later run, such as a tag that no case has."""
    chosen = _agent(project, agent)
    refuse_keys(agent=agent, alert=alert)
    planned = load_cases([], project.root, kinds_for(chosen))
    try:
        select(planned, tags, ())
    except UsageError as error:
        raise UsageError(*error.problems, "tag some cases, or choose others with --set") from None
    cases = [each.case for each in planned]
    models = list(_models_called(project.settings, chosen, cases))
    named = _VARIABLE.findall(to_json([chosen, models, alert]))
    required = [name for name, default in named if not default] + list(_access(models))
    optional = [name for name, default in named if default]
    if preset := chosen.preset and preset_named(chosen.preset):
        required.append(_in_use(preset.keys(chosen.model)))
        optional += filter(os.environ.get, preset.variables(chosen.model))
    runs_here = bool(chosen.start or chosen.python or chosen.command)
    if project_code := runs_here or any(case.check_with for case in cases):
        optional += _provider_variables_in_use()
    extras = ["models"] if models else []
    if any(watch.mcp for watch in chosen.watch.values()):
        extras.append("mcp")
    return Needs(
        required=_own(required),
        optional=[name for name in _own(optional) if name not in required],
        extras=extras,
        installs=[preset.INSTALL] if preset and not chosen.program else [],
        judged=any(case.rubric for case in cases),
        sandbox=any(case.task for case in cases),
        project_code=project_code,
        has_baseline=baseline_path(project.root).exists(),
    )


def refuse_keys(**options: str | Sequence[str] | None) -> None:
    """What these options hold is written to a file that others may read."""
    known = provider_secrets()
    finders = [find for kind, _, find in recognisers(RedactionSettings()) if kind == "key"]
    for word in flags(**options):
        typed = re.sub(r"\$\{?\w+\}?", "", word)
        if known.mask_text(typed) != typed or any(any(find(typed)) for find in finders):
            raise UsageError(
                f"{word.partition('=')[0]} holds a password or a key, which would be written to a "
                "file; write $VARIABLE in its place, within single quotes"
            )


def time_of_day(written: str) -> tuple[int, int]:
    with suppress(ValueError):
        moment = datetime.strptime(written.strip(), "%H:%M")
        return moment.hour, moment.minute
    raise UsageError(f'--at "{written}": write the time as HH:MM, such as 03:00 or 22:30')


def _agent(project: Project, spec: str | None) -> AgentSettings:
    try:
        written, settings = settings_for(spec, project)
    except NotSetError:
        return AgentSettings(url="${AGENT_URL}")
    if settings.url == written and without_credentials(written) != written:
        raise UsageError(
            "--agent holds a password or a key, which would be written to a file; "
            "set AGENT_URL, or name the agent in trialbook.toml with ${VARIABLE}"
        )
    return settings


def _models_called(
    settings: Settings, agent: AgentSettings, cases: Sequence[Case]
) -> Iterator[ModelSettings]:
    if any(case.rubric for case in cases):
        yield as_model(settings.judge.cheap)
        yield as_model(settings.judge.strict)
    if any(case.user for case in cases):
        yield as_model(settings.user.model or settings.judge.cheap)
    if agent.chat:
        yield as_model(agent.chat)


def _access(models: Sequence[ModelSettings]) -> Iterator[str]:
    for model in models:
        provider = PROVIDERS.get(model.model.partition(":")[0])
        if provider and not model.base_url:
            if not model.api_key:
                yield _in_use(provider.key_variables)
            # Without its address, a gateway's key would go to the provider.
            if os.environ.get(provider.url_variable):
                yield provider.url_variable


def _in_use(alternatives: Sequence[str]) -> str:
    return next(filter(os.environ.get, alternatives), alternatives[0])


def _provider_variables_in_use() -> list[str]:
    """The project's own code may read them, which the settings do not show."""
    names = (
        name for each in PROVIDERS.values() for name in (*each.key_variables, each.url_variable)
    )
    return [name for name in names if os.environ.get(name)]


def _own(names: Sequence[str]) -> list[str]:
    return [name for name in dict.fromkeys(names) if not _ALWAYS_THERE.fullmatch(name)]
