"""A session's coding trials: from a task to a Trial, and from that to the checks' verdict."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, suppress
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from trialbook.agents.caller import TrialRefusedError
from trialbook.agents.choose import AgentSetup
from trialbook.agents.coding.attempt import Attempted
from trialbook.agents.coding.base import Coder
from trialbook.agents.command import SHELL_CANNOT_RUN, read_printed
from trialbook.agents.reply import ReplyReader
from trialbook.analysis.checks import Proof
from trialbook.engine.proving import prove
from trialbook.engine.workshop import Executor, Workshop, export_trees
from trialbook.grading.tasks.claims import ClaimReader
from trialbook.providers.prices import Prices
from trialbook.records.base import now
from trialbook.records.case import Case
from trialbook.records.errors import CallError, NotSetError, RunStopped, UsageError
from trialbook.records.limits import MAX_REPLY_BYTES, reply_too_large
from trialbook.records.run import RunOptions
from trialbook.records.task import SandboxKind, Work
from trialbook.records.trial import Problem, Reply, Trial
from trialbook.records.verdict import Verdict
from trialbook.redaction.secrets import Secrets
from trialbook.suite.hidden import hashes_of, read_hidden
from trialbook.suite.project import Project
from trialbook.system.python import require_extra
lazy from trialbook.engine.cluster.client import Cluster


class Coding:
    def __init__(
        self, project: Project, secrets: Secrets, prices: Prices, stack: AsyncExitStack
    ) -> None:
        self.kind: SandboxKind = "wrapper" if project.settings.sandbox.wrapper else "bubblewrap"
        self.cluster: Cluster | None = None
        self._project = project
        self._secrets = secrets
        self._prices = prices
        self._stack = stack

    async def open(
        self, cases: Iterable[Case], *, sandbox: bool, cluster: str | None = None
    ) -> None:
        """Raises UsageError if there is no sandbox, or a starting tree cannot be had whole."""
        if not sandbox:
            self.kind = "none"
        if cluster:
            await self.connect(cluster)
        await self.executor()
        await asyncio.to_thread(export_trees, (case.task for case in cases if case.task))

    async def executor(self) -> Executor:
        return self.cluster or self.workshop

    async def connect(self, address: str) -> None:
        """From here on, trials run there."""
        require_extra("distributed", "cluster", "--cluster")
        self.cluster = Cluster(address, self.kind, self._project.settings.sandbox)
        self._stack.push_async_callback(self.cluster.close)
        await self.cluster.connect()

    @cached_property
    def workshop(self) -> Workshop:
        root, settings, database = self._project
        private = [root.resolve() / "evals", database.resolve(), Path(f"{database.resolve()}-wal")]
        workshop = Workshop(self.kind, settings.sandbox, root.resolve(), private, self._secrets)
        self._stack.push_async_callback(workshop.close)
        return workshop

    async def require(self, setup: AgentSetup) -> Coder:
        """Raises UsageError if the agent's program or login is missing."""
        if (coder := setup.coder) is None:
            raise UsageError(f"the agent {setup.identity.name} cannot work in a workspace")
        await (await self.executor()).require(coder)
        return coder

    async def attempter(
        self, setup: AgentSetup, options: RunOptions
    ) -> Callable[[Case], Awaitable[Trial]]:
        assert options.sandbox
        self.kind = options.sandbox
        coder, executor = await self.require(setup), await self.executor()
        reader = ReplyReader(setup.response, coder.model, self._prices)
        claims = self._claim_reader(options)
        has_run = False

        async def attempt(case: Case) -> Trial:
            nonlocal has_run
            assert case.task
            trial_id, started_at = os.urandom(8).hex(), now()
            seconds = min(case.task.exam.limits.timeout, options.task_timeout or float("inf"))
            made = await executor.attempt(coder, case.task, str(case.input), trial_id, seconds)
            if made.error and made.exit_code in SHELL_CANNOT_RUN and not has_run:
                raise RunStopped(
                    f"the agent cannot be started in its sandbox: {made.error.message}"
                )
            has_run = has_run or made.exit_code is not None
            trial = Trial(trial_id, started_at, made.seconds, error=made.error, work=made.work)
            if made.key_refused:
                raise TrialRefusedError(trial)
            if made.error:
                return trial
            try:
                reply = await _reply_in(made, reader)
            except CallError as error:
                return replace(trial, error=Problem("agent", str(error)))
            assert made.work
            work = made.work
            if not case.task.exam.expect:
                reply, work = await _with_claim(reply, work, claims, self._secrets)
            return replace(trial, replies=(reply,), work=work)

        return attempt

    async def examine(self, case: Case, trial: Trial) -> Verdict:
        assert case.task
        if trial.work is None:
            return Verdict("error", "the trial holds no diff to check", blame="harness")
        if case.task.exam.expect and not (trial.output.strip() or trial.work.files):
            return Verdict("fail", f"was to {case.task.exam.expect} and say why, but said nothing")
        try:
            hidden = read_hidden(Path(case.task.folder))
            executor = await self.executor()
        except UsageError as error:
            raise RunStopped(str(error)) from None
        if hashes_of(hidden) != case.task.exam.hidden:
            reason = "the hidden files have changed since the run began; run `trialbook grade`"
            return Verdict("error", reason, blame="harness")
        return await executor.examine(case.task, str(case.input), trial.work, hidden)

    async def prove(self, cases: Sequence[Case], concurrency: int) -> list[Proof]:
        workshop, turns = self.workshop, asyncio.Semaphore(concurrency)

        async def one(case: Case) -> Proof:
            assert case.task
            async with turns:
                hidden = read_hidden(Path(case.task.folder))
                proof = await prove(workshop, case.id, case.task, str(case.input), hidden)
            return self._secrets.mask(proof)

        return await asyncio.gather(*map(one, cases))

    def _claim_reader(self, options: RunOptions) -> ClaimReader | None:
        settings = self._project.settings.judge
        if options.claim_judge is not None:
            settings = replace(settings, cheap=options.claim_judge or settings.cheap)
            with suppress(NotSetError):  # With no key, a clean exit stands for the claim.
                reader = ClaimReader(settings, options, self._secrets, self._prices)
                self._stack.push_async_callback(reader.close)
                return reader
        return None


async def _reply_in(made: Attempted, reader: ReplyReader) -> Reply:
    if made.work and made.work.timed_out:
        return Reply(made.answer, claimed_done=False)
    if not isinstance(made.answer, str):
        return await reader.read(made.answer)
    if len(made.answer) > MAX_REPLY_BYTES:
        raise reply_too_large()
    # The work is the diff, so a command need not print anything.
    return await read_printed(made.answer, reader) if made.answer.strip() else Reply("")


async def _with_claim(
    reply: Reply, work: Work, claims: ClaimReader | None, secrets: Secrets
) -> tuple[Reply, Work]:
    if reply.claimed_done is not None:
        return reply, replace(work, claim_source="agent")
    claimed: bool | None = None
    cost: float | None = 0.0
    if claims and reply.output.strip():
        claimed, cost = await claims.read(secrets.mask_text(reply.output))
    work = replace(work, claim_source="exit" if claimed is None else "judge", claim_cost=cost)
    return replace(reply, claimed_done=claimed is not False), work
