"""Token counts, whose meaning differs between providers."""

from typing import Any

from trialbook.records.trial import Usage

_MOST_TOKENS = 10**12


def read_usage(usage: Any) -> Usage | None:
    """None unless both input and output are counted: missing usage is unknown, not zero."""
    given = _count(usage, "input_tokens", "prompt_tokens")
    output = _count(usage, "output_tokens", "completion_tokens")
    if given is None or output is None:
        return None
    # Anthropic counts cached tokens beside the input; the others count them within it.
    read_beside = _count(usage, "cache_read_input_tokens") or 0
    written_beside = _count(usage, "cache_creation_input_tokens") or 0
    if "prompt_tokens" not in usage and (read_beside or written_beside):
        return Usage(given + read_beside + written_beside, output, read_beside, written_beside)
    details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details") or usage
    read = min(given, _count(details, "cached_tokens", "cache_read_tokens") or 0)
    written = min(given - read, _count(details, "cache_write_tokens") or 0)
    return Usage(given, output, read, written)


def _count(counts: Any, *names: str) -> int | None:
    for name in names if isinstance(counts, dict) else ():
        value = counts.get(name)
        if type(value) in (int, float) and 0 <= value < _MOST_TOKENS:
            return int(value)
    return None
