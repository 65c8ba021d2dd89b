"""From an agent's settings to the object that calls it. Each kind imports only what it uses."""

import posixpath
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from trialbook.agents.base import Agent, Request
from trialbook.agents.coding.base import Coder
from trialbook.agents.reply import ReplyReader
from trialbook.providers.prices import Prices
from trialbook.records.errors import CallError, NotSetError, UsageError
from trialbook.records.settings import AgentSettings, as_model
from trialbook.records.task import File
from trialbook.records.trial import Reply
from trialbook.redaction.secrets import without_credentials
from trialbook.suite.files import read_text
from trialbook.system.ports import PORT_VARIABLE
from trialbook.system.python import load_function, source_hash
from trialbook.system.variables import Variables
lazy from trialbook.agents.chat import ChatAgent
lazy from trialbook.agents.command import CommandAgent
lazy from trialbook.agents.function import FunctionAgent
lazy from trialbook.agents.http import HttpAgent
lazy from trialbook.providers.endpoints import endpoint_for, endpoint_hash
lazy from trialbook.providers.model import Model
lazy from trialbook.suite.hidden import file_at


class Builder:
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

    def agent(self, function: Callable[..., Any] | None) -> Agent:
        settings = self._settings
        if settings.url is not None:
            return self._http()
        if settings.python is not None:
            return self._function(function)
        if settings.command is not None:
            return self._command()
        return _TasksOnly() if settings.preset else self._chat()

    def _http(self) -> Agent:
        settings, variables = self._settings, self._variables
        self.address = variables.url(settings.url or "")
        if PORT_VARIABLE not in variables.own:
            self.target = variables.secrets.mask_text(without_credentials(self.address))
        headers = variables.headers(settings.headers)
        return HttpAgent(
            self.address, headers, variables.expand_all(settings.request), self._reader
        )

    def _function(self, function: Callable[..., Any] | None) -> Agent:
        function = function or load_function(self._settings.python or "", self._root)
        self.target = source_hash(function)
        return FunctionAgent(function, self._reader)

    def _command(self) -> Agent:
        line = self._variables.shell_line(self._settings.command or "")
        env = self._variables.own | _set_ones(self._settings.env, self._variables)
        return CommandAgent(line, self._root, env, self._reader)

    def coder(self) -> Coder:
        settings, where = self._settings, self._variables.where
        files: dict[str, File] = {}
        for target, source in settings.files.items():
            path = posixpath.normpath(target)
            if path.startswith("/") or {"..", ".", ".git"} & set(path.split("/")):
                raise UsageError(f'{where}: files: "{target}" must be a path inside the workspace')
            try:
                files[path] = file_at(self._root / source)
            except OSError as error:
                raise UsageError(
                    f'{where}: files: cannot read "{source}": {error.strerror}'
                ) from None
        return Coder(
            preset=settings.preset,
            line=settings.command or settings.program or "",
            root=str(self._root),
            model=self.model,
            arguments=settings.arguments,
            files=files,
            env=settings.env,
            paths=settings.paths,
        )

    def _chat(self) -> Agent:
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
