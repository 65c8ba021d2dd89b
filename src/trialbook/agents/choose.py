"""From `--agent` and the settings to an agent that is ready to be opened."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from trialbook.agents.base import Agent
from trialbook.agents.builder import Builder
from trialbook.agents.coding.base import Coder
from trialbook.agents.launch import Launch
from trialbook.providers.prices import Prices
from trialbook.records.base import digest, to_json
from trialbook.records.errors import NotSetError, UsageError, some_of, unknown
from trialbook.records.run import AgentIdentity
from trialbook.records.settings import (
    AGENT_KINDS,
    PRESETS,
    AgentSettings,
    ResponseShape,
    Watch,
)
from trialbook.records.task import Kind
from trialbook.redaction.secrets import MASK, Secrets, is_typed_secret, without_credentials
from trialbook.suite.project import Project
from trialbook.system.ports import PORT_VARIABLE, free_port
from trialbook.system.python import name_of
from trialbook.system.variables import Variables

AgentSpec = str | Callable[..., Any] | None

_FROM_ENVIRONMENT = "default"


class AgentSetup(NamedTuple):
    """`spec` names the agent again for `resume`; it is None where that would store a secret."""

    agent: Agent
    identity: AgentIdentity
    spec: str | None
    folder: Path
    variables: Variables
    launch: Launch | None
    reset: str | None
    watch: dict[str, Watch]
    system: str | None
    kinds: tuple[Kind, ...]
    coder: Coder | None
    response: ResponseShape | None

    @property
    def given(self) -> dict[str, dict[str, str]]:
        """What we hand the agent besides the case. It is recorded like a watched thing."""
        files = {path: file.text for path, file in self.coder.files.items()} if self.coder else {}
        parts = {"system prompt": {"text": self.system} if self.system else {}, "files": files}
        return {name: texts for name, texts in parts.items() if texts}


def kinds_for(settings: AgentSettings) -> tuple[Kind, ...]:
    """What an agent can be given."""
    if settings.preset:
        return ("tasks",)
    return ("cases", "tasks") if settings.command else ("cases",)


def choose_agent(
    spec: AgentSpec, model: str | None, project: Project, secrets: Secrets, prices: Prices
) -> AgentSetup:
    function = spec if callable(spec) else None
    written, settings = settings_for(name_of(spec) if callable(spec) else spec, project, function)
    where = "the agent" if written == _FROM_ENVIRONMENT else f'the agent "{_public(written)}"'
    variables = Variables(where, secrets)
    if settings.start and PORT_VARIABLE in f"{settings.start} {settings.url}":
        variables.own[PORT_VARIABLE] = str(free_port())
    builder = Builder(settings, model, project.root, variables, prices)
    kind = next(kind for kind in AGENT_KINDS if getattr(settings, kind) is not None)
    agent = builder.agent(function)
    launch = None
    if settings.start:
        ready = settings.ready and variables.url(settings.ready)
        line = variables.shell_line(settings.start)
        launch = Launch(line, builder.address, ready, settings.start_timeout)
    reset = settings.reset and variables.shell_line(settings.reset)
    recorded = _recorded(msgspec.to_builtins(settings), secrets)
    name = secrets.mask_text(_public(written))
    identity = AgentIdentity(
        name, kind, digest([recorded, builder.target, builder.model]), builder.model, recorded
    )
    kinds = kinds_for(settings)
    return AgentSetup(
        agent=agent,
        identity=identity,
        spec=written if name == written and not function else None,
        folder=project.root,
        variables=variables,
        launch=launch,
        reset=reset,
        watch=settings.watch,
        system=builder.system,
        kinds=kinds,
        coder=builder.coder() if "tasks" in kinds else None,
        response=settings.response,
    )


def settings_for(
    spec: str | None, project: Project, function: Callable[..., Any] | None = None
) -> tuple[str, AgentSettings]:
    configured = project.settings.agents
    if spec is None:
        spec = next(iter(configured)) if len(configured) == 1 else _FROM_ENVIRONMENT
    if spec in configured:
        return spec, configured[spec]
    if spec == _FROM_ENVIRONMENT:
        if os.environ.get("AGENT_URL", "").strip():
            return spec, AgentSettings(url="${AGENT_URL}")
        if configured:
            raise UsageError(f"which agent? Pick with --agent: {some_of(configured, 20)}")
        raise NotSetError("no agent: set AGENT_URL, pass --agent, or add one to trialbook.toml")
    if spec in PRESETS:
        return spec, msgspec.convert({"preset": spec}, AgentSettings)
    prefix, _, rest = spec.partition(":")
    if function is None and prefix.lower() in ("http", "https"):
        return spec, AgentSettings(url=spec)
    if function is None and prefix == "cmd" and rest.strip():
        return spec, AgentSettings(command=rest)
    if function is None and prefix in ("anthropic", "openai"):
        return spec, AgentSettings(chat=spec)
    if function or re.fullmatch(r"[\w./-]+:[^\W\d][\w.]*", spec):
        return spec, AgentSettings(python=spec)
    raise UsageError(
        f"{unknown('agent', spec.rpartition('@')[2], [*configured, *PRESETS])} (--agent also takes "
        "a URL starting with http://, module:function, cmd:LINE, anthropic:MODEL or openai:MODEL)"
    )


def _public(text: str) -> str:
    return without_credentials(text) if re.match(r"https?://[^\s\[\]]+$", text) else text


def _recorded(value: Any, secrets: Secrets, name: str = "") -> Any:
    """Settings as typed, less any secret that was typed into them."""
    if isinstance(value, dict):
        return {key: _recorded(item, secrets, key) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_recorded(item, secrets, name) for item in value]
    if not isinstance(value, str):
        return msgspec.json.decode(to_json(value))
    if is_typed_secret(name, value) and name != "token_cap":
        secrets.add_header(name, value)
        return MASK
    return secrets.mask_text(_public(value))
