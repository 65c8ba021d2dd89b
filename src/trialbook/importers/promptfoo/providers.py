"""Providers as agents of trialbook.toml."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from trialbook.importers.promptfoo.files import is_file_reference, listed, paths_of, read_data
from trialbook.importers.promptfoo.http import http_agent
from trialbook.importers.promptfoo.losses import Account, NoCounterpartError
from trialbook.importers.promptfoo.templates import Renderer
from trialbook.records.redaction import RedactionSettings
from trialbook.records.settings import AgentSettings
from trialbook.redaction.personal import Redactor
from trialbook.redaction.secrets import REFERENCE, is_typed_secret, names_a_secret

Table = dict[str, Any]

_MODEL = re.compile(
    r"(?P<vendor>openai|anthropic|ollama|openrouter|groq):(?:chat:|messages:|responses:)?"
    r"(?!(?:completion|assistant|embeddings?|image|moderation|realtime|agents|codex[\w-]*)(?::|$))"
    r"(?P<model>.+)"
)
_OPENAI_COMPATIBLE = {
    "ollama": {"base_url": "${OLLAMA_BASE_URL:-http://localhost:11434}/v1"},
    "openrouter": {"base_url": "https://openrouter.ai/api/v1", "api_key": "${OPENROUTER_API_KEY}"},
    "groq": {"base_url": "https://api.groq.com/openai/v1", "api_key": "${GROQ_API_KEY}"},
}
_MODEL_SETTINGS = {
    "apiBaseUrl": "base_url",
    "apiKey": "api_key",
    "headers": "headers",
    "max_tokens": "max_tokens",
    "max_completion_tokens": "max_tokens",
    "reasoning_effort": "effort",
    "temperature": "temperature",
}


class _Environment(dict[str, str]):
    """`{{env.KEY}}` becomes `${KEY}`: the value is read by a run, and never by the import."""

    def __contains__(self, name: object) -> bool:
        return True

    def __missing__(self, name: str) -> str:
        return f"${{{name}}}"


def read_agents(
    config: Table,
    folder: Path,
    variables: Mapping[str, Any],
    redaction: RedactionSettings,
    account: Account,
) -> dict[str, Table]:
    """`variables` holds those that are the same in every case."""
    agents: dict[str, Table] = {}
    renderer_variables = {**variables, "prompt": "$input", "env": _Environment()}
    for number, entry in enumerate(listed(config.get("providers") or config.get("targets")), 1):
        place = f"providers[{number}]"
        try:
            for provider in _providers(entry, folder):
                settings = dict(provider.get("config") or {})
                name, agent = _agent(provider["id"], settings, Renderer(renderer_variables))
                name = _unused(str(provider.get("label") or name), agents)
                for left in [*settings, *provider.keys() - {"id", "label", "config", "transform"}]:
                    account.note(place, f'the provider\'s "{left}" is not carried over')
                hider = _Hider(name, Redactor(redaction))
                agents[name] = _valid(hider.hidden(agent))
                for variable, key in hider.moved.items():
                    account.note(place, f'"{key}" is private, and is not written; set {variable}')
        except NoCounterpartError as error:
            account.note(place, f"not imported: {error}; add this agent to trialbook.toml yourself")
    return agents


def _providers(entry: Any, folder: Path) -> Iterator[Table]:
    entries = [entry]
    if is_file_reference(entry):
        entries = [item.fields for path in paths_of(entry, folder) for item in read_data(path)]
    for each in entries:
        provider = {"id": each} if isinstance(each, str) else each
        if isinstance(provider, dict) and len(provider) == 1 and "id" not in provider:
            ((kind, rest),) = provider.items()  # The older form: {openai:gpt-4: {config: …}}.
            provider = {**rest, "id": kind} if isinstance(rest, dict) else None
        if not isinstance(provider, dict) or not isinstance(provider.get("id"), str):
            raise NoCounterpartError('a provider needs an "id"')
        if not isinstance(provider.get("config") or {}, dict):
            raise NoCounterpartError('its "config" must be an object')
        if provider.get("transform"):
            raise NoCounterpartError("its transform is code, and is not run")
        yield provider


def _agent(kind: str, settings: Table, renderer: Renderer) -> tuple[str, Table]:
    """A name and an agent. What it uses of `settings` it takes out."""
    if kind == "echo":
        return kind, {"command": "cat"}
    if re.match(r"https?(://|$)|\{\{", kind):
        return "http", http_agent(kind, settings, renderer)
    if found := _MODEL.fullmatch(kind):
        return found["model"], {"chat": _model(found["vendor"], found["model"], settings, renderer)}
    if kind.startswith(("file://", "exec:", "python:", "golang:", "package:")):
        raise NoCounterpartError(f'{kind} is code; an agent can be "python" or "command"')
    raise NoCounterpartError(f"the provider {kind.partition('://')[0]} has no counterpart")


def _model(vendor: str, name: str, settings: Table, renderer: Renderer) -> str | Table:
    api = "anthropic" if vendor == "anthropic" else "openai"
    model: Table = {"model": f"{api}:{name}", **_OPENAI_COMPATIBLE.get(vendor, {})}
    if vendor == "openai" and name.startswith(("gpt-3", "gpt-4")):
        model["temperature"] = 0  # promptfoo's default, which newer models refuse.
    if host := settings.pop("apiHost", None):
        model["base_url"] = renderer.text(f"https://{host}/v1")
    if variable := settings.pop("apiKeyEnvar", None):
        model["api_key"] = f"${{{variable}}}"
    for theirs, ours in _MODEL_SETTINGS.items():
        if theirs in settings and (api, ours) != ("anthropic", "temperature"):
            model[ours] = renderer.data(settings.pop(theirs))
    if "base_url" in model and vendor == api:
        # promptfoo sends the usual key to any address; we do so only when told.
        model.setdefault("api_key", f"${{{api.upper()}_API_KEY:-}}")
    return model if len(model) > 1 else str(model["model"])


def _unused(name: str, taken: Mapping[str, object]) -> str:
    base = re.sub(r"[^\w.-]+", "-", name, flags=re.A).strip("-.") or "agent"
    names = (base, *(f"{base}-{number}" for number in range(2, len(taken) + 2)))
    return next(each for each in names if each not in taken)


def _valid(agent: Table) -> Table:
    try:
        msgspec.convert(agent, AgentSettings)
    except msgspec.ValidationError as error:
        raise NoCounterpartError(str(error).replace("`", "")) from None
    return agent


class _Hider:
    """Puts a variable in the place of each private value, since a stand-in would not work."""

    def __init__(self, agent: str, redactor: Redactor) -> None:
        self.moved: dict[str, str] = {}
        self._agent, self._redactor = agent, redactor

    def hidden(self, value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {name: self.hidden(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self.hidden(item, key) for item in value]
        if not isinstance(value, str) or key in ("model", "chat", "output"):
            return value
        if "$input" in value:
            return self._redactor.redact(value)
        if not self._is_private(key, value):
            return value
        base = re.sub(r"\W+", "_", f"{self._agent}_{key}", flags=re.A).upper().lstrip("0123456789")
        self.moved[variable := _unused(base, self.moved).replace("-", "_")] = key
        return f"${{{variable}}}"

    def _is_private(self, key: str, value: str) -> bool:
        """A variable in one part of a value does not make the rest of it public."""
        if names_a_secret(key):
            return is_typed_secret(key, value)
        typed = REFERENCE.sub("", value)
        return bool(
            re.search(r"://[^/@]*[^/@:]@", typed)
            or any(map(names_a_secret, re.findall(r"[?&]([^=&]+)=[^&]", typed)))
            or self._redactor.redact({key: typed}) != {key: typed}
        )
