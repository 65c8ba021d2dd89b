"""Findings as JUnit XML: a test suite for each agent, and a test case for each case."""

import re
from collections import Counter
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from trialbook.report.findings import Finding, Findings, failure_text
from trialbook.report.text import inert

_ELEMENTS = {"fail": "failure", "error": "error", "lead": "skipped", "excused": "skipped"}
# XML forbids these besides the control characters, and ElementTree would write them.
_FORBIDDEN = re.compile("[\ud800-\udfff\ufffe\uffff]")


def junit_xml(reports: Sequence[Findings]) -> str:
    every_case = [case for report in reports for case in _tests(report)]
    root = Element("testsuites", {"name": "trialbook", **_counts(every_case)})
    for report in reports:
        agent = _text(report.agent)
        suite = SubElement(root, "testsuite", {"name": agent, **_counts(_tests(report))})
        if report.figures:
            properties = SubElement(suite, "properties")
            for name, value in report.figures:
                SubElement(properties, "property", name=name, value=_text(value))
        for case in _tests(report):
            _add_case(suite, agent, case)
        SubElement(suite, "system-out").text = _text("\n".join(report.console))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def _tests(report: Findings) -> Sequence[Finding]:
    return [report.verdict, *report.cases] if report.verdict else report.cases


def _add_case(suite: Element, agent: str, case: Finding) -> None:
    test = SubElement(
        suite, "testcase", classname=agent, name=_text(case.name), time=f"{case.seconds:.3f}"
    )
    if case.status != "pass":
        # Some readers show only the message, and others only the text.
        outcome = SubElement(test, _ELEMENTS[case.status], message=_text(case.reason))
        outcome.text = _text(failure_text(case))


def _counts(cases: Sequence[Finding]) -> dict[str, str]:
    statuses = Counter(case.status for case in cases)
    return {
        "tests": str(len(cases)),
        "failures": str(statuses["fail"]),
        "errors": str(statuses["error"]),
        "skipped": str(statuses["lead"] + statuses["excused"]),
        "time": f"{sum(case.seconds for case in cases):.3f}",
    }


def _text(text: str) -> str:
    return _FORBIDDEN.sub("\ufffd", inert(text))
