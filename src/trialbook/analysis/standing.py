"""Where a gate stands: its stored trials beside the baseline, and what it must run next."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from sqlite3 import Connection
from statistics import median

import msgspec

from trialbook.analysis.drift import tally_of
from trialbook.records.baseline import BaselineCase, GatePolicy
from trialbook.stats import sequential
from trialbook.stats.growth import is_well_above, trials_to_confirm
from trialbook.stats.paired import Finding, Pair
from trialbook.stats.rates import Tally
from trialbook.store import counts
from trialbook.store.counts import CaseCounts, Use
from trialbook.store.runs import StoredRun

NEW_CASE_TRIALS = 3
_ERRORS_OF_A_BROKEN_AGENT = 3
# A dearer model makes every case grow, and a few are proof enough.
_CONFIRMED_AT_ONCE = 3
_CASES_FOR_ONE_MORE = 50


class Growth(msgspec.Struct, frozen=True):
    """`figure` is tool_calls or cost, and `now` its median over `trials`.

    `over_limit` also takes every trial to be above the baseline's highest.
    """

    case_id: str
    figure: str
    usual: float
    now: float
    trials: int
    trials_needed: int
    over_limit: bool
    confirmed: bool


class Standing:
    """`guarded` are the cases that the baseline holds, and `pairs` their tallies in it and now."""

    def __init__(
        self, db: Connection, policy: GatePolicy, stored: StoredRun, live: StoredRun | None = None
    ) -> None:
        self.db, self.policy, self.stored, self.live = db, policy, stored, live
        known = policy.baseline.cases
        weighed = range(sequential.MOST_TRIALS_OF_A_CASE)
        self.cases = counts.case_counts(db, stored, retries=True, repeats=weighed)
        self.guarded = [case for case in self.cases if case.case_id in known]
        self.new = [case for case in self.cases if case.case_id not in known]
        added = counts.case_counts(db, live, retries=True) if live else []
        self.live_cases = {case.position: case for case in added}
        self.live_calls = sum(case.trials - case.pending for case in added)
        # Until it has answered once, its errors may be a wrong address, and would excuse any drop.
        self._live_answers = sum(case.agent_errors for case in added) < self.live_calls
        self.pairs = [self._pair(case, known[case.case_id]) for case in self.guarded]

    def _pair(self, case: CaseCounts, known: BaselineCase) -> Pair:
        before = tally_of(known)
        if self._live_answers and (added := self.live_cases.get(case.position)):
            passes, trials = _graded(added)
            before = Tally(before.passes + passes, before.trials + trials)
        return before, _graded(case)

    @property
    def live_trouble(self) -> str | None:
        if not self._live_answers and self.live_calls >= _ERRORS_OF_A_BROKEN_AGENT:
            return "the live baseline gives only errors; repair it, or gate without --live"
        return None

    @property
    def is_over(self) -> bool:
        cases = (*self.cases, *self.live_cases.values())
        return not any(case.pending or case.ungraded for case in cases) and not any(self.wanted())

    @cached_property
    def step(self) -> sequential.Step:
        if not self.pairs:
            return sequential.Step("unchanged")
        return sequential.next_step(self.pairs, self.live_calls if self.live else None)

    @cached_property
    def verdict(self) -> Finding:
        """By the passes alone. The limit on calls is the gate's own, and binds no other run."""
        is_adaptive = self.stored.run.kind in ("gate", "bisect")
        if self.step.verdict and (is_adaptive or not self.pairs):
            return self.step.verdict
        return sequential.verdict_now(self.pairs)

    def wanted(self) -> tuple[list[int], list[int]]:
        """The positions to run once more, on the candidate and on the live baseline."""
        if self.live_trouble:
            return [], []
        step = self.step
        positions = [self.guarded[index].position for index in step.candidate] + self.unproven()
        if step.verdict in ("unchanged", "inconclusive"):
            positions += self.growing()
        return positions, [self.guarded[index].position for index in step.baseline]

    def unproven(self) -> list[int]:
        """The trials that new cases have yet to pass."""
        passing = (case for case in self.new if not case.failures)
        return [case.position for case in passing for _ in range(NEW_CASE_TRIALS - case.trials)]

    def growing(self) -> list[int]:
        """The trials that would confirm, or clear, a figure that is over its limit."""
        if any(each.confirmed for each in self.growth):
            return []
        at_once = _CONFIRMED_AT_ONCE + len(self.guarded) // _CASES_FOR_ONE_MORE
        cases = {case.case_id: case for case in self.guarded}
        wanted: dict[int, int] = {}
        for each in self.growth:
            case = cases[each.case_id]
            # Errors give no figure, so a case that keeps erring must not be tried for ever.
            room = sequential.MOST_TRIALS_OF_A_CASE - case.trials
            if each.over_limit and room > 0 and len(wanted) < at_once:
                # Doubling drops a false lead cheaply, and proves a true one in few rounds.
                wanted[case.position] = min(each.trials, each.trials_needed - each.trials, room)
        return [position for position, more in wanted.items() for _ in range(more)]

    @cached_property
    def growth(self) -> list[Growth]:
        """The cases whose tool calls or cost are well above the baseline's, the worst first."""
        found = [each for case in self._uses.items() for each in self._growth_of(*case)]
        return sorted(found, key=lambda each: (not each.confirmed, each.usual / each.now))

    @property
    def unreported(self) -> list[str]:
        """The figures that the baseline holds and no reply gives any more."""
        known = [self.policy.baseline.cases[case_id] for case_id in self._uses]
        uses = [use for case in self._uses.values() for use in case]
        return [
            figure
            for figure in ("tool_calls", "cost")
            if any(getattr(case, figure) for case in known)
            and all(getattr(use, figure) is None for use in uses)
        ]

    @cached_property
    def _uses(self) -> dict[str, list[Use]]:
        """A case that never passed has no usual figures: mending it may well take more calls."""
        uses, known = counts.uses(self.db, self.stored, retries=True), self.policy.baseline.cases
        answered = (case for case in self.guarded if case.position in uses)
        return {c.case_id: uses[c.position] for c in answered if known[c.case_id].passes}

    def _growth_of(self, case_id: str, uses: Sequence[Use]) -> Iterator[Growth]:
        known, limits = self.policy.baseline.cases[case_id], self.policy.settings
        for figure, usual, most, listed_gap, gap in (
            ("tool_calls", known.tool_calls, known.most_tool_calls, 2, limits.min_extra_calls),
            ("cost", known.cost or None, known.most_cost, 0, 0),
        ):
            trials = [value for use in uses if (value := getattr(use, figure)) is not None]
            if usual is None or not trials or (now := median(trials)) <= (most := most or usual):
                continue
            over = min(trials) > most and is_well_above(usual, now, limits.max_growth, gap)
            if over or is_well_above(usual, now, least_gap=listed_gap):
                needed = trials_to_confirm(known.trials, len(self.guarded))
                confirmed = over and len(trials) >= needed
                yield Growth(case_id, figure, usual, now, len(trials), needed, over, confirmed)


def _graded(case: CaseCounts) -> Tally:
    """An agent's error is a fail. A judge's or the harness's is no evidence about the agent."""
    return Tally(case.passes, case.passes + case.failures)
