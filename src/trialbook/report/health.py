"""`health` on the console."""

from collections.abc import Iterator

from trialbook.analysis.health.findings import AgentHealth, Finding, Health
from trialbook.records.limits import clip
from trialbook.report.reliability import reliability_lines
from trialbook.report.text import counted, one_line, percent, table

_MOST_CASES = 10


def health_lines(health: Health) -> Iterator[str]:
    found = counted(len(health.findings), "finding") if health.findings else "no findings"
    yield f"{found} in {counted(health.cases, 'case')} and {counted(health.runs, 'run')}"
    for finding in health.findings:
        yield ""
        yield from _finding(finding, name_agent=len(health.agents) > 1)
    for agent in health.agents:
        yield ""
        yield from _figures(agent)
    if health.not_examined:
        yield ""
    yield from (f"not examined: {what}" for what in health.not_examined)


def _finding(finding: Finding, *, name_agent: bool) -> Iterator[str]:
    agent = f" ({finding.agent})" if finding.agent and name_agent else ""
    yield one_line(f"* {finding.text}{agent}")
    rows = ([item.case_id, clip(item.detail, 300)] for item in finding.cases[:_MOST_CASES])
    yield from (f"    {line}" for line in table(rows))
    if len(finding.cases) > _MOST_CASES:
        yield f"    and {len(finding.cases) - _MOST_CASES:,} more; --json lists all"
    yield f"  fix: {one_line(finding.fix)}"


def _figures(agent: AgentHealth) -> Iterator[str]:
    yield f"agent {one_line(agent.agent)}, over {counted(agent.runs, 'run')}"
    yield from reliability_lines(agent.reliability)
    yield (
        f"in run {agent.latest_run_id}: flaky cases {percent(agent.flaky_share)}, "
        f"flip rate {percent(agent.flip_rate)}, "
        f"smallest detectable drop {agent.smallest_detectable_drop * 100:.1f} points"
    )
