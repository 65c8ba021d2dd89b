"""What one command holds while it works: the store, the judges, running agents and locks."""

from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from functools import cached_property
from heapq import merge
from sqlite3 import Connection
from typing import Self

from msgspec.structs import replace

from trialbook.agents.caller import Caller
from trialbook.agents.choose import AgentSetup, AgentSpec, choose_agent
from trialbook.engine.job import Job, Work
from trialbook.engine.loop import Engine
from trialbook.grading.ladder import Ladder
from trialbook.provenance.commit import git_state
from trialbook.providers.model import Model
from trialbook.providers.prices import Prices
from trialbook.records.base import digest, now, to_json
from trialbook.records.case import PlannedCase
from trialbook.records.errors import RunStopped, UsageError
from trialbook.records.limits import MAX_TRIALS
from trialbook.records.progress import Progress
from trialbook.records.run import Grading, Run, RunOptions, Slot, new_run_id
from trialbook.store import runs, trials
from trialbook.store.database import open_database, transaction
from trialbook.store.lock import run_lock
from trialbook.suite.project import Project
from trialbook.system.variables import Variables, provider_secrets
lazy from trialbook.agents.user import SimulatedUser
lazy from trialbook.engine.batching import Batches
lazy from trialbook.engine.coding import Coding
lazy from trialbook.provenance.watch import take_snapshots

Watched = dict[str, dict[str, str]]


