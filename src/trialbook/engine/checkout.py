"""The agent as it was at another commit, in a clone of its own. The user's tree is only read."""

import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from trialbook.agents.choose import settings_for
from trialbook.engine.lending import Lender
from trialbook.records.errors import UsageError
from trialbook.records.settings import AgentSettings
from trialbook.suite.project import SETTINGS_FILE, Project
from trialbook.suite.settings_file import read_settings
from trialbook.system.git import ask_git
from trialbook.system.ports import PORT_VARIABLE

_NO_HOOKS = ("-c", "core.hooksPath=/dev/null")


class Checkout:
    def __init__(self, today: Project, top: Path, clone: Path) -> None:
        self._today, self._clone = today, clone
        self.root = clone / today.root.relative_to(top)
        self._lender = Lender(top, clone, self.root)

    def project_at(self, commit: str, name: str, agent: AgentSettings, *, tasks: bool) -> Project:
        """Checks the commit out. The project has one agent: by that commit's settings, or else by
        today's, which are `agent`. Raises UsageError if there is nothing to run."""
        clean = ("clean", "-ffdxq", *(f"--exclude=/{name}" for name in self._lender.names))
        for step in (clean, ("checkout", "--force", "--detach", commit)):
            if ask_git(self._clone, *_NO_HOOKS, *step) is None:
                raise UsageError(f"`git {step[0]}` failed")
        if not self.root.is_dir():
            raise UsageError("the project's folder did not exist yet")
        shutil.rmtree(self.root / "evals" / "tasks", ignore_errors=True)  # They hold the answers.
        if (self.root / SETTINGS_FILE).is_file():
            then = read_settings(self.root / SETTINGS_FILE).agents.get(name)
            agent = then if then and _is_in_the_tree(then) else agent
        settings = replace(self._today.settings, agents={name: self._isolated(agent, tasks)})
        return self._today._replace(root=self.root, settings=settings)

    def _isolated(self, agent: AgentSettings, tasks: bool) -> AgentSettings:
        # Only `start` is a place for an install step, which would alter an activated environment.
        enter = self._lender.lend(
            packages=bool(agent.start or agent.command), active=bool(agent.start)
        )
        if agent.python:
            host = shlex.join([sys.executable, "-P", "-m", "trialbook.agents.hosted", agent.python])
            agent = replace(
                agent, python=None, url=f"http://127.0.0.1:${{{PORT_VARIABLE}}}/", start=host
            )

        def in_clone(line: str | None) -> str | None:
            return line and f"{enter}; {line}"

        command = agent.command if tasks else in_clone(agent.command)  # A sandbox hides the tree.
        return replace(
            agent, start=in_clone(agent.start), reset=in_clone(agent.reset), command=command
        )


@contextmanager
def cloned(today: Project, top: Path) -> Iterator[Checkout]:
    with TemporaryDirectory(prefix="trialbook-bisect-", ignore_cleanup_errors=True) as folder:
        clone = Path(folder).resolve() / "tree"
        if ask_git(top, *_NO_HOOKS, "clone", "--shared", "--no-checkout", ".", str(clone)) is None:
            raise UsageError(f"`git clone` of {top} failed")
        yield Checkout(today, top, clone)


def bisectable(spec: str | None, today: Project) -> tuple[str, AgentSettings]:
    name, agent = settings_for(spec, today)
    if not _is_in_the_tree(agent):
        raise UsageError(
            "bisect must start the agent at each commit, and an address alone is the same agent "
            f'at all of them; add it to {SETTINGS_FILE} with url and start = "COMMAND"'
        )
    return name, agent


def _is_in_the_tree(agent: AgentSettings) -> bool:
    return agent.url is None or agent.start is not None
