"""Paths within a repository: which are tests, and which fit a user's globs."""

import re
from collections.abc import Iterable
from functools import lru_cache

_TEST_FILE = re.compile(
    r"test_.*\.(py|sh|c|cpp)|tests\.py|.*_test\.\w+|test(-.*)?\.[cm]?[jt]s"
    r"|.*\.(test|spec)\.(?!ya?ml|json|md|toml|local)\w+"
    r"|.*(Test|Tests|IT)\.(java|kt|cs|php|swift|scala)|.*_spec\.rb|.*\.bats"
)
_TEST_FOLDERS = frozenset(("test", "tests", "__tests__", "__snapshots__", "__mocks__", "testdata"))


def names_a_test(path: str) -> bool:
    """By the file's own name, wherever it lies."""
    return bool(_TEST_FILE.fullmatch(path.rpartition("/")[2]))


def is_test(path: str) -> bool:
    """A test, or a helper or data in a folder of tests."""
    return names_a_test(path) or not _TEST_FOLDERS.isdisjoint(path.split("/")[:-1])


def fits_any(path: str, globs: Iterable[str]) -> bool:
    """As in .gitignore: `*` stays within a folder, `**` does not, a folder covers all that is
    in it, and a glob with no slash fits at any depth."""
    return any(_pattern(glob).match(path) for glob in globs)


@lru_cache(maxsize=1024)
def _pattern(glob: str) -> re.Pattern[str]:
    meanings = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    anywhere = "" if "/" in glob else "(?:.*/)?"
    parts = re.split(r"(\*\*/|\*\*|\*|\?)", glob.removeprefix("./").strip("/"))
    body = "".join(meanings.get(part) or re.escape(part) for part in parts)
    return re.compile(rf"{anywhere}{body}(/|\Z)", re.S)
