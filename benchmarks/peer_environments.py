"""The peers, each in an environment of its own, kept between runs in a cache folder."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "trialbook", "peers")
# As in requirements-dev.txt, so that everyone makes its calls through the same code.
_AGENT_CLIENT = "aiohttp==3.14.5"
_JUDGE_CLIENT = "anthropic==2.25.0"


class Peer(NamedTuple):
    package: str
    version: str
    script: str


PEERS = {
    "pydantic-evals": Peer("pydantic-evals", "2.85.0", "with_pydantic_evals.py"),
    "DeepEval": Peer("deepeval", "4.3.7", "with_deepeval.py"),
    "Inspect": Peer("inspect-ai", "0.3.299", "with_inspect.py"),
}


def python_of(peer: Peer, *, judged: bool) -> Path:
    """Some peers import the judge's SDK whenever it is there, so only one job gets to see it."""
    return CACHE / f"{peer.package}-{peer.version}{'-judged' * judged}" / "bin" / "python"


def install(peer: Peer, *, judged: bool) -> None:
    python = python_of(peer, judged=judged)
    packages = [f"{peer.package}=={peer.version}", _AGENT_CLIENT, *[_JUDGE_CLIENT] * judged]
    receipt = python.parents[1] / "installed.txt"
    if receipt.exists() and receipt.read_text().split() == packages:
        return
    print("installing", *packages, file=sys.stderr)
    subprocess.run([sys.executable, "-m", "venv", "--clear", python.parents[1]], check=True)
    # pip compiles the bytecode, which a peer's first start would otherwise pay for.
    subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
    receipt.write_text("\n".join(packages))
