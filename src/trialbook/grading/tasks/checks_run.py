"""One run of a task's check commands, with the reports that they must leave."""

import re
import shlex
from itertools import count
from posixpath import normpath
from typing import NamedTuple

from msgspec.structs import replace

from trialbook.grading.tasks.reports import Result, read_report
from trialbook.grading.tasks.runners import inspects
from trialbook.records.limits import clip
from trialbook.records.task import CommandRun, File
from trialbook.system.lines import simple_commands
from trialbook.workspace.files import files_fitting, lay, read_file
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
_OWN_REPORT = re.compile(r"""--junit-?xml[= ]\s*['"]?([^\s;&|'"]+)['"]?""")
_SELECTS = re.compile(
    r"""(?x) :: | pytest\b.*\s-m | \s-k | \s-Dtest=
    | \s(--deselect|--ignore(-glob)?|--test-?name-?pattern|--tests|--grep|-t|-run)(?![\w-])
    """,
    re.I,
)
_THROUGH_TOX = "TOX_OVERRIDE=testenv.pass_env+=PYTEST_ADDOPTS"


class Checked(NamedTuple):
    """`results` is None if no command reports. `problems` are reports that are amiss.
    `unreported` are the commands of which we have only the exit code and the output."""

    commands: list[CommandRun]
    results: list[Result] | None
    problems: list[str]
    unreported: list[CommandRun]


class _Watched(NamedTuple):
    """A line with a report of our own for each of its `calls` of pytest."""

    line: str
    calls: int


class _Due(NamedTuple):
    """The reports of one source, in which some test must have passed."""

    source: str
    files: list[File | None]


def selects_tests(lines: tuple[str, ...]) -> bool:
    """Whether a command runs only a part of the tests that it finds."""
    commands = (words for line in lines for words in simple_commands(line))
    return any(_SELECTS.search(" ".join(words)) for words in commands if not inspects(words))


async def run_checks(
    states: States, place: Place, scripts: str, *, survey: bool = False
) -> Checked:
    """`scripts` is the text of all that the checks lead to. A `survey` goes on past failures."""
    exam, out = place.task.exam, place.folder / "out"
    inside = states.sandbox.inside(place, "out")
    watched = [_watched(line, f"{inside}/{n}", survey) for n, line in enumerate(exam.check)]
    # A report that a line asks of pytest is ours already, by another name.
    asked = " ".join(_OWN_REPORT.findall(" ".join(filter(_PYTEST.search, exam.check))))
    named = [path for path in exam.junit if path not in asked]
    # A script that asks for a report overrules our request.
    scripted = _OWN_REPORT.findall(scripts)
    lay(place, dict.fromkeys(_reports_at(place, named + scripted)))  # The agent may have left one.

    access = states.access(network=exam.network, seconds=exam.limits.timeout)
    lines = [each.line for each in watched]
    ran = await run_commands(states.sandbox, place, access, lines, services=True, keep_going=survey)
    commands = [replace(run, line=line) for run, line in zip(ran, exam.check, strict=False)]

    due = [_Due(f"{path}: the checks", list(_reports_at(place, [path]).values())) for path in named]
    unreported = []
    for number, command in enumerate(commands):
        source = f"pytest in `{clip(command.line, 80)}`"
        if calls := watched[number].calls:
            due += (_Due(source, [read_file(out, f"{number}.{n}.xml")]) for n in range(calls))
        elif named:
            continue
        elif (out / f"{number}.log").exists():
            ours = read_file(out, f"{number}.xml")
            due.append(_Due(source, [ours] if ours else [*_reports_at(place, scripted).values()]))
        else:
            unreported.append(command)
    results, problems = _read(due)
    return Checked(commands, results if due else None, problems, unreported)


def _reports_at(place: Place, paths: list[str]) -> dict[str, File]:
    """A path may be a folder or a glob, for runners that write a report for each class."""
    globs = [normpath(f"./{place.task.start.workdir}/{path}") for path in paths]
    return {
        path: file
        for glob in globs
        if not glob.startswith("..")
        for path, file in files_fitting(place, glob).items()
        if path == glob or path.endswith(".xml")
    }


def _read(due: list[_Due]) -> tuple[list[Result], list[str]]:
    results, problems = [], []
    for source, files in due:
        try:
            found = [result for file in files or [None] for result in read_report(file)]
            results += found
            if not any(result.outcome == "passed" for result in found):
                raise ValueError("reported no test that passed")
        except ValueError as error:
            problems.append(f"{source} {error}")
    return results, problems


def _watched(line: str, stem: str, survey: bool) -> _Watched:
    options = ["--continue-on-collection-errors"] if survey else []
    numbers = count()

    def reporting(call: re.Match[str]) -> str:
        return f"{call[0]} --junitxml={shlex.quote(f'{stem}.{next(numbers)}.xml')}"

    if _PYTEST.search(line):
        line = _PYTEST.sub(reporting, _OWN_REPORT.sub("", line))
    else:
        # For a pytest that a script or `make` starts. The log file shows that one did start.
        options += [f"--junitxml={stem}.xml", f"--log-file={stem}.log"]
    exports = f"PYTEST_ADDOPTS={shlex.quote(shlex.join(options))} {_THROUGH_TOX}"
    return _Watched(f"export {exports}; {line}", next(numbers))
