"""What runners that leave no report print, which shows whether they got to their end."""

import re
from collections.abc import Iterable, Iterator, Mapping

from trialbook.records.paths import names_a_test
from trialbook.records.task import CommandRun, File
from trialbook.system.lines import simple_commands

# Their settings can choose a reporter that prints no totals.
USUALLY_PRINT_TOTALS = ("jest", "mocha")
_TOTALS = re.compile(r"^Tests: +\d|^ +\d+ passing", re.M)
_UNITTEST = re.compile(r"\S+ -m unittest\b|(\S+ )?\S*manage\.py test\b")
_UNITTEST_PASSED = re.compile(r"^Ran [1-9]\d* tests? in .*\s+^OK", re.M)
_CARGO_BEGAN = re.compile(r"^running \d+ tests?$", re.M)
# Node counts a file that ends before its first test as one test that passed.
_NODE_FILE = re.compile(r"^(?:ok \d+ -|✔) (.+\.[cm]?[jt]s)(?: \(.*)?$", re.M)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def print_totals(commands: Iterable[CommandRun]) -> bool:
    return any(_TOTALS.search(_COLOUR.sub("", command.output)) for command in commands)


def ended_early(command: CommandRun, hidden: Mapping[str, File]) -> Iterator[str]:
    line, output = command.line, _COLOUR.sub("", command.output)
    is_whole = not set(">|") & set(line)
    is_unittest = any(_UNITTEST.match(" ".join(words)) for words in simple_commands(line))
    if is_unittest and is_whole and not _UNITTEST_PASSED.search(output):
        yield f"`{line}` did not say that it ran any test"
    if len(_CARGO_BEGAN.findall(output)) > output.count("test result: "):
        yield f"`{line}` was ended in the middle of a test"
    for name in _NODE_FILE.findall(output):
        ending = name.rpartition("/workspace")[2]
        for path, file in hidden.items():
            if f"/{path}".endswith(ending) and names_a_test(path) and "node:test" in file.text:
                yield f"hidden tests did not run: {path}"
