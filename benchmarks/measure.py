"""Timing a whole process, from its start to its exit."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

TRIALBOOK = str(Path(sys.executable).with_name("trialbook"))


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    printed: str = ""

    @property
    def cell(self) -> str:
        return f"{self.seconds:.2f} / {self.megabytes:.0f}"


def measure(
    command: Sequence[str], folder: str | Path, env: Mapping[str, str] = {}, *, inherit: bool = True
) -> Measured:
    # Installed programs run from compiled bytecode.
    left_out = ("PYTHONDONTWRITEBYTECODE", "TRIALBOOK_DB")
    inherited = {k: v for k, v in os.environ.items() if inherit and k not in left_out}
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=inherited | dict(env), stdout=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return Measured(seconds, peak_bytes / 1e6, output.read())


def typical(series: Sequence[Measured]) -> Measured:
    return Measured(median(m.seconds for m in series), median(m.megabytes for m in series))
