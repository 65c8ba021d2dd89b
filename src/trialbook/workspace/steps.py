"""Running a task's services and then its commands, in order, in one sandbox."""

import asyncio
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from time import perf_counter
from typing import NamedTuple

from msgspec.structs import replace

from trialbook.records.errors import WorkspaceError
from trialbook.records.limits import MAX_COMMAND_OUTPUT_BYTES, MAX_TRANSCRIPT_BYTES
from trialbook.records.task import CommandRun, Service
from trialbook.system.ports import PORT_VARIABLE, free_port
from trialbook.system.shell import Process, started, wait_at_most
from trialbook.workspace.environment import usual_variables
from trialbook.workspace.places import Access, Place, Sandbox

_START_SECONDS = 120.0
# A mark may arrive in two pieces, and is no longer than this.
_MARK_BYTES = 64
# A service is up once `ready` succeeds. With no `ready`: once its line has ended, or it has been
# listening for a second, or 20 s have passed.
_SERVICES = r"""
listening() {
  ls -l /proc/[0-9]*/fd 2>/dev/null | sed -n 's/.*socket:\[\(.*\)\]/\1/p' >"$out/sockets"
  cat /proc/net/tcp /proc/net/tcp6 /proc/net/unix 2>/dev/null |
    grep -e ' 0A ' -e ' 00010000 ' | grep -cwFf "$out/sockets"
}
service() {
  before=$(listening); waited=0; heard=0; ended="$out/service-$1.exit"; rm -f "$ended"
  ("$shell" -e "$scripts/service-$1"; echo $? >"$ended") </dev/null >"$out/service-$1.log" 2>&1 &
  while :; do
    code=$(cat "$ended" 2>/dev/null)
    if [ "${code:-0}" != 0 ]; then
      echo "service $1 failed: $(tail -n 5 "$out/service-$1.log")" >&2; exit 1
    elif [ -s "$scripts/ready-$1" ]; then
      "$shell" "$scripts/ready-$1" </dev/null >/dev/null 2>&1 && return
    else
      [ "$(listening)" != "$before" ] && heard=$((heard + 1))
      [ -n "$code" ] || [ $heard -gt 10 ] || [ $waited -gt 200 ] && return
    fi
    waited=$((waited + 1)); sleep 0.1
  done
}
"""


class Ran(NamedTuple):
    """`errors` is the end of the error output, where that is kept apart."""

    commands: list[CommandRun]
    errors: str


async def run_commands(
    sandbox: Sandbox,
    place: Place,
    access: Access,
    lines: Sequence[str],
    *,
    services: bool = False,
    keep_going: bool = False,
) -> list[CommandRun]:
    """A task's own lines, which fail at their first failing part. Stops at the first that fails."""
    step = '"$shell" $strict "$scripts/{}" </dev/null 2>&1'
    script = _Script(sandbox, place, lines, step, services=services, keep_going=keep_going)
    return (await script.run(access, b"", MAX_COMMAND_OUTPUT_BYTES)).commands


async def run_agent(sandbox: Sandbox, place: Place, access: Access, line: str, stdin: str) -> Ran:
    script = _Script(sandbox, place, [line], 'sh "$scripts/{}"', services=True, keep_going=False)
    return await script.run(access, stdin.encode(), MAX_TRANSCRIPT_BYTES)


