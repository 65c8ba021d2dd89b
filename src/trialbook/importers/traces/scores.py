"""Which scores say that an answer was bad."""

import re
from typing import Any

from trialbook.importers.traces.loose import Fields, first, number, objects

_HIGH_IS_BAD = re.compile("toxic|halluc|harm(?!less)|bias|violat|error|frustrat|inject", re.I)
_BAD_LABEL = re.compile("bad|fail(ed)?|false|incorrect|negative|wrong|no|.*down|dislike", re.I)


def low_scores(scores: Any) -> list[str]:
    """From a list of scores, or an object of names and values."""
    named = scores.items() if isinstance(scores, dict) else map(_named, objects(scores))
    return [f"{name} {value}" for name, value in named if _is_bad(str(name), value)]


def _named(score: Fields) -> tuple[Any, Any]:
    is_label = score.get("dataType") == "CATEGORICAL"
    value = first(score, "stringValue", "value") if is_label else score.get("value")
    return score.get("name") or "score", None if score.get("dataType") == "CORRECTION" else value


def _is_bad(name: str, value: Any) -> bool:
    """Beyond 1 the scale is unknown, so such a score says nothing."""
    if (read := number(value)) is None:
        return isinstance(value, str) and bool(_BAD_LABEL.fullmatch(value))
    return 0.5 < read <= 1 if _HIGH_IS_BAD.search(name) else read < 0.5
