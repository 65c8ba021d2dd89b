"""What a coding trial costs beyond its agent and checks, beside git's own way of doing it."""

import asyncio
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from trialbook.agents.coding.base import Coder
from trialbook.engine.workshop import Workshop
from trialbook.records.settings import SandboxSettings
from trialbook.redaction.secrets import Secrets
from trialbook.suite.cases import load_cases

FILES = 10_000
TIMES = 9
EDIT = "echo changed >> pkg1/module1.py; echo new > added.py"


def shell(line: str, folder: Path) -> None:
    subprocess.run(line, shell=True, cwd=folder, check=True, stdout=subprocess.DEVNULL)


def make_repository(repo: Path) -> None:
    for number in range(FILES):
        path = repo / f"pkg{number % 200}" / f"module{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"value_{number}_{line} = {line}\n" for line in range(100)))
    git = "git -c user.name=benchmark -c user.email=benchmark@example.com -c gc.auto=0"
    shell(f"{git} init -q; {git} add -A; {git} commit -qm Start; {git} gc -q", repo)


def by_git(repo: Path) -> float:
    start, clone = time.perf_counter(), repo.with_name("clone")
    shell(f"git clone -q . {clone} && cd {clone} && ({EDIT}) && git diff", repo)
    shutil.rmtree(clone)
    return time.perf_counter() - start


async def compare(repo: Path, overlay: bool) -> None:
    (planned,) = load_cases([{"prompt": "Edit.", "repo_ref": "HEAD", "check": "true"}], repo)
    task, coder = planned.case.task, Coder(None, EDIT, str(repo))
    assert task
    workshop = Workshop("bubblewrap", SandboxSettings(overlay=overlay), repo, [], Secrets())
    ours, whole, theirs = [], [], []
    for _ in range(TIMES + 1):
        start = time.perf_counter()
        work = (await workshop.attempt(coder, task, "Edit.", "trial", 60)).work
        ours.append(time.perf_counter() - start)
        assert work and len(work.files) == 2
        assert (await workshop.examine(task, "Edit.", work, {})).decision == "pass"
        whole.append(time.perf_counter() - start)
        theirs.append(by_git(repo))
    git = median(theirs)
    print(f"{'overlay' if workshop.states.sandbox.overlays else 'copy'}:")
    print(f"  git clone, diff and removal           {git * 1000:6.0f} ms")
    for name, times in (
        ("workspace, diff and clean-up", ours),
        ("with the checks' workspace too", whole),
    ):
        print(f"  {name:37} {(t := median(times[1:])) * 1000:6.0f} ms  {t / git:.2f} of git's")
    print(f"  the starting state, once              {ours[0] * 1000:6.0f} ms")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TRIALBOOK_CACHE"] = str(Path(scratch, "cache"))
        make_repository(repo := Path(scratch, "repo"))
        for overlay in (True, False):
            asyncio.run(compare(repo, overlay))


if __name__ == "__main__":
    main()