class Session:
    """With `batch`, the judges are asked through batches; without `wait`, it leaves those out."""

    def __init__(
        self,
        project: Project,
        progress: Progress | None = None,
        *,
        batch: bool = False,
        wait: bool = True,
    ) -> None:
        self.project = project
        self.batch = batch or not wait
        self._wait = wait
        self.progress = progress or Progress()
        self.secrets = provider_secrets()
        self.prices = Prices(project.settings.prices)
        self.ladder: Ladder | None = None
        self.user: SimulatedUser | None = None
        self.stack = AsyncExitStack()
        self._judge_options: dict[str, str] = {}
        self._db: Connection | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.stack.__aexit__(*exception)  # type: ignore[arg-type]
        if isinstance(error := exception[1], UsageError):
            # A refusal may quote what another program printed.
            error.problems = tuple(map(self.secrets.mask_text, error.problems))
            error.args = ("\n".join(error.problems),)

    def open(self, *, create: bool = False) -> Connection:
        if self._db is None:
            self._db = self.stack.enter_context(open_database(self.project.database, create=create))
        return self._db

    @property
    def db(self) -> Connection:
        return self.open()

    @cached_property
    def coding(self) -> Coding:
        return Coding(self.project, self.secrets, self.prices, self.stack)

    def lock(self, run_id: str) -> None:
        self.stack.enter_context(run_lock(self.project.database, run_id))

    def choose_agent(self, spec: AgentSpec, model: str | None) -> AgentSetup:
        return choose_agent(spec, model, self.project, self.secrets, self.prices)

    def learn_secrets(self, run: Run) -> None:
        """For work on a run without its agent: the variables that its settings named."""
        Variables("the agent", self.secrets).shell_line(to_json(run.agent.settings))

    def choose_judge(
        self, overrides: Mapping[str, str | None], options: RunOptions, *, strict_only: bool = False
    ) -> Ladder:
        """`overrides` names the models that take the place of the settings' cheap and strict.

        `strict_only` puts the strict judge on both rungs, where the cache answers the second.
        """
        self._judge_options = {rung: model for rung, model in overrides.items() if model}
        settings = replace(self.project.settings.judge, **self._judge_options)
        if strict_only:
            settings = replace(settings, cheap=settings.strict)
        ladder = Ladder(settings, options.concurrency, options.timeout, self.secrets, self.prices)
        self.stack.push_async_callback(ladder.close)
        self.ladder = ladder
        return ladder

    def choose_user(self, cases: Sequence[PlannedCase], options: RunOptions) -> None:
        """Before any agent is started, if one of the cases needs a simulated user."""
        if self.user is None and any(each.case.user for each in cases):
            settings = self.project.settings
            self.user = SimulatedUser(
                settings, options.concurrency, options.timeout, self.secrets, self.prices
            )
            self.stack.push_async_callback(self.user.close)

    async def require_prices(self, setups: Sequence[AgentSetup]) -> None:
        """A cap on spending is no cap if we call a model whose price we do not know."""
        judges = self.ladder.judges.values() if self.ladder else ()
        for user in (*judges, self.user, *(setup.agent for setup in setups)):
            model = getattr(user, "model", None)
            if isinstance(model, Model) and not await model.has_price():
                raise UsageError(
                    f"--max-cost needs a price for {model.name}; in trialbook.toml, add "
                    f'[prices."{model.endpoint.model}"] with input and output in dollars '
                    "per million tokens (0 for a local model)"
                )

    async def start_agent(self, setup: AgentSetup, options: RunOptions) -> Caller:
        caller = Caller(setup, options.concurrency, options.timeout, self.user)
        if options.sandbox:
            caller.coder = await self.coding.attempter(setup, options)
        await self.stack.enter_async_context(caller.running())
        return caller

    async def snapshots(self, setup: AgentSetup) -> tuple[Watched, dict[str, str]]:
        """The hash of each watched part, and the content behind each hash."""
        taken: Watched = {}
        if setup.watch:
            taken = await take_snapshots(setup.watch, setup.folder, setup.variables)
        taken = setup.given | taken
        if user := self.user:
            taken["simulated user"] = {"model": f"{user.model.name} ({user.hash})"}
        watched: Watched = {name: {} for name in taken}
        contents = {}
        for name, parts in taken.items():
            for part, text in parts.items():
                content = self.secrets.mask_text(text)
                contents[content_hash := digest(content)] = content
                watched[name][part] = content_hash
        return watched, contents

    async def begin(
        self,
        setups: Sequence[AgentSetup],
        cases: Sequence[PlannedCase],
        options: RunOptions,
        kind: str = "run",
    ) -> list[Job]:
        """Starts the agents, and stores a run and its whole plan for each."""
        if len(cases) * options.repeats > MAX_TRIALS:
            raise UsageError(f"a run is limited to {MAX_TRIALS:,} trials; lower --repeats")
        self.choose_user(cases, options)
        if options.max_cost is not None:
            await self.require_prices(setups)
        db = self.open(create=True)
        states = [git_state(setup.folder) for setup in setups]
        callers = [await self.start_agent(setup, options) for setup in setups]
        snapshots = [await self.snapshots(setup) for setup in setups]
        started_at, group = now(), new_run_id() if len(setups) > 1 else None
        slots = [Slot(at, repeat) for at in range(len(cases)) for repeat in range(options.repeats)]
        jobs = []
        with transaction(db):
            for caller, git, (watched, contents) in zip(callers, states, snapshots, strict=True):
                setup = caller.setup
                own = replace(options, agent=setup.spec)
                run = Run(new_run_id(), started_at, setup.identity, git, own, kind, group, watched)
                self.lock(run.id)
                stored = self.add_grading(runs.add_run(db, run, contents), cases, slots)
                jobs.append(Job(stored, cases, self.project.root, caller))
        return jobs

    def add_grading(
        self,
        run_key: int,
        cases: Sequence[PlannedCase],
        slots: Sequence[Slot],
        purpose: str = "result",
    ) -> runs.StoredRun:
        """Within the caller's transaction. A case that holds a secret is stored masked."""
        judge = self.ladder.identity if self.ladder else None
        grading = Grading(now(), judge, self._judge_options, purpose, self.batch)
        if self.secrets:
            cases = [
                self.secrets.mask(each) if self.secrets.found_in(to_json(each)) else each
                for each in cases
            ]
        return runs.add_grading(self.db, run_key, grading, cases, slots)

    def engine(self, jobs: Sequence[Job], options: RunOptions) -> Engine:
        self.progress.run_ids += [job.stored.run.id for job in jobs]
        for job in jobs:
            self.progress.spent += trials.judge_totals(self.db, job.stored).cost
            if job.caller:
                self.progress.spent += trials.agent_spending(self.db, job.stored)
        if self.ladder:
            self.ladder.start_connecting()
        one_at_a_time = any(job.caller and job.caller.setup.reset for job in jobs)
        concurrency = 1 if one_at_a_time else options.concurrency
        return Engine(
            self.db,
            self.secrets,
            self.progress,
            self.ladder,
            concurrency,
            options.max_cost,
            lambda case, trial: self.coding.examine(case, trial),
        )

    async def finish(self, jobs: Sequence[Job], options: RunOptions) -> str | None:
        """Does all that these runs owe. Returns why it stopped early, if it did."""
        engine = self.engine(jobs, options)
        await self.finish_pending(engine, jobs)
        return engine.stopped

    async def finish_pending(self, engine: Engine, jobs: Sequence[Job]) -> None:
        pending = self._pending(jobs)
        self.progress.total += len(pending)
        if self.batch and self.ladder:
            await self._finish_in_rounds(engine, jobs, self.ladder)
        else:
            await engine.finish(pending)

    async def _finish_in_rounds(self, engine: Engine, jobs: Sequence[Job], ladder: Ladder) -> None:
        batches = engine.batches = Batches(self.db, ladder, engine.recorder, self.progress)
        try:
            while True:
                try:
                    await batches.courier.collect(jobs, wait=self._wait)
                except RunStopped as stop:
                    engine.stop(str(stop))
                await batches.hand_out(self._pending(jobs))
                await engine.finish(self._pending(jobs))
                batches.forget_recorded()
                if engine.stopped or not batches.noted:
                    return
                await batches.submit()
        except RunStopped as stop:
            engine.stop(str(stop))

    def _pending(self, jobs: Sequence[Job]) -> list[Work]:
        each_run = [
            [Work(job, slot) for slot in trials.slots(self.db, job.stored, pending_only=True)]
            for job in jobs
        ]
        # Interleaved, so that a bad hour at the provider falls on every agent alike.
        return list(merge(*each_run, key=lambda work: (work.slot.repeat, work.slot.position)))
