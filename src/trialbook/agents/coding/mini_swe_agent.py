"""mini-swe-agent, read from the trajectory that it writes."""

import shlex
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from msgspec import structs

from trialbook.agents.coding.base import ApiError, Coder, Invocation
from trialbook.providers.usage import read_usage
from trialbook.records.errors import UsageError
from trialbook.records.outside_json import parse_json
from trialbook.records.trial import total_usage
from trialbook.workspace.files import read_file

PROGRAM = "mini"
INSTALL = "pipx install mini-swe-agent"

# With no price for a model it would crash; so it reports a cost of 0, which we read as unknown.
_SETTINGS = {
    "MSWEA_CONFIGURED": "true",
    "MSWEA_SILENT_STARTUP": "1",
    "MSWEA_COST_TRACKING": "ignore_errors",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
}
_GAVE_UP = ("LimitsExceeded", "TimeExceeded", "RepeatedFormatError", "ContextWindowExceededError")


def keys(model: str | None) -> tuple[str, ...]:
    return (f"{_provider(model)}_API_KEY",)


def variables(model: str | None) -> tuple[str, ...]:
    provider = _provider(model)
    return (f"{provider}_API_BASE", f"{provider}_BASE_URL", "MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT")


def invocation(program: str, coder: Coder, env: Mapping[str, str], out: str) -> Invocation:
    words = ["-y", "--exit-immediately", "-o", f"{out}/trajectory.json", "-m", coder.model or ""]
    line = f'task=$(cat); exec {shlex.join([program, *words, *coder.arguments])} -t "$task"'
    return Invocation(f"{line} </dev/null", _SETTINGS)


def reads(name: str, exists: Callable[[str], bool]) -> bool:
    return False


def read(printed: str, out: Path) -> dict[str, Any] | None:
    if (file := read_file(out, "trajectory.json")) is None:
        return None
    trajectory = parse_json(file.text)
    info, messages = trajectory["info"], trajectory["messages"]
    status, last = info.get("exit_status"), messages[-1]
    if status != "Submitted" and status not in _GAVE_UP:
        if str(last.get("content")).startswith("litellm."):
            refused = status in ("AuthenticationError", "PermissionDeniedError")
            raise ApiError(last["content"], key_refused=refused)
        return None
    turns = [message for message in messages if message.get("role") == "assistant"]
    results = {
        each.get("tool_call_id"): each.get("extra", {}).get("raw_output") for each in messages
    }
    responses = [turn["extra"].get("response") or {} for turn in turns]
    usage = total_usage(read_usage(response.get("usage")) for response in responses)
    return {
        "output": info.get("submission") or (turns and turns[-1].get("content")) or "",
        "tool_calls": [
            {
                "name": "bash",
                "arguments": {"command": action.get("command")},
                "result": results.get(action.get("tool_call_id", "")),
            }
            for turn in turns
            for action in turn["extra"].get("actions", ())
        ],
        "model": responses[-1].get("model") if responses else None,
        "version": info.get("mini_version"),
        "usage": usage and structs.asdict(usage),
        "cost": info["model_stats"].get("instance_cost") or None,
        "claimed_done": None if status == "Submitted" else False,
    }


def _provider(model: str | None) -> str:
    if not model:
        raise UsageError("mini-swe-agent needs a model, such as --model anthropic/claude-sonnet-5")
    named, slash, _ = model.partition("/")
    return named.upper() if slash else "ANTHROPIC" if "claude" in model else "OPENAI"
