"""An agent that is a shell line: the input on standard input, the reply on standard output."""

import os
import re
import signal
import sys
from contextlib import suppress
from pathlib import Path

from trialbook.agents.base import Request
from trialbook.agents.reply import ReplyReader
from trialbook.records.base import to_json
from trialbook.records.errors import CallError, UnreachableError
from trialbook.records.limits import reply_too_large
from trialbook.records.outside_json import parse_json
from trialbook.records.trial import Reply
from trialbook.system.calls import body_as_json
from trialbook.system.shell import started

SHELL_CANNOT_RUN = (126, 127)
_PYTHON_REPLY = re.compile(r"\{'(output|tool_calls)': ")


class CommandAgent:
    def __init__(self, line: str, folder: Path, env: dict[str, str], reader: ReplyReader) -> None:
        self._line = line
        self._folder = folder
        self._env = env
        self._reader = reader
        self._has_run = False

    async def open(self) -> None:
        pass

    async def send(self, request: Request) -> object:
        given = request.messages or request.input
        stdin = (given if isinstance(given, str) else to_json(given)).encode()
        ids = {"TRIALBOOK_TRIAL": request.id, "TRIALBOOK_SESSION_ID": request.session_id}
        older = _process_ids()
        async with started(self._line, self._folder, stdin=stdin, env=self._env | ids) as process:
            try:
                await process.ended.wait()
            finally:
                process.signal(signal.SIGKILL)
                _kill_strays(request.id, _process_ids() - older)
        if process.flooded:
            raise reply_too_large()
        if process.exit_code in SHELL_CANNOT_RUN and not self._has_run:
            raise UnreachableError(f"cannot start the command: {process.failure()}")
        self._has_run = True
        if process.exit_code != 0:
            raise CallError(process.failure())
        return process.stdout.decode(errors="replace").removeprefix("\ufeff")

    async def read(self, answer: object) -> Reply:
        return await read_printed(str(answer), self._reader)

    async def close(self) -> None:
        pass


def _process_ids() -> set[str]:
    """Empty except on Linux."""
    listed = os.listdir("/proc") if sys.platform == "linux" else []  # noqa: PTH208
    return set(filter(str.isdigit, listed))


def _kill_strays(turn_id: str, candidates: set[str]) -> None:
    """A child that left the process group still has its turn's id in its environment."""
    mark = f"TRIALBOOK_TRIAL={turn_id}".encode()
    for pid in candidates:
        with suppress(OSError):
            if mark in Path("/proc", pid, "environ").read_bytes().split(b"\0"):
                os.kill(int(pid), signal.SIGKILL)


async def read_printed(printed: str, reader: ReplyReader) -> Reply:
    if not printed.strip():
        raise CallError("the command printed nothing")
    if reader.paths:
        return await reader.read(body_as_json(printed))
    # The object may follow lines of logging, on one line or indented over several.
    last_line = printed.rstrip().rpartition("\n")[2]
    last_object = printed[printed.rfind("\n{") + 1 :]
    for candidate in (printed, last_line, last_object):
        with suppress(ValueError):
            value = parse_json(candidate)
            if isinstance(value, dict) and ("output" in value or "tool_calls" in value):
                return await reader.read(value)
    if _PYTHON_REPLY.match(last_object):
        # As text, a phrase in a tool's result would count as part of the answer.
        raise CallError("the command printed a Python dict; print json.dumps(reply) instead")
    return await reader.read({"output": printed.removesuffix("\n").removesuffix("\r")})
