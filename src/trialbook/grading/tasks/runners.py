"""What configures or shadows the programs that run a task's checks."""

import configparser
import json
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from pathlib import PurePosixPath
from posixpath import normpath
from typing import Any

from trialbook.records.paths import fits_any, is_test
from trialbook.records.task import File, Task
from trialbook.system.lines import files_run_by, only_looks, simple_commands

_ALWAYS = (
    "conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini",
    "sitecustomize.py", "usercustomize.py", "sitecustomize", "usercustomize", "noxfile.py",
    "*.dist-info", "jest.config.*", "jest.setup.*", "vitest.*.*", ".mocharc*", "ava.config.*",
    "karma.conf.*", "playwright.config.*", ".npmrc", ".yarnrc*", ".rspec", "spec_helper.rb",
    "phpunit.xml*",
)  # fmt: skip
_BY_TOOL = {
    "mypy": ("mypy.ini", ".mypy.ini"),
    "pyright": ("pyrightconfig.json",),
    "ruff": ("ruff.toml", ".ruff.toml"),
    "flake8": (".flake8",),
    "pylint": (".pylintrc", "pylintrc"),
    "black": (),
    "tox": (),
    "coverage": (".coveragerc",),
    "eslint": ("eslint.config.*", ".eslintrc*", ".eslintignore"),
    "tsc": ("tsconfig*.json",),
    "vitest": ("vite.config.*",),
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "just": ("justfile", "Justfile"),
    "cargo": ("**/.cargo/config*",),
}
_PYTEST_MODULES = ("pytest", "_pytest", "pluggy", "iniconfig", "unittest")
_NOT_PYTHON = frozenset(("make", "just", "cargo"))
_CHECKING_NAME = re.compile(
    r"(?<![a-z])(run)?(tests?|checks?|verify|validate|lint|ci|grade)(?![a-z])", re.I
)
_RUNS_TESTS = re.compile(r"\b(pytest|unittest|jest|mocha|vitest|rspec|(npm|go|cargo|make) test)\b")
_LINTERS = frozenset(("mypy", "pyright", "ruff", "flake8", "pylint", "black", "eslint", "tsc"))
_NPM = re.compile(r"\b(npm|yarn|pnpm|bun)\b")
_RECIPES = {"make": "Makefile", "just": "justfile", "tox": "tox.ini"}
_INSTALL_SCRIPTS = ("preinstall", "install", "postinstall", "prepare", "prepublish")
_NODE_RUNNERS = ("jest", "mocha", "ava", "vitest", "c8", "nyc", "eslintConfig")
# A runner from such a source can be the agent's own code.
_OWN_SOURCES = ("file:", "link:", ".", "npm:")

Reader = Callable[[str], File | None]


