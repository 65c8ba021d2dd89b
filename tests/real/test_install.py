"""The package as others install it. This needs the package index, and the changes committed."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_and_init_work_when_installed_outside_the_checkout(tmp_path, source):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    programs = tmp_path / "venv" / "bin"

    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    run(sys.executable, "-m", "venv", "venv")
    package = f"git+{CHECKOUT.as_uri()}"
    if source == "wheel":
        run(programs / "pip", "wheel", "--no-deps", CHECKOUT)
        (package,) = tmp_path.glob("trialbook-*.whl")
    run(programs / "pip", "install", package)

    assert "tool not called: create_refund" in run(programs / "trialbook", "demo", "shop")
    run(programs / "trialbook", "init")
    assert run(programs / "trialbook", "check").startswith("ok: ")
    assert str(tmp_path) in run(programs / "python", "-c", "import trialbook as t; print(t)")
