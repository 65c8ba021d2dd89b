"""The agent as it was at another commit, in a clone of its own. The user's tree is only read."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from trialbook.agents.choose import settings_for
from trialbook.records.errors import RunStopped, UsageError, describe
from trialbook.records.settings import AgentSettings
from trialbook.suite.project import SETTINGS_FILE, Project
from trialbook.suite.settings_file import read_settings
from trialbook.system.git import ask_git
from trialbook.system.ports import PORT_VARIABLE

# What an agent needs and git does not hold. Build output is not among it: that would be today's.
_LENT = (".env", ".venv", "venv", "node_modules")
_NO_HOOKS = ("-c", "core.hooksPath=/dev/null")


class Checkout:
    def __init__(self, today: Project, top: Path, clone: Path) -> None:
        self._today, self._top, self._clone = today, top, clone
        self.root = clone / today.root.relative_to(top)

    def project_at(self, commit: str, name: str, agent: AgentSettings, *, tasks: bool) -> Project:
        """Checks the commit out. The project has one agent: by that commit's settings, or else by
        today's, which are `agent`. Raises UsageError if there is nothing to run."""
        clean = ("clean", "-ffdxq", *(f"--exclude={each}" for each in _LENT))
        for step in (clean, ("checkout", "--force", "--detach", commit)):
            if ask_git(self._clone, *_NO_HOOKS, *step) is None:
                raise UsageError(f"`git {step[0]}` failed")
        if not self.root.is_dir():
            raise UsageError("the project's folder did not exist yet")
        shutil.rmtree(self.root / "evals" / "tasks", ignore_errors=True)  # They hold the answers.
        if (self.root / SETTINGS_FILE).is_file():
            then = read_settings(self.root / SETTINGS_FILE).agents.get(name)
            agent = then if then and _is_in_the_tree(then) else agent
        self._lend(_LENT if agent.start or agent.command else _LENT[:1])
        settings = replace(self._today.settings, agents={name: self._isolated(agent, tasks)})
        return self._today._replace(root=self.root, settings=settings)

    def _lend(self, names: Sequence[str]) -> None:
        """Copies, made once. Through a link, `npm ci` or `uv run` would rewrite the user's own,
        and a workspace package in node_modules would be today's at every commit."""
        for source, target in {self._top: self._clone, self._today.root: self.root}.items():
            for name in (name for name in names if not os.path.lexists(target / name)):
                try:
                    if (source / name).is_dir():
                        shutil.copytree(source / name, target / name, symlinks=True)
                    elif (source / name).is_file():
                        shutil.copy(source / name, target / name)
                except OSError as error:
                    raise RunStopped(f"{name} could not be copied: {describe(error)}") from None

    def _isolated(self, agent: AgentSettings, tasks: bool) -> AgentSettings:
        if agent.python:
            host = shlex.join([sys.executable, "-m", "trialbook.agents.hosted", agent.python])
            agent = replace(
                agent, python=None, url=f"http://127.0.0.1:${{{PORT_VARIABLE}}}/", start=host
            )
        # An editable install points at the user's tree, whose code would run at every commit.
        ours = shlex.quote(f"{self.root}:{self.root / 'src'}")
        first = f'export PYTHONPATH={ours}"$(printenv PYTHONPATH | sed s/^/:/)"; '
        command = agent.command if tasks else agent.command and first + agent.command
        return replace(agent, start=agent.start and first + agent.start, command=command)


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