class _Script:
    def __init__(
        self,
        sandbox: Sandbox,
        place: Place,
        lines: Sequence[str],
        step: str,
        *,
        services: bool,
        keep_going: bool,
    ) -> None:
        self._sandbox = sandbox
        self._place = place
        self._lines = lines
        self._step = step
        self._services: Sequence[Service] = place.task.start.services if services else ()
        self._keep_going = keep_going
        self._mark = os.urandom(16).hex()

    async def run(self, access: Access, stdin: bytes, kept: int) -> Ran:
        sandbox, place = self._sandbox, self._place
        self._write()
        env = usual_variables(network=access.network) | dict(access.env)
        if self._services:
            env[PORT_VARIABLE] = str(free_port())
        words, env = sandbox.command(place, access, env)
        line = shlex.join(["exec", *words, "/bin/sh", f"{sandbox.inside(place, 'scripts')}/main"])
        output = _Output(self._mark, kept)
        async with started(line, place.folder, stdin=stdin, only=env, process=output):
            await wait_at_most(output.begun, _START_SECONDS)
            if output.begun.is_set():
                await wait_at_most(output.ended, access.seconds)
            in_time = output.ended.is_set()
        errors = output.stderr.decode(errors="replace")
        if not output.steps:
            late = f"not up after {_START_SECONDS:g} s"
            cause = " | ".join(errors.strip().splitlines()[-6:]) if in_time else late
            raise WorkspaceError(f"the sandbox or its services did not start: {cause}")
        return Ran(self._commands(output, in_time), errors)

    def _commands(self, output: _Output, in_time: bool) -> list[CommandRun]:
        steps = output.steps[1:]  # The first is the start of the sandbox and its services.
        ended_itself = steps and steps[-1].exit_code != 0 and not self._keep_going
        if not ended_itself and len(steps) < len(self._lines):
            steps.append(output.step((output.exit_code or 1) if in_time else None))
        elif not ended_itself and in_time and output.exit_code != 0:
            # The marks can be forged from inside; the script's own exit code cannot.
            steps[-1] = replace(steps[-1], exit_code=output.exit_code)
        return [replace(step, line=line) for line, step in zip(self._lines, steps, strict=False)]

    def _write(self) -> None:
        files = {"main": "\n".join(self._main())}
        files |= {f"step-{number}": line for number, line in enumerate(self._lines, 1)}
        for number, service in enumerate(self._services, 1):
            files |= {f"service-{number}": service.start, f"ready-{number}": service.ready}
        for name, text in files.items():
            (self._place.folder / "scripts" / name).write_bytes(os.fsencode(text))

    def _main(self) -> Iterator[str]:
        sandbox, place = self._sandbox, self._place
        for variable, part in (("top", "workspace"), ("HOME", "home"), ("TMPDIR", "tmp")):
            yield f"{variable}={shlex.quote(sandbox.inside(place, part))}"
        for part in ("scripts", "out"):
            yield f"{part}={shlex.quote(sandbox.inside(place, part))}"
        yield f'cd "$top"/{shlex.quote(place.task.start.workdir or ".")} || exit'
        yield f"PATH={sandbox.search_path(place)}"
        yield "shell=$(command -v bash) && strict='-e -o pipefail' || shell=sh strict=-e"
        yield 'PATH="$PWD/.venv/bin:$top/.venv/bin:$PWD/node_modules/.bin:$HOME/.local/bin:$PATH"'
        yield "export HOME TMPDIR PATH"
        if self._services:
            yield _SERVICES
            yield from (f"service {number}" for number in range(1, len(self._services) + 1))
        yield f"echo {self._mark} 0"
        for number in range(1, len(self._lines) + 1):
            yield self._step.format(f"step-{number}") + f"; code=$?; echo {self._mark} $code"
            if not self._keep_going:
                yield "[ $code = 0 ] || exit $code"
        yield ""


class _Output(Process):
    """Splits the output at the script's marks, keeping the end of each part."""

    def __init__(self, mark: str, kept: int) -> None:
        super().__init__()
        self.steps: list[CommandRun] = []
        self.begun = asyncio.Event()
        self._mark = re.compile(mark.encode() + rb" (\d{1,3})\n")
        self._kept = kept
        self._since = perf_counter()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            return super().pipe_data_received(fd, data)
        searched = max(0, len(self.stdout) - _MARK_BYTES)
        self.stdout += data
        while found := self._mark.search(self.stdout, searched):
            code, rest, searched = int(found[1]), self.stdout[found.end() :], 0
            del self.stdout[found.start() :]
            self.steps.append(self.step(code))
            self.stdout = rest
            self.begun.set()
        del self.stdout[: -self._kept - _MARK_BYTES]

    def process_exited(self) -> None:
        super().process_exited()
        self.begun.set()

    def step(self, exit_code: int | None) -> CommandRun:
        before, self._since = self._since, perf_counter()
        cut = "…" if len(self.stdout) > self._kept else ""
        text = cut + self.stdout[-self._kept :].decode(errors="replace")
        return CommandRun("", exit_code, text, round(self._since - before, 3))
