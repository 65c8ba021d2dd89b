"""`init`: the first files of a real project. It never replaces a file."""

from collections.abc import Iterator
from pathlib import Path

_FILES = Path(__file__).parent / "starter_files"


def write_starter() -> Iterator[str]:
    evals = Path("evals")
    evals.mkdir(exist_ok=True)
    targets = {
        "cases.jsonl": next(evals.glob("cases.*"), evals / "cases.jsonl"),
        "trialbook.toml": Path("trialbook.toml"),
    }
    for name, target in targets.items():
        if target.exists():
            yield f"kept  {target}"
        else:
            target.write_bytes((_FILES / name).read_bytes())
            yield f"wrote {target}"
    yield """
Your agent's tools really run: a case that asks for a refund makes one, once for each repeat.
Point trialbook at a test system, and see `reset` in trialbook.toml.

Next, put your own cases in evals/, and then:
  export AGENT_URL=http://localhost:8000/
  trialbook check --call    # one reply, as it came and as it was read
  trialbook run"""
