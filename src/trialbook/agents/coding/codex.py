"""Codex, read from its stream of JSON events."""

import re
import shlex
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from trialbook.agents.coding.base import ApiError, Coder, Invocation, events_in
from trialbook.records.base import to_json
from trialbook.workspace.files import read_file

PROGRAM = "codex"
INSTALL = "npm install -g @openai/codex"

# Left on, unbounded retries would wait for a dead endpoint until the time is up.
_CONFIG = """\
model_provider = "trialbook"
approval_policy = "never"
check_for_update_on_startup = false
project_doc_max_bytes = 10000000
analytics.enabled = false
feedback.enabled = false

[features]
apps = false
plugins = false
remote_plugin = false
daemon_auto_start = false
daemon_updates = false
unbounded_connection_retries = false

[model_providers.trialbook]
name = "OpenAI"
base_url = {url}
env_key = "{key}"
wire_api = "responses"
"""
_NOT_TOOLS = ("agent_message", "reasoning", "error", "todo_list")


def keys(model: str | None) -> tuple[str, ...]:
    return ("OPENAI_API_KEY", "CODEX_API_KEY")


def variables(model: str | None) -> tuple[str, ...]:
    return ("OPENAI_BASE_URL",)


def invocation(program: str, coder: Coder, env: Mapping[str, str], out: str) -> Invocation:
    # With no -s it refuses every edit, records none, and exits 0.
    words = ["exec", "--json", "--ephemeral", "--skip-git-repo-check", "-s", "danger-full-access"]
    words += ["--model", coder.model] if coder.model else []
    version = f"{shlex.quote(program)} --version </dev/null >{shlex.quote(out)}/version"
    line = f"{version}; exec {shlex.join([program, *words, *coder.arguments, '-'])}"
    url = env.get("OPENAI_BASE_URL") or "https://api.openai.com/v1"
    config = _CONFIG.format(url=to_json(url), key=next(key for key in keys(None) if key in env))
    return Invocation(line, home={".codex/config.toml": config})


def reads(name: str, exists: Callable[[str], bool]) -> bool:
    return name == "AGENTS.md" and not exists("AGENTS.override.md")


def read(printed: str, out: Path) -> dict[str, Any] | None:
    events = list(events_in(printed))
    ends = [event for event in events if event.get("type") in ("turn.completed", "turn.failed")]
    if not ends:
        return None
    if ends[-1]["type"] == "turn.failed":
        message = str(ends[-1].get("error", {}).get("message"))
        raise ApiError(message, key_refused=bool(re.search(r"status:? 40[13]\b", message)))
    items = [event["item"] for event in events if event.get("type") == "item.completed"]
    messages = [item.get("text") for item in items if item.get("type") == "agent_message"]
    usage = ends[-1].get("usage") or {}
    cached = {
        "cached_tokens": usage.get("cached_input_tokens"),
        "cache_write_tokens": usage.get("cache_write_input_tokens"),
    }
    version = read_file(out, "version")
    return {
        "output": messages[-1] if messages else "",
        "tool_calls": [_tool_call(item) for item in items if item.get("type") not in _NOT_TOOLS],
        "version": version and version.text.strip().rpartition(" ")[2],
        "usage": usage | cached,
    }


def _tool_call(item: dict[str, Any]) -> dict[str, Any]:
    arguments = {
        key: item[key] for key in ("command", "changes", "query", "arguments") if key in item
    }
    result = item.get("aggregated_output", item.get("result"))
    return {"name": item.get("tool") or item["type"], "arguments": arguments, "result": result}
