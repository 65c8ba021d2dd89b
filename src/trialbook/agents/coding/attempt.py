"""One attempt of a coding agent at a task, from a fresh workspace to the diff that it left."""

import asyncio
import os
import re
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from trialbook.agents.coding.base import ApiError, Coder, Invocation
from trialbook.agents.coding.own_program import own_program
from trialbook.agents.coding.presets import preset_named, program_of, variables_of
from trialbook.records.base import Record
from trialbook.records.errors import CallError, describe
from trialbook.records.limits import clip
from trialbook.records.task import CommandRun, File, Task, Work
from trialbook.records.trial import Problem
from trialbook.redaction.secrets import Secrets, names_a_secret
from trialbook.system.variables import Variables
from trialbook.workspace.diffs import work_in
from trialbook.workspace.files import current_file, lay, write_file
from trialbook.workspace.places import Place
from trialbook.workspace.programs import is_within, needed_by
from trialbook.workspace.states import States
from trialbook.workspace.steps import run_agent

_INSTRUCTIONS = ("AGENTS.md", "CLAUDE.md")
_SET_INSIDE = ("HOME", "PATH", "PWD", "TMPDIR", "USER")
_LONGEST_RESULT = 10_000


class Attempted(Record, frozen=True):
    """`answer` is a preset's reply, or what was printed by a command or until the time ran out."""

    seconds: float = 0.0
    answer: Any = None
    work: Work | None = None
    error: Problem | None = None
    exit_code: int | None = None
    key_refused: bool = False


class CodingAgent:
    """Raises NotSetError at once if this machine lacks the program, its login or a variable."""

    def __init__(self, coder: Coder, secrets: Secrets) -> None:
        self._coder = coder
        self._preset = preset_named(coder.preset) if coder.preset else None
        root = Path(coder.root)
        self._env: dict[str, str] = Variables("the agent", secrets).expand_all(coder.env)
        if self._preset:
            program = program_of(coder, self._preset)
            self._line, files = str(program), [program]
            self._env = variables_of(coder, self._preset, self._env)
        else:
            self._line, files, own = own_program(coder.line, root)
            named = set(re.findall(r"\$\{?([A-Za-z_]\w*)", coder.line)) - set(_SET_INSIDE)
            self._env = own | {n: os.environ[n] for n in named & os.environ.keys()} | self._env
        for name in filter(names_a_secret, self._env):
            secrets.add(self._env[name])
        self._paths = [(root / Path(path).expanduser()).resolve() for path in coder.paths]
        for file in files:
            is_source = file.is_dir() or file.suffix in (".py", ".sh", ".json")
            self._paths += [file] if is_source else [file, *needed_by(file, [Path.home(), root])]

    async def attempt(
        self, states: States, task: Task, prompt: str, trial_id: str, seconds: float
    ) -> Attempted:
        """Raises WorkspaceError where the task or the harness is at fault."""
        state, laid = await states.state_for(task), self._coder.files
        async with states.workspace(task, state) as place:
            lay(place, laid)
            invocation = self._invocation(states, place)
            for name, text in invocation.home.items():
                write_file(place.folder / "home", name, File(text.encode()))
            env = {**invocation.env, **self._env, "TRIALBOOK_TRIAL": trial_id}
            access = states.access(network=True, seconds=seconds, env=env, paths=self._paths)
            given = "\n\n".join([*self._unread_instructions(place), prompt])
            ran = await run_agent(states.sandbox, place, access, invocation.line, given)
            (run,) = ran.commands
            attempted = self._read(run, ran.errors, place)
            try:
                work = await asyncio.to_thread(work_in, state, place, laid)
            except CallError as error:
                return replace(attempted, error=Problem("agent", str(error)))
        return replace(attempted, work=replace(work, timed_out=run.exit_code is None))

    def _invocation(self, states: States, place: Place) -> Invocation:
        if self._preset is None:
            return Invocation(self._line)
        out = states.sandbox.inside(place, "out")
        return self._preset.invocation(self._line, self._coder, self._env, out)

    def _unread_instructions(self, place: Place) -> list[str]:
        """Laid-in instructions that the program would pass over go before the prompt."""
        if self._preset is None:
            return []
        workdir = place.task.start.workdir
        return [
            f"Instructions from {path}:\n\n{file.text.strip()}"
            for path, file in self._coder.files.items()
            if path.rpartition("/")[2] in _INSTRUCTIONS
            and (
                workdir
                or path not in _INSTRUCTIONS
                or not self._preset.reads(path, lambda name: bool(current_file(place, name)))
            )
        ]

    def _read(self, run: CommandRun, errors: str, place: Place) -> Attempted:
        ended = Attempted(run.seconds, exit_code=run.exit_code)
        if run.exit_code is None:
            return replace(ended, answer=(run.output or errors)[-_LONGEST_RESULT:])
        answer: Any = run.output
        if self._preset:
            try:
                answer = self._preset.read(run.output, place.folder / "out")
            except ApiError as error:
                problem = Problem("harness", str(error))
                return replace(ended, error=problem, key_refused=error.key_refused)
            except (LookupError, TypeError, AttributeError, ValueError) as error:
                cause = f"cannot read what {self._coder.preset} reported: {describe(error)}"
                return replace(ended, error=Problem("harness", cause))
        if answer is None or (run.exit_code and not self._preset):
            last = " | ".join((errors or run.output).strip().splitlines()[-3:])
            cause = f"exit code {run.exit_code}" if run.exit_code else "it ended with no result"
            told = f"{cause}: {last}{self._remedy(last)}" if last else cause
            return replace(ended, error=Problem("agent", told))
        for call in answer["tool_calls"] if self._preset else ():
            if len(result := str(call.get("result"))) > _LONGEST_RESULT:
                call["result"] = clip(result, _LONGEST_RESULT)
        return replace(ended, answer=answer)

    def _remedy(self, complaint: str) -> str:
        """For a key or a file that the agent has on this machine, and lacks in its sandbox."""
        for name in re.findall(r"\b[A-Z][A-Z0-9_]+\b", complaint):
            if names_a_secret(name) and name in os.environ and name not in self._env:
                return f" (the sandbox hides {name}; name it in the agent's `env`)"
        for path in map(Path, re.findall(rf"{re.escape(self._coder.root)}/[\w./-]*\w", complaint)):
            if os.path.lexists(path) and not is_within(path, self._paths):
                return f" (the sandbox hides {path.name}; name it in the agent's `paths`)"
        return ""
