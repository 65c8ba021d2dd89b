"""One run of a task's check commands, with the reports that they must leave."""

import re
import shlex
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import PurePosixPath
from typing import NamedTuple

from msgspec.structs import replace

from trialbook.grading.tasks.reports import Result, read_report
from trialbook.records.limits import clip
from trialbook.records.paths import names_a_test
from trialbook.records.task import CommandRun, File
from trialbook.system.lines import simple_commands
from trialbook.workspace.files import current_file, lay, read_file
from trialbook.workspace.places import Place
from trialbook.workspace.states import States
from trialbook.workspace.steps import run_commands

_PYTEST = re.compile(
    r"""(?x)
    (?:^|(?<=[;&|(\n]))\s*
    (?:(?:\w+=\S*|env|exec|time|nice|then|do|xvfb-run|uvx|timeout\s+\S+
         |(?:uv|poetry|pdm|hatch|pipenv)\s+run(?:\s+--\S+)*)\s+)*
    (?:[\w./$-]*(?:python[\d.]*|coverage\s+run)\s+(?:[^\s;&|]+\s+)*?-m\s*)?
    (?:[\w./$-]*/)?py\.?test(?=$|[\s;&|)])
    """
)
_OWN_REPORT = re.compile(r"--junit-?xml[= ]\s*[^\s;&|]+")
_SELECTS = re.compile(r"::|\s(-k|--deselect|--ignore|--test-name-pattern|-t|-run)\b|pytest\b.*\s-m")


class Checked(NamedTuple):
    """`results` is None if no command reports. `problems` are reports that are amiss.
    `unreported` are the commands of which we have only the exit code and the output."""

    commands: list[CommandRun]
    results: list[Result] | None
    problems: list[str]
    unreported: list[CommandRun]


def selects_tests(lines: tuple[str, ...]) -> bool:
    return any(map(_SELECTS.search, lines))


async def run_checks(states: States, place: Place, *, survey: bool = False) -> Checked:
    """A `survey` goes on past failures, to see all that there is to see."""
    exam, workdir = place.task.exam, PurePosixPath(place.task.start.workdir)
    out = states.sandbox.inside(place, "out")
    watched = [_watched(line, f"{out}/{n}", survey) for n, line in enumerate(exam.check)]
    # A report that a line asks of pytest is ours already, by another name.
    asked = " ".join(_OWN_REPORT.findall(" ".join(filter(_PYTEST.search, exam.check))))
    named = [str(workdir / path) for path in exam.junit if path not in asked]
    lay(place, dict.fromkeys(named))  # The agent may have left one.
    access = states.access(network=exam.network, seconds=exam.limits.timeout)
    lines = [line for line, _ in watched]
    ran = await run_commands(states.sandbox, place, access, lines, services=True, keep_going=survey)
    commands = [replace(run, line=line) for run, line in zip(ran, exam.check, strict=False)]
    reports = [(f"{path}: the checks", current_file(place, path)) for path in named]
    unreported = []
    for number, (command, (_, calls)) in enumerate(zip(commands, watched, strict=False)):
        names = [f"{number}.{call}.xml" for call in range(calls)]
        if not calls and not named and (place.folder / "out" / f"{number}.log").exists():
            names = [f"{number}.xml"]
        source = f"pytest in `{clip(command.line, 80)}`"
        reports += [(source, read_file(place.folder / "out", name)) for name in names]
        unreported += [] if names or named else [command]
    results, problems = [], []
    for source, file in reports:
        try:
            results += (found := read_report(file))
            if not any(result.outcome == "passed" for result in found):
                raise ValueError("reported no test that passed")
        except ValueError as error:
            problems.append(f"{source} {error}")
    return Checked(commands, results if reports else None, problems, unreported)


def _watched(line: str, stem: str, survey: bool) -> tuple[str, int]:
    """The line with a report of our own for each call of pytest in it, and their number."""
    options = ["--continue-on-collection-errors"] if survey else []
    numbers = count()

    def reporting(call: re.Match[str]) -> str:
        return f"{call[0]} --junitxml={shlex.quote(f'{stem}.{next(numbers)}.xml')}"

    if _PYTEST.search(line):
        line = _PYTEST.sub(reporting, _OWN_REPORT.sub("", line))
    else:
        # For a pytest that a script or `make` starts. The log file shows that one did start.
        options += [f"--junitxml={stem}.xml", f"--log-file={stem}.log"]
    return f"export PYTEST_ADDOPTS={shlex.quote(shlex.join(options))}; {line}", next(numbers)


def ended_early(command: CommandRun, hidden: Mapping[str, File]) -> Iterator[str]:
    """What unittest and `node --test` print shows whether their tests ran, without a report."""
    if (
        any(words[1:3] == ["-m", "unittest"] for words in simple_commands(command.line))
        and not set(">|") & set(command.line)
        and not re.search(r"^Ran [1-9]\d* tests? in .*\s+^OK", command.output, re.M)
    ):
        yield f"`{command.line}` did not say that it ran any test"
    # Node counts a file that ends before its first test as one test that passed.
    for name in re.findall(r"^(?:ok \d+ -|✔) (.+\.[cm]?[jt]s)(?: \(.*)?$", command.output, re.M):
        for path, file in hidden.items():
            if f"/workspace/{path}".endswith(name.rpartition("/workspace")[2]) and (
                "node:test" in file.text and names_a_test(path)
            ):
                yield f"hidden tests did not run: {path}"
