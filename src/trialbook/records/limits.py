"""The stated limits. docs/limits.md lists them for users."""

from trialbook.records.errors import CallError

MAX_REPLY_BYTES = 10_000_000
MAX_SUITE_BYTES = 256_000_000
MAX_WATCHED_BYTES = 10_000_000
MAX_NESTING = 100
MAX_EXPECTED_CALLS = 200
MAX_TURNS = 200
MAX_REPEATS = 1_000
MAX_CONCURRENCY = 1_000
MAX_TRIALS = 5_000_000
MAX_REASON_CHARS = 600
MAX_RAW_VERDICT_CHARS = 20_000
MAX_PATTERN_SECONDS = 5
MAX_CHANGED_FILES = 10_000
MAX_CHANGED_BYTES = 200_000_000
MAX_DIFF_BYTES = 20_000_000
MAX_HIDDEN_BYTES = 100_000_000
MAX_TRANSCRIPT_BYTES = 100_000_000
MAX_COMMAND_OUTPUT_BYTES = 50_000


def reply_too_large() -> CallError:
    return CallError(f"the reply is larger than the limit of {MAX_REPLY_BYTES // 10**6} MB")


def clip(text: str, most: int = MAX_REASON_CHARS) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
