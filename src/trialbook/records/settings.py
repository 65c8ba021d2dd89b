"""The shape of trialbook.toml. Values are as typed: `${VAR}` is expanded only when used."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from trialbook.records.base import Table
from trialbook.records.gate import GateSettings
from trialbook.records.limits import MAX_CONCURRENCY, MAX_REPEATS
from trialbook.records.redaction import RedactionSettings

Seconds = Annotated[float, Meta(gt=0, le=7 * 24 * 3600)]
Dollars = Annotated[float, Meta(ge=0, le=1e9)]
Repeats = Annotated[int, Meta(ge=1, le=MAX_REPEATS)]
Concurrency = Annotated[int, Meta(ge=1, le=MAX_CONCURRENCY)]

AGENT_KINDS = ("url", "python", "command", "chat", "preset")
PRESETS = ("claude-code", "codex", "mini-swe-agent")


class ModelSettings(Table, frozen=True):
    model: str
    base_url: str | None = None
    api_key: str | None = None
    headers: dict[str, str] = {}
    max_tokens: Annotated[int, Meta(ge=1)] = 4096
    token_cap: Literal["max_tokens", "max_completion_tokens"] | None = None
    effort: str | None = None
    temperature: float | None = None


class ResponseShape(Table, frozen=True):
    """A JMESPath expression for each part of a reply that is not where we expect it."""

    output: str | None = None
    tool_calls: str | None = None
    model: str | None = None
    version: str | None = None
    usage: str | None = None
    cost: str | None = None
    sources: str | None = None
    claimed_done: str | None = None


class Watch(Table, frozen=True):
    files: str | tuple[str, ...] | None = None
    mcp: str | tuple[str, ...] | None = None
    command: str | None = None
    headers: dict[str, str] = {}
    env: dict[str, str] = {}


class AgentSettings(Table, frozen=True):
    url: str | None = None
    python: str | None = None
    command: str | None = None
    chat: str | ModelSettings | None = None
    preset: Literal["claude-code", "codex", "mini-swe-agent"] | None = None
    model: str | None = None
    system: str | None = None
    system_file: str | None = None
    headers: dict[str, str] = {}
    request: dict[str, Any] | None = None
    response: ResponseShape | None = None
    start: str | None = None
    ready: str | None = None
    start_timeout: Seconds = 60.0
    reset: str | None = None
    watch: dict[str, Watch] = {}
    program: str | None = None
    arguments: tuple[str, ...] = ()
    files: dict[str, str] = {}
    env: dict[str, str] = {}
    paths: tuple[str, ...] = ()


class JudgeSettings(Table, frozen=True):
    cheap: str | ModelSettings = "anthropic:claude-haiku-4-5-20251001"
    strict: str | ModelSettings = "anthropic:claude-opus-5"
    concurrency: Concurrency | None = None
    timeout: Seconds | None = None
    # Some 130,000 tokens, which leaves room in the default judges' context.
    max_characters: Annotated[int, Meta(ge=1)] = 400_000


class UserSettings(Table, frozen=True):
    """The model that plays the user. By default it is the cheap judge's."""

    model: str | ModelSettings | None = None


class RunSettings(Table, frozen=True):
    repeats: Repeats = 3
    concurrency: Concurrency = 4
    timeout: Seconds = 120.0
    max_cost: Dollars | None = None


class Price(Table, frozen=True):
    """US dollars per million tokens. A cache rate that is left out is the input rate.
    `batch_factor` multiplies all rates in a batch."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None
    batch_factor: Annotated[float, Meta(ge=0, le=1)] = 0.5


class SandboxSettings(Table, frozen=True):
    """`env` and `paths` are for `setup`, the agent and the checks alike."""

    wrapper: str | None = None
    overlay: bool = True
    env: dict[str, str] = {}
    paths: tuple[str, ...] = ()


class Settings(Table, frozen=True):
    agents: dict[str, AgentSettings] = {}
    judge: JudgeSettings = JudgeSettings()
    run: RunSettings = RunSettings()
    tasks: dict[str, Any] = {}
    sandbox: SandboxSettings = SandboxSettings()
    user: UserSettings = UserSettings()
    gate: GateSettings = GateSettings()
    redaction: RedactionSettings = RedactionSettings()
    prices: dict[str, Price] = {}


def as_tuple(value: str | tuple[str, ...] | None) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else value or ()


def as_model(value: str | ModelSettings) -> ModelSettings:
    return ModelSettings(value) if isinstance(value, str) else value
