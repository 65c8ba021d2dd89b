"""JUnit reports: the proof that tests ran. An exit code of 0 can also mean that none did."""

import ast
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple
from xml.etree import ElementTree

from trialbook.records.errors import some_of
from trialbook.records.paths import names_a_test
from trialbook.records.task import File

_TITLES = (
    r"""^\s*(?:test|it)\(\s*(?:'([^'\\\n]+)'|"([^"\\\n]+)")\s*,""",
    r"^func (Test\w+)\(\w+ \*testing\.T\)",
    r"^\s*@Test\s+(?:public\s+)?(?:void|fun) (\w+)\(",
    r"^\s*#\[test\]\s+fn (\w+)\(",
)


class Result(NamedTuple):
    """`where` is the test's module and class, with dots between the parts."""

    where: str
    name: str
    outcome: Literal["passed", "failed", "skipped"]

    @property
    def function(self) -> str:
        return self.name.partition("[")[0]

    def is_in(self, path: str) -> bool:
        """pytest names a module from its root folder, which may lie above or below ours."""
        parts, ours = self.where.split("."), path.removesuffix(".py").replace("/", ".").split(".")
        if ours[-1] not in parts:
            return False
        theirs = parts[: len(parts) - parts[::-1].index(ours[-1])]
        return all(a == b for a, b in zip(reversed(theirs), reversed(ours), strict=False))

    def has_title(self, title: str) -> bool:
        """Runners put a suite's name before a title, and parameters after it."""
        whole = rf"(?<![^\s:>]){re.escape(title)}($|[(\[/])"
        return title in self.name and bool(re.search(whole, self.name))

    def is_named_by(self, names: Collection[str]) -> bool:
        """By a file, a test's name, or a whole id such as tests/test_x.py::Class::test_y."""
        for name in names:
            file, _, inner = name.partition("::")
            test = (inner or file).rpartition("::")[2]
            if test in (self.name, self.function) and (not inner or self.is_in(file)):
                return True
            if not inner and file.endswith(".py") and self.is_in(file):
                return True
        return False


def read_report(file: File | None) -> list[Result]:
    """Raises ValueError, whose text says what is wrong with the report."""
    if file is None or file.mode == "120000" or not file.content.strip():
        raise ValueError("left no report")
    try:
        cases = list(ElementTree.fromstring(file.content).iter("testcase"))
    except ElementTree.ParseError as error:
        raise ValueError(f"left a report that is not XML ({error})") from None
    if not all(case.get("name") for case in cases):
        raise ValueError("was ended in the middle of a test")
    return list(map(_result, cases))


def _result(case: ElementTree.Element) -> Result:
    tags, where, name = {child.tag for child in case}, case.get("classname"), case.get("name", "")
    # A module that was skipped or broken as a whole has its own name, and no class.
    if tags & {"failure", "error"}:
        return Result(where or name, name, "failed")
    return Result(where or name, name, "skipped" if "skipped" in tags else "passed")


def failures(results: Sequence[Result]) -> Iterator[str]:
    if failed := [result.name for result in results if result.outcome == "failed"]:
        yield f"the report shows failed tests: {some_of(failed)}"


class Standing(NamedTuple):
    """How the tests of one hidden file fared. `absent` are those that no report names."""

    path: str
    passed: int
    skipped: list[Result]
    absent: list[Result]


def standings(hidden: Mapping[str, File], results: Sequence[Result]) -> Iterator[Standing]:
    """For each hidden file in which we can tell its tests."""
    for path, file in hidden.items():
        if not names_a_test(path):
            continue
        if path.endswith(".py"):
            own = [result for result in results if result.is_in(path)]
            absent = _python_tests(file) - {result.function for result in own}
        else:
            titles = titles_in(file)
            own = [each for each in results if any(map(each.has_title, titles))]
            absent = {title for title in titles if not any(each.has_title(title) for each in own)}
        if own or absent:
            module = path.removesuffix(".py").replace("/", ".")
            yield Standing(
                path,
                sum(result.outcome == "passed" for result in own),
                [result for result in own if result.outcome == "skipped"],
                [Result(module, name, "skipped") for name in sorted(absent)],
            )


def unproven(files: Sequence[Standing], may_skip: Sequence[str], *, whole: bool) -> Iterator[str]:
    """`whole` says that the checks select no part, so that every hidden test is due."""
    for path, _, skipped, absent in files:
        for results, what in ((skipped, "were skipped"), (absent if whole else [], "did not run")):
            if names := [result.name for result in results if not result.is_named_by(may_skip)]:
                yield f"hidden tests {what}: {path}: {some_of(names)}"
                break
    if files and not whole and not any(file.passed for file in files):
        yield f"no hidden test ran and passed: {some_of(file.path for file in files)}"


def _python_tests(file: File) -> set[str]:
    """The functions that pytest collects by its usual rules."""
    try:
        body = ast.parse(file.content).body
    except SyntaxError, ValueError:
        return set()
    for node in list(body):
        if isinstance(node, ast.ClassDef) and (
            node.name.startswith("Test")
            or any("TestCase" in ast.unparse(base) for base in node.bases)
        ):
            body += node.body
    return {
        node.name
        for node in body
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        and node.name.startswith("test")
        and not any("fixture" in ast.unparse(each) for each in node.decorator_list)
    }


def titles_in(file: File) -> set[str]:
    matches = (found for pattern in _TITLES for found in re.finditer(pattern, file.text, re.M))
    return {next(filter(None, found.groups())).strip() for found in matches}