class Runners:
    """`at_start` reads a file of the starting state. `text` holds the checks' lines, with the
    scripts, Makefiles and npm scripts that they lead to."""

    def __init__(self, task: Task, at_start: Reader, hidden: Mapping[str, File]) -> None:
        self._at_start = at_start
        self._hidden = hidden
        self._workdir = PurePosixPath(task.start.workdir)
        self._folders = {task.start.workdir}
        self._scripts: set[str] = set()
        texts, more = [], list(task.exam.check)
        while more:
            texts += more
            more = list({each for text in more for each in self._led_to(text)} - set(texts))
        self.text = "\n".join(texts)
        self._used = _names_in([*task.exam.check, *task.start.setup, *filter(_NPM.search, texts)])
        names = _names_in(texts) | ({"coverage"} if "--cov" in self.text else set())
        self._tools = names & _BY_TOOL.keys()
        self._globs = (*_ALWAYS, *(glob for tool in self._tools for glob in _BY_TOOL[tool]))

    def is_own_file(self, path: str) -> bool:
        """Whether the whole file belongs to a runner, or would be imported in its place."""
        return path in self._scripts or fits_any(path, self._globs) or self._shadows(path)

    def changed_part(self, path: str, before: File | None, after: File | None) -> str | None:
        """The part of a shared file that belongs to a runner and has changed."""
        name = path.rpartition("/")[2]
        parts = {
            "pyproject.toml": self._in_pyproject,
            "setup.cfg": self._in_setup_cfg,
            "package.json": self._in_package,
            "Cargo.toml": _in_cargo,
        }.get(name, _in_python if name.endswith(".py") and not is_test(path) else None)
        if parts is None:
            return None
        old, new = dict(parts(before)), dict(parts(after))
        return next((key for key in sorted(old | new) if old.get(key) != new.get(key)), None)

    def _led_to(self, text: str) -> Iterator[str]:
        """The text of what these commands run. Notes the scripts that are a part of the exam."""
        lines = (line.lstrip("\t@-") for line in text.splitlines())
        for words in (words for line in lines for words in simple_commands(line)):
            if words[0] == "cd":
                self._folders.add(str(self._workdir.joinpath(*words[1:2])))
            for _, file in self._found([_RECIPES[word] for word in words if word in _RECIPES]):
                yield file.text
            for _, file in self._found(["package.json"] if _NPM.match(words[0]) else []):
                yield from _used_scripts(_parsed(json.loads, file), set(words)).values()
            settings = re.findall(r"--(?:config|config-file|rcfile)[= ](\S+)", " ".join(words))
            self._scripts |= {path for path, _ in self._found(settings)}
            for path, file in self._found(_candidates(words)):
                # Any other script is the program under test.
                is_exam = path in self._hidden or _CHECKING_NAME.search(path)
                if is_exam or _RUNS_TESTS.search(file.text):
                    if not is_test(path):
                        self._scripts.add(path)
                    yield file.text

    def _found(self, names: list[str]) -> Iterator[tuple[str, File]]:
        for path in {normpath(f"./{folder}/{name}") for folder in self._folders for name in names}:
            if ".." not in path and (file := self._hidden.get(path) or self._at_start(path)):
                yield path, file

    def _shadows(self, path: str) -> bool:
        """Whether Python would import this file, or its package, in place of a runner."""
        if not path.endswith((".py", ".so")):
            return False
        runners = {*_PYTEST_MODULES, *self._tools} - _NOT_PYTHON
        folder = PurePosixPath()
        for part in PurePosixPath(path).parts:
            module = folder / part.partition(".")[0]
            if module.name in runners and self._is_searched(folder):
                # A project may be the very tool, or have a module of that name already.
                return not any(self._at_start(f"{module}{end}") for end in (".py", "/__init__.py"))
            folder /= part
        return False

    def _is_searched(self, folder: PurePosixPath) -> bool:
        """Whether a run of the checks may have this folder on Python's path."""
        is_usual = folder in (PurePosixPath(), self._workdir) or folder.name == "src"
        is_package = self._at_start(str(folder / "__init__.py")) is not None
        return (is_usual or is_test(f"{folder}/")) and not is_package

    def _in_pyproject(self, file: File | None) -> Iterator[tuple[str, Any]]:
        document = _parsed(tomllib.loads, file)
        keys: list[tuple[str, ...]] = [("tool", tool) for tool in ("pytest", *self._tools)]
        keys += [("project", "entry-points", "pytest11"), ("tool", "poetry", "plugins", "pytest11")]
        for key in keys:
            yield f"[{'.'.join(key)}]", _within(document, *key)

    def _in_setup_cfg(self, file: File | None) -> Iterator[tuple[str, Any]]:
        for section, settings in _parsed(_ini, file).items():
            if re.split(r"[:-]", section.removeprefix("tool:"))[0] in ("pytest", *self._tools):
                yield f"[{section}]", settings
            elif "pytest11" in settings:
                yield "pytest11", settings["pytest11"]

    def _in_package(self, file: File | None) -> Iterator[tuple[str, Any]]:
        package = _parsed(json.loads, file)
        yield from ((f'"{key}"', package.get(key)) for key in _NODE_RUNNERS)
        for name, line in _used_scripts(package, {*self._used, *_INSTALL_SCRIPTS}).items():
            yield f'the script "{name}"', line
        for kind in ("dependencies", "devDependencies", "optionalDependencies", "overrides"):
            for name, source in (_within(package, kind) or {}).items():
                if name in _NODE_RUNNERS and str(source).startswith(_OWN_SOURCES):
                    yield f'the source of "{name}"', source


def inspects(words: list[str]) -> bool:
    """Whether a command only reads the files that it names, and so runs no test."""
    return only_looks(words) or not _LINTERS.isdisjoint(words)


def _candidates(words: list[str]) -> list[str]:
    """The files that a command may run."""
    named = [] if inspects(words) else [word for word in words if _CHECKING_NAME.search(word)]
    return [*files_run_by(words), *named]


def _in_cargo(file: File | None) -> Iterator[tuple[str, Any]]:
    manifest = _parsed(tomllib.loads, file)
    yield "[[test]]", manifest.get("test")
    for table, key in (("package", "autotests"), ("lib", "test"), ("lib", "harness")):
        yield f"{table}.{key}", (_within(manifest, table) or {}).get(key)


def _in_python(file: File | None) -> Iterator[tuple[str, Any]]:
    for name in ("_pytest", "pytest11"):
        if file and re.search(rf"\b{name}\b", file.text):
            yield f"its use of {name}", True


def _used_scripts(package: dict[str, Any], names: set[str]) -> dict[str, str]:
    """The npm scripts of these names, those that npm runs around them, and those that they call."""
    scripts = _within(package, "scripts") or {}
    used: dict[str, str] = {}
    while more := {
        name: str(line)
        for name, line in scripts.items()
        if name not in used and {name, name.removeprefix("pre"), name.removeprefix("post")} & names
    }:
        used |= more
        names = _names_in(list(more.values()))
    return used


def _names_in(texts: list[str]) -> set[str]:
    return {name for text in texts for name in re.findall(r"[\w:-]+", text)}


def _within(document: Any, *keys: str) -> dict[str, Any] | None:
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else None


def _ini(text: str) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


def _parsed(parse: Callable[[str], Any], file: File | None) -> dict[str, Any]:
    """A file that cannot be parsed configures nothing: its runner refuses it too."""
    try:
        document = parse(file.text.removeprefix("\ufeff")) if file else {}
    except ValueError, configparser.Error, RecursionError:
        return {}
    return document if isinstance(document, dict) else {}
