"""Where coding trials are made and checked on one machine."""

import asyncio
import re
from collections.abc import Iterable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from pathlib import Path
from typing import Protocol

from trialbook.agents.coding.attempt import Attempted, CodingAgent
from trialbook.agents.coding.base import Coder
from trialbook.grading.tasks.exam import examine
from trialbook.grading.tasks.missing import lacks_program, mentions
from trialbook.records.base import digest, to_json
from trialbook.records.errors import Problems, UsageError, WorkspaceError
from trialbook.records.settings import SandboxSettings
from trialbook.records.task import File, SandboxKind, Task, Work, first_failed
from trialbook.records.trial import Problem
from trialbook.records.verdict import Verdict
from trialbook.redaction.secrets import Secrets
from trialbook.system.lines import simple_commands
from trialbook.system.ports import PORT_VARIABLE
from trialbook.system.variables import Variables
from trialbook.workspace.bubblewrap import Bubblewrap
from trialbook.workspace.cache import cache_folder, held, sweep
from trialbook.workspace.environment import registry_secrets
from trialbook.workspace.places import Sandbox
from trialbook.workspace.states import States
from trialbook.workspace.steps import run_commands
from trialbook.workspace.trees import export_tree
from trialbook.workspace.wrapper import Wrapper

_PROGRAM = re.compile(r"[A-Za-z_][\w-]*")
_SETS_PATH = re.compile(r"\bPATH=")


class Executor(Protocol):
    """Runs the two halves of a coding trial, here or on a cluster."""

    async def require(self, coder: Coder) -> None:
        """Raises UsageError if the agent cannot run."""

    async def attempt(
        self, coder: Coder, task: Task, prompt: str, trial_id: str, seconds: float
    ) -> Attempted: ...

    async def examine(
        self, task: Task, prompt: str, work: Work, hidden: Mapping[str, File]
    ) -> Verdict: ...

    async def close(self) -> None: ...


class Workshop:
    """`private` names what no sandbox may show, besides each task's repository."""

    def __init__(
        self,
        kind: SandboxKind,
        settings: SandboxSettings,
        root: Path,
        private: list[Path],
        secrets: Secrets,
    ) -> None:
        sweep(cache := cache_folder())
        sandbox: Sandbox
        if kind == "bubblewrap":
            sandbox = Bubblewrap(cache, [root, *private], overlay=settings.overlay)
        elif kind == "wrapper" and not settings.wrapper:
            raise UsageError("this run used a `wrapper`, which [sandbox] no longer names")
        else:
            sandbox = Wrapper(settings.wrapper if kind == "wrapper" else None)
        env = Variables("[sandbox]", secrets).expand_all(settings.env)
        for value in registry_secrets():
            secrets.add(value)
        paths = [(root / Path(path).expanduser()).resolve() for path in settings.paths]
        self.states = States(cache, sandbox, [kind, settings], env, paths)
        self._kind = kind
        self._secrets = secrets
        self._agents: dict[str, CodingAgent] = {}
        self._surveys: dict[tuple[Path, tuple[str, ...]], asyncio.Task[str | None]] = {}

    async def require(self, coder: Coder) -> None:
        self._agent(coder)

    async def attempt(
        self, coder: Coder, task: Task, prompt: str, trial_id: str, seconds: float
    ) -> Attempted:
        try:
            if missing := await self._missing_program(task, prompt):
                raise lacks_program(missing)
            async with self._own_ports(task, network=True):
                return await self._agent(coder).attempt(
                    self.states, task, prompt, trial_id, seconds
                )
        except (WorkspaceError, OSError) as error:
            return Attempted(error=Problem("harness", str(error)))

    async def examine(
        self, task: Task, prompt: str, work: Work, hidden: Mapping[str, File]
    ) -> Verdict:
        try:
            async with self._own_ports(task, network=task.exam.network):
                return await examine(self.states, task, prompt, work, hidden)
        except (WorkspaceError, OSError) as error:
            return Verdict("error", str(error), blame="harness")

    async def close(self) -> None:
        for survey in self._surveys.values():
            survey.cancel()
        await asyncio.gather(*self._surveys.values(), return_exceptions=True)
        await self.states.close()

    def _agent(self, coder: Coder) -> CodingAgent:
        if (key := digest(coder)) not in self._agents:
            self._agents[key] = CodingAgent(coder, self._secrets)
        return self._agents[key]

    def _own_ports(self, task: Task, *, network: bool) -> AbstractAsyncContextManager[None]:
        """On the machine's own network, two trials' services would answer each other's calls."""
        services = task.start.services
        is_apart = self._kind == "bubblewrap" and not network
        if is_apart or not services or PORT_VARIABLE in to_json(services):
            return nullcontext()
        return held(self.states.cache)

    async def _missing_program(self, task: Task, prompt: str) -> str | None:
        """Looks for the checks' programs before the agent is paid, unless it is to supply them."""
        state = await self.states.state_for(task)
        plain = (simple_commands(line) for line in task.exam.check if not _SETS_PATH.search(line))
        programs = (commands[0][0] for commands in plain if commands)
        names = tuple(
            name for name in programs if _PROGRAM.fullmatch(name) and not mentions(prompt, name)
        )
        if task.exam.expect or not names:
            return None

        async def survey() -> str | None:
            async with self.states.workspace(task, state) as place:
                access = self.states.access(network=False, seconds=60)
                lines = [f"command -v {name}" for name in names]
                failed = first_failed(await run_commands(self.states.sandbox, place, access, lines))
            return failed.line.rpartition(" ")[2] if failed else None

        if (key := (state.folder, names)) not in self._surveys:
            self._surveys[key] = asyncio.create_task(survey())
        return await asyncio.shield(self._surveys[key])


def export_trees(tasks: Iterable[Task]) -> None:
    """Raises UsageError for each starting tree that cannot be had whole."""
    cache, problems = cache_folder(), Problems()
    for task in {task.start.tree: task for task in tasks}.values():
        with problems.gathered():
            try:
                export_tree(cache, task)
            except WorkspaceError as error:
                raise UsageError(f"the task {Path(task.folder).name}: {error}") from None
    problems.raise_any()
