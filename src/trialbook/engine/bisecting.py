"""Finding the commit that broke the agent. The cases and the judge are today's throughout."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path

from msgspec.structs import replace

from trialbook.agents.choose import AgentSetup
from trialbook.analysis.baseline import refusal, updated
from trialbook.analysis.bisection import Visit
from trialbook.analysis.gate import GateResult
from trialbook.engine.adaptive import follow
from trialbook.engine.gating import run_gate
from trialbook.engine.session import Session
from trialbook.provenance.commits import candidates
from trialbook.records.baseline import DEFAULT_TRIALS, Baseline, GatePolicy
from trialbook.records.case import PlannedCase
from trialbook.records.errors import RunStopped, UsageError
from trialbook.records.progress import Progress
from trialbook.records.run import RunOptions
from trialbook.stats import bisection
from trialbook.stats.bisection import Witness
from trialbook.stats.rates import Tally
from trialbook.store import counts, runs
from trialbook.store.counts import CaseCounts
from trialbook.store.runs import StoredRun

# Gives a session, and in it the agent as it was at a commit.
AgentAt = Callable[[str], AbstractAsyncContextManager[tuple[Session, AgentSetup]]]


class CannotRunError(UsageError):
    """The agent does not run at this commit, which is neither good nor bad."""


class Bisection:
    """What it has learnt stays in its fields, also if it raises RunStopped."""

    def __init__(
        self,
        root: Path,
        agent_at: AgentAt,
        cases: Sequence[PlannedCase],
        options: RunOptions,
        progress: Progress,
    ) -> None:
        self.calls = 0
        self.calls_before_search: int | None = None
        self.visits: list[Visit] = []
        self.case: PlannedCase | None = None
        self.left: list[str] = []
        self._root, self._agent_at, self._cases, self._options = root, agent_at, cases, options
        self._progress = progress
        self._run_id: str | None = None
        self._bad_by_errors = False

    async def search(self, good: str, bad: str, baseline: Baseline | None) -> None:
        """Leaves in `left` the first bad commit, and any that could not be told from it."""
        goods, skipped = [good], set()
        self.left = candidates(self._root, bad, goods)
        is_recorded = baseline is not None
        baseline = baseline or await self._baseline(good)
        first = await self._gate(bad, baseline, is_end=True)
        self.calls_before_search = self.calls
        if first.verdict != "regressed":
            self.left = []
            raise RunStopped(
                f"there is nothing to find: against {good[:7]}, the gate's verdict on {bad[:7]} is "
                f"{first.verdict}. The cause may lie outside the repository, as with a hosted model"
            )
        witness = await self._witness(good, bad, first) if len(self.left) > 1 else None
        # The world may have changed since a baseline was recorded.
        if is_recorded and not witness and await self._regressed(good, baseline):
            self.left = []
            raise RunStopped(
                f"{good[:7]} itself now fails the gate, so the cause lies outside the "
                "repository, as with a hosted model"
            )
        while commit := next((c for c in self.left if c != bad and c not in skipped), None):
            calls = self.calls
            try:
                if witness:
                    is_bad = await self._ask(commit, witness)
                else:
                    is_bad = await self._regressed(commit, baseline)
            except CannotRunError as error:
                skipped.add(commit)
                self.visits.append(Visit(commit, "skipped", self.calls - calls, None, str(error)))
                continue
            spent = self.calls - calls
            self.visits.append(Visit(commit, "bad" if is_bad else "good", spent, self._run_id))
            bad, goods = (commit, goods) if is_bad else (bad, [*goods, commit])
            self.left = candidates(self._root, bad, goods)
            self._progress.announce(
                f"{commit[:7]} is {self.visits[-1].finding}; {len(self.left):,} left to suspect"
            )

    async def _baseline(self, commit: str) -> Baseline:
        async with self._at(commit) as (session, setup):
            stored = await self._trials(session, setup, self._cases, DEFAULT_TRIALS)
            recorded = counts.case_counts(session.db, stored)
            baseline = updated(session.db, None, stored, recorded)
        if unfit := refusal(recorded, baseline):
            raise RunStopped(f"{commit[:7]} is not a good commit: {unfit.reason}")
        return baseline

    async def _gate(self, commit: str, baseline: Baseline, *, is_end: bool = False) -> GateResult:
        async with self._at(commit) as (session, setup):
            policy = GatePolicy(baseline, session.project.settings.gate)
            result = await run_gate(
                session, policy, setup, self._cases, self._options, kind="bisect"
            )
            stored = runs.run_by_id(session.db, result.run_id)
            self._account(session, stored, result.stopped)
            found = counts.case_counts(session.db, stored, retries=True)
            if is_end:
                self._bad_by_errors = _only_errors(found)
            self._require_answers(found)
        return result

    async def _regressed(self, commit: str, baseline: Baseline) -> bool:
        return (await self._gate(commit, baseline)).verdict == "regressed"

    async def _witness(self, good: str, bad: str, gate: GateResult) -> Witness | None:
        """One case that tells the ends apart is far cheaper to ask than the whole gate."""
        planned = {each.case.id: each for each in self._cases}
        grown = {each.case_id for each in gate.growth if each.confirmed}
        named = dict.fromkeys(gate.suspects + gate.regressed_cases)
        suspects = [planned[case_id] for case_id in named if case_id not in grown]
        for case in suspects[: bisection.MOST_WITNESSES_TRIED]:
            ends = []
            for commit in (good, bad):
                async with self._at(commit) as (session, setup):
                    stored = await self._trials(
                        session, setup, [case], bisection.TRIALS_AT_EACH_END
                    )
                    ends += counts.case_counts(session.db, stored)
            if witness := bisection.witness(ends[0].tally, ends[1].tally):
                self.case, self._bad_by_errors = case, 2 * ends[1].agent_errors > ends[1].failures
                return witness
        return None

    async def _ask(self, commit: str, witness: Witness) -> bool:
        assert self.case
        async with self._at(commit) as (session, setup):
            first = witness.trials_wanted(Tally(0, 0))
            stored = await self._trials(session, setup, [self.case], first, witness)
            self._require_answers(found := counts.case_counts(session.db, stored, retries=True))
        return witness.is_bad(found[0].tally)

    async def _trials(
        self,
        session: Session,
        setup: AgentSetup,
        cases: Sequence[PlannedCase],
        repeats: int,
        witness: Witness | None = None,
    ) -> StoredRun:
        """So many repeats, and then as many more of the one case as a witness wants."""
        options = replace(self._options, repeats=repeats)
        (job,) = await session.begin([setup], cases, options, "bisect")

        def wanted() -> list[list[int]]:
            so_far = counts.case_counts(session.db, job.stored, 0, retries=True)[0].tally
            return [[0] * (witness.trials_wanted(so_far) if witness else 0)]

        self._account(session, job.stored, await follow(session, [job], options, wanted))
        return runs.load_grading(session.db, job.stored.grading_key)

    def _account(self, session: Session, stored: StoredRun, stopped: str | None) -> None:
        self._run_id = stored.run.id
        self.calls += (calls := counts.calls_made(session.db, stored))
        budget = self._options.max_cost
        if stopped and (calls or (budget is not None and session.progress.spent >= budget)):
            raise RunStopped(stopped)
        if stopped:
            raise UsageError(stopped)

    def _require_answers(self, cases: Sequence[CaseCounts]) -> None:
        """A commit with a syntax error fails too, but is not the one that is sought."""
        if _only_errors(cases) and not self._bad_by_errors:
            raise UsageError("every trial ended in an error")

    @asynccontextmanager
    async def _at(self, commit: str) -> AsyncIterator[tuple[Session, AgentSetup]]:
        try:
            async with self._agent_at(commit) as found:
                yield found
        except UsageError as error:
            raise CannotRunError(f"the agent cannot run at {commit[:7]}: {error}") from None


def _only_errors(cases: Sequence[CaseCounts]) -> bool:
    return all(case.agent_errors == case.trials for case in cases)
