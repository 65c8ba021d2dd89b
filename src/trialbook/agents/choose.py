"""From `--agent` and the settings to an agent that is ready to be opened."""

import os
import posixpath
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from trialbook.agents.base import Agent, Request
from trialbook.agents.coding.base import Coder
from trialbook.agents.launch import Launch
from trialbook.agents.reply import ReplyReader
from trialbook.providers.prices import Prices
from trialbook.records.base import digest, to_json
from trialbook.records.errors import CallError, NotSetError, UsageError, some_of, unknown
from trialbook.records.run import AgentIdentity
from trialbook.records.settings import (
    AGENT_KINDS,
    PRESETS,
    AgentSettings,
    ResponseShape,
    Watch,
    as_model,
)
from trialbook.records.task import File, Kind
from trialbook.records.trial import Reply
from trialbook.redaction.secrets import MASK, Secrets, names_a_secret, without_credentials
from trialbook.suite.files import read_text
from trialbook.suite.project import Project
from trialbook.system.ports import PORT_VARIABLE, free_port
from trialbook.system.python import load_function, name_of, source_hash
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
    return ("tasks",) if settings.preset else ("cases", "tasks") if settings.command else ("cases",)


def choose_agent(
    spec: AgentSpec, model: str | None, project: Project, secrets: Secrets, prices: Prices
) -> AgentSetup:
    function = spec if callable(spec) else None
    written, settings = settings_for(name_of(spec) if callable(spec) else spec, project, function)
    where = "the agent" if written == _FROM_ENVIRONMENT else f'the agent "{_public(written)}"'
    variables = Variables(where, secrets)
    if settings.start and PORT_VARIABLE in f"{settings.start} {settings.url}":
        variables.own[PORT_VARIABLE] = str(free_port())
    builder = _Builder(settings, model, project.root, variables, prices)
    kind = next(kind for kind in AGENT_KINDS if getattr(settings, kind) is not None)
    agent = builder.python(function) if kind == "python" else getattr(builder, kind)()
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
    again = written if name == written and not function else None
    return AgentSetup(
        agent,
        identity,
        again,
        project.root,
        variables,
        launch,
        reset,
        settings.watch,
        builder.system,
        kinds_for(settings),
        builder.coder() if "tasks" in kinds_for(settings) else None,
        settings.response,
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


class _Builder:
    """Makes one kind of agent, and notes in `target` what tells it from others of its kind."""

    def __init__(
        self,
        settings: AgentSettings,
        model: str | None,
        root: Path,
        variables: Variables,
        prices: Prices,
    ) -> None:
        self.model = model or (settings.model and variables.expand(settings.model, secret=False))
        self.target: str | None = None
        self.address: str | None = None
        self.system: str | None = None
        self._settings = settings
        self._root = root
        self._variables = variables
        self._prices = prices
        self._reader = ReplyReader(settings.response, self.model, prices)

    def url(self) -> Agent:
        from trialbook.agents.http import HttpAgent

        settings, variables = self._settings, self._variables
        self.address = variables.url(settings.url or "")
        if PORT_VARIABLE not in variables.own:
            self.target = variables.secrets.mask_text(without_credentials(self.address))
        headers = variables.headers(settings.headers)
        return HttpAgent(
            self.address, headers, variables.expand_all(settings.request), self._reader
        )

    def python(self, function: Callable[..., Any] | None) -> Agent:
        from trialbook.agents.function import FunctionAgent

        function = function or load_function(self._settings.python or "", self._root)
        self.target = source_hash(function)
        return FunctionAgent(function, self._reader)

    def command(self) -> Agent:
        from trialbook.agents.command import CommandAgent

        line = self._variables.shell_line(self._settings.command or "")
        env = self._variables.own | _set_ones(self._settings.env, self._variables)
        return CommandAgent(line, self._root, env, self._reader)

    def preset(self) -> Agent:
        return _TasksOnly()

    def coder(self) -> Coder:
        settings, where = self._settings, self._variables.where
        files: dict[str, File] = {}
        for target, source in settings.files.items():
            from trialbook.suite.hidden import file_at

            path = posixpath.normpath(target)
            if path.startswith("/") or {"..", ".", ".git"} & set(path.split("/")):
                raise UsageError(f'{where}: files: "{target}" must be a path inside the workspace')
            try:
                files[path] = file_at(self._root / source)
            except OSError as error:
                raise UsageError(
                    f'{where}: files: cannot read "{source}": {error.strerror}'
                ) from None
        line = settings.command or settings.program or ""
        given = (settings.arguments, files, settings.env, settings.paths)
        return Coder(settings.preset, line, str(self._root), self.model, *given)

    def chat(self) -> Agent:
        from trialbook.agents.chat import ChatAgent
        from trialbook.providers.endpoints import endpoint_for, endpoint_hash
        from trialbook.providers.model import Model

        settings = self._settings
        chosen = as_model(settings.chat or "")
        if self.model:
            named = f"{chosen.model.partition(':')[0]}:{self.model}"
            has_provider = self.model.startswith(("anthropic:", "openai:"))
            chosen = msgspec.structs.replace(chosen, model=self.model if has_provider else named)
        endpoint = endpoint_for(chosen, self._variables)
        self.model, self.target = endpoint.model, endpoint_hash(endpoint)
        file = settings.system_file
        self.system = read_text(self._root / file) if file else settings.system
        return ChatAgent(Model(endpoint, self._prices), self.system)


class _TasksOnly:
    """What stands for a preset where a chat agent would."""

    async def open(self) -> None: ...

    async def send(self, request: Request) -> object:
        raise CallError("a coding agent's preset takes only tasks")

    async def read(self, answer: object) -> Reply:
        raise NotImplementedError

    async def close(self) -> None: ...


def _set_ones(env: dict[str, str], variables: Variables) -> dict[str, str]:
    """A variable that only a cluster's workers have is no error here."""
    expanded = {}
    for name, value in env.items():
        with suppress(NotSetError):
            expanded[name] = variables.expand(value)
    return expanded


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
    if names_a_secret(name) and "$" not in value and name != "token_cap":
        secrets.add_header(name, value)
        return MASK
    return secrets.mask_text(_public(value))
