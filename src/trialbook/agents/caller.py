"""Putting a case to an agent. Only what the agent did not process is ever sent again."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from time import perf_counter

from trialbook.agents.base import Request, UnusableReplyError
from trialbook.agents.choose import AgentSetup
from trialbook.agents.launch import launched
from trialbook.records.base import now
from trialbook.records.case import Case, Message
from trialbook.records.errors import CallError, KeyRefusedError, RunStopped, UnreachableError
from trialbook.records.trial import Problem, Reply, Trial, UserSide, total_cost, total_usage
from trialbook.system.calls import within
from trialbook.system.shell import output_of
from trialbook.system.throttle import Throttle
lazy from trialbook.agents.user import SimulatedUser

REFUSALS_IN_A_ROW = 5
_FIRST_BACKOFF_SECONDS = 0.1


class TrialRefusedError(Exception):
    """The agent answered 401 or 403: our key is wrong, or else that is this trial's result."""

    def __init__(self, trial: Trial) -> None:
        self.trial = trial


class _UserFailedError(Exception):
    """The simulated user gave no usable turn, which is no fault of the agent's."""


class Attempt:
    """A trial in the making. Its time is the agent's alone, without our waits and retries."""

    __slots__ = ("answers", "id", "replies", "seconds", "started_at", "user")

    def __init__(self) -> None:
        self.id = os.urandom(8).hex()
        self.started_at = now()
        self.seconds = 0.0
        self.replies: list[Reply] = []
        self.answers: list[object] = []
        self.user: UserSide | None = None

    def trial(self, error: Problem | None = None) -> Trial:
        seconds, replies = round(self.seconds, 6), tuple(self.replies)
        return Trial(self.id, self.started_at, seconds, replies, error, user=self.user)


class Caller:
    def __init__(
        self,
        setup: AgentSetup,
        concurrency: int,
        timeout: float,
        user: SimulatedUser | None = None,
    ) -> None:
        self.setup = setup
        self.coder: Callable[[Case], Awaitable[Trial]] | None = None
        self._user = user
        self._timeout = timeout
        self._throttle = Throttle("the agent", concurrency)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        setup = self.setup
        async with AsyncExitStack() as stack:
            if setup.launch:
                await stack.enter_async_context(
                    launched(setup.launch, setup.folder, setup.variables.own)
                )
            await setup.agent.open()
            stack.push_async_callback(setup.agent.close)
            yield

    async def attempt(self, case: Case, attempt: Attempt | None = None) -> Trial:
        """Raises RunStopped or TrialRefusedError. Any other failure is the trial's own error."""
        attempt, setup = attempt or Attempt(), self.setup
        if setup.reset:
            try:
                await output_of(setup.reset, setup.folder, self._timeout, setup.variables.own)
            except CallError as error:
                return attempt.trial(Problem("harness", f"`reset` failed: {error}"))
        if case.task:
            assert self.coder
            return await self.coder(case)
        try:
            await self._converse(case, attempt)
        except _UserFailedError as error:
            return attempt.trial(Problem("harness", f"the simulated user failed: {error}"))
        except CallError as error:
            if isinstance(error, UnusableReplyError):
                attempt.replies.append(error.reply)
            trial = attempt.trial(Problem("agent", str(error)))
            if isinstance(error, KeyRefusedError):
                raise TrialRefusedError(trial) from None
            return trial
        return attempt.trial()

    async def _converse(self, case: Case, attempt: Attempt) -> None:
        if case.input is not None:
            messages = None if isinstance(case.input, str) else case.input
            await self._ask(Request(case.input, messages, attempt.id, attempt.id), attempt)
            return
        history: list[Message] = []
        for number in range(1, (case.max_turns if case.user else len(case.turns)) + 1):
            if not case.user:
                turn = case.turns[number - 1]
            elif not (turn := await self._simulate(case.user, history, attempt)):
                return
            history.append({"role": "user", "content": turn})
            request = Request(turn, tuple(history), attempt.id, f"{attempt.id}.{number}")
            await self._ask(request, attempt)
            history.append({"role": "assistant", "content": attempt.replies[-1].output})

    async def _simulate(self, brief: str, history: list[Message], attempt: Attempt) -> str:
        """The user's next message, which is empty once they are done."""
        assert self._user
        said, usage, cost = await self._user.next_message(brief, history)
        turns: tuple[str, ...] = (said,) if said and isinstance(said, str) else ()
        if before := attempt.user:
            turns = before.turns + turns
            usage, cost = total_usage([before.usage, usage]), total_cost([before.cost, cost])
        attempt.user = UserSide(turns, self._user.model.name, usage, cost)
        if isinstance(said, CallError):
            raise _UserFailedError(said)
        return said

    async def _ask(self, request: Request, attempt: Attempt) -> None:
        agent, before = self.setup.agent, attempt.seconds

        async def send() -> object:
            start = perf_counter()
            try:
                return await within(self._timeout, agent.send(request))
            finally:
                attempt.seconds = before + perf_counter() - start

        for tries in range(1, REFUSALS_IN_A_ROW + 1):
            try:
                attempt.answers.append(answer := await self._throttle.call(send))
                break
            except UnreachableError as error:
                if tries == REFUSALS_IN_A_ROW:
                    raise RunStopped(f"the agent cannot be reached: {error}") from None
                await asyncio.sleep(_FIRST_BACKOFF_SECONDS * 2 ** (tries - 1))
        attempt.replies.append(await agent.read(answer))
