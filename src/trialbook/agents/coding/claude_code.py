"""Claude Code, read from its stream of JSON events."""

import shlex
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from trialbook.agents.coding.base import ApiError, Coder, Invocation, events_in

PROGRAM = "claude"
INSTALL = "npm install -g @anthropic-ai/claude-code"

_QUIET = (
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "DISABLE_AUTOUPDATER",
    "DISABLE_TELEMETRY",
    "DISABLE_ERROR_REPORTING",
)
_OWN_INSTRUCTIONS = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_TOKENS = {
    "input_tokens": "inputTokens",
    "output_tokens": "outputTokens",
    "cache_read_input_tokens": "cacheReadInputTokens",
    "cache_creation_input_tokens": "cacheCreationInputTokens",
}


def keys(model: str | None) -> tuple[str, ...]:
    return (
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
        "CLAUDE_CODE_OAUTH_TOKEN",
        "CLAUDE_CODE_USE_BEDROCK",
        "CLAUDE_CODE_USE_VERTEX",
    )


def variables(model: str | None) -> tuple[str, ...]:
    return ("ANTHROPIC_BASE_URL", "ANTHROPIC_MODEL", "CLAUDE_CODE_MAX_RETRIES")


def invocation(program: str, coder: Coder, env: Mapping[str, str], out: str) -> Invocation:
    words = ["-p", "--output-format", "stream-json", "--verbose", "--no-session-persistence"]
    words += ["--dangerously-skip-permissions"]
    words += ["--model", coder.model] if coder.model else []
    # As root, it skips its questions only when told that it is in a sandbox.
    return Invocation(
        shlex.join([program, *words, *coder.arguments]), dict.fromkeys((*_QUIET, "IS_SANDBOX"), "1")
    )


def reads(name: str, exists: Callable[[str], bool]) -> bool:
    return name == "CLAUDE.md" or not any(map(exists, _OWN_INSTRUCTIONS))


def read(printed: str, out: Path) -> dict[str, Any] | None:
    events = list(events_in(printed))
    if (result := next((e for e in reversed(events) if e.get("type") == "result"), None)) is None:
        return None
    # An API failure has the subtype "success".
    if result.get("terminal_reason") == "api_error" or result.get("api_error_status"):
        raise ApiError(
            str(result.get("result")), key_refused=result.get("api_error_status") in (401, 403)
        )
    start = next((event for event in events if event.get("subtype") == "init"), {})
    models = list((result.get("modelUsage") or {}).values())
    usage = {ours: sum(each.get(theirs, 0) for each in models) for ours, theirs in _TOKENS.items()}
    is_guessed = any(each.get("costBasis") == "unknown" for each in models)
    gave_up = result.get("is_error") or result.get("subtype") != "success"
    return {
        "output": result.get("result") or "",
        "tool_calls": _tool_calls(events),
        "model": start.get("model"),
        "version": start.get("claude_code_version"),
        "usage": usage if models else result.get("usage"),
        "cost": None if is_guessed else result.get("total_cost_usd"),
        "claimed_done": False if gave_up else None,
    }


def _tool_calls(events: list[dict[str, Any]]) -> list[dict[str, Any]]:
    calls: list[dict[str, Any]] = []
    by_id = {}
    for event in events:
        content = (
            event["message"].get("content") if event.get("type") in ("assistant", "user") else None
        )
        for block in content if isinstance(content, list) else ():
            if block.get("type") == "tool_use":
                calls.append({"name": block["name"], "arguments": block.get("input")})
                by_id[block.get("id")] = calls[-1]
            elif block.get("type") == "tool_result" and block.get("tool_use_id") in by_id:
                by_id[block["tool_use_id"]]["result"] = block.get("content")
    return calls
