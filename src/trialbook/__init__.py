"""Tells a team whether its AI agent works, how reliably, and which change broke it."""

lazy from trialbook.analysis.audit import Audit
lazy from trialbook.analysis.baseline import BaselineResult
lazy from trialbook.analysis.bisection import BisectResult
lazy from trialbook.analysis.comparison import Comparison
lazy from trialbook.analysis.gate import GateResult
lazy from trialbook.analysis.health.findings import Health
lazy from trialbook.analysis.history import History
lazy from trialbook.analysis.probes import Probes
lazy from trialbook.analysis.review import Review
lazy from trialbook.analysis.summary import CaseResult, RunResult, TrialResult
lazy from trialbook.api.auditing import aaudit, audit
lazy from trialbook.api.bisecting import abisect, bisect
lazy from trialbook.api.calibrating import acalibrate, calibrate
lazy from trialbook.api.checking import acheck, check
lazy from trialbook.api.deciding import abaseline, agate, baseline, gate
lazy from trialbook.api.drafts import accept_drafts
lazy from trialbook.api.exchanging import export, import_results
lazy from trialbook.api.failures import add_failure, import_failures, list_failures, promote_failure
lazy from trialbook.api.health import health
lazy from trialbook.api.nightly import anightly, nightly
lazy from trialbook.api.probing import aprobe, probe
lazy from trialbook.api.promptfoo import import_promptfoo
lazy from trialbook.api.reading import compare, history, plan, show, sql, transcripts
lazy from trialbook.api.reporting import report_html
lazy from trialbook.api.reviewing import label, review, review_item, unlabel
lazy from trialbook.api.running import (
    agrade,
    aresume,
    arun,
    arun_agents,
    grade,
    resume,
    run,
    run_agents,
)
lazy from trialbook.api.schemas import schema
lazy from trialbook.api.tasks import amine, arebuild, import_swebench, mine, rebuild
lazy from trialbook.api.traces import (
    aimport_langfuse,
    aimport_traces,
    import_langfuse,
    import_traces,
)
lazy from trialbook.api.trust import calibration
lazy from trialbook.records.calibration import Calibration
lazy from trialbook.records.case import Case
lazy from trialbook.records.errors import StoreError, TrialbookError, UsageError
lazy from trialbook.records.trial import Trial

__version__ = "0.1.0"

__all__ = [
    "Audit",
    "BaselineResult",
    "BisectResult",
    "Calibration",
    "Case",
    "CaseResult",
    "Comparison",
    "GateResult",
    "Health",
    "History",
    "Probes",
    "Review",
    "RunResult",
    "StoreError",
    "Trial",
    "TrialResult",
    "TrialbookError",
    "UsageError",
    "aaudit",
    "abaseline",
    "abisect",
    "acalibrate",
    "accept_drafts",
    "acheck",
    "add_failure",
    "agate",
    "agrade",
    "aimport_langfuse",
    "aimport_traces",
    "amine",
    "anightly",
    "aprobe",
    "arebuild",
    "aresume",
    "arun",
    "arun_agents",
    "audit",
    "baseline",
    "bisect",
    "calibrate",
    "calibration",
    "check",
    "compare",
    "export",
    "gate",
    "grade",
    "health",
    "history",
    "import_failures",
    "import_langfuse",
    "import_promptfoo",
    "import_results",
    "import_swebench",
    "import_traces",
    "label",
    "list_failures",
    "mine",
    "nightly",
    "plan",
    "probe",
    "promote_failure",
    "rebuild",
    "report_html",
    "resume",
    "review",
    "review_item",
    "run",
    "run_agents",
    "schema",
    "show",
    "sql",
    "transcripts",
    "unlabel",
]
