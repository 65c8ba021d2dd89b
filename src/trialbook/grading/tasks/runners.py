"""What configures or shadows the programs that run a task's checks."""

import configparser
import json
import re
import tomllib
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import Any

from trialbook.records.paths import fits_any, is_test
from trialbook.records.task import File, Task
from trialbook.system.lines import words_of

_ALWAYS = (
    *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini"),
    *("sitecustomize.py", "usercustomize.py", "sitecustomize", "usercustomize", "noxfile.py"),
    *("*.dist-info", "jest.config.*", "jest.setup.*", "vitest.*.*", ".mocharc*", "ava.config.*"),
    *("karma.conf.*", "playwright.config.*", ".npmrc", ".yarnrc*", ".rspec", "spec_helper.rb"),
    "phpunit.xml*",
)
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
_CHECKING_SCRIPT = re.compile(r"(?<![a-z])(tests?|checks?|verify|lint|ci|grade)(?![a-z])", re.I)
_INSTALL_SCRIPTS = ("preinstall", "install", "postinstall", "prepare", "prepublish")
_NODE_RUNNERS = ("jest", "mocha", "ava", "vitest", "c8", "nyc", "eslintConfig")

Reader = Callable[[str], File | None]


class Runners:
    """`at_start` reads a file of the starting state."""

    def __init__(self, task: Task, at_start: Reader) -> None:
        self._at_start = at_start
        self._workdir = workdir = PurePosixPath(task.start.workdir)
        self._words = set(words_of(*task.exam.check))
        named = (str(workdir / word) for word in self._words if _CHECKING_SCRIPT.search(word))
        self._scripts = {path for path in named if _is_script(path, at_start)}
        # A tool also counts if a script, a Makefile or an npm script that the checks use names it.
        texts = [
            *task.exam.check,
            *(file.text for path in self._scripts if (file := at_start(path))),
        ]
        for tool, name in (("make", "Makefile"), ("just", "justfile"), ("tox", "tox.ini")):
            if tool in self._words and (file := at_start(str(workdir / name))):
                texts.append(file.text)
        package = _parsed(json.loads, at_start(str(workdir / "package.json")))
        self._used = _names_in([*texts, *task.start.setup])
        texts += _used_scripts(package, self._used).values()
        names = _names_in(texts) | (
            {"coverage"} if any("--cov" in each for each in texts) else set()
        )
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
        }.get(name, _in_python if name.endswith(".py") and not is_test(path) else None)
        if parts is None:
            return None
        old, new = dict(parts(before)), dict(parts(after))
        return next((key for key in sorted(old | new) if old.get(key) != new.get(key)), None)

    def _shadows(self, path: str) -> bool:
        parts = PurePosixPath(path).parts
        for depth, part in enumerate(parts):
            is_module = depth < len(parts) - 1 or part.endswith((".py", ".so"))
            name = part.partition(".")[0]
            if is_module and name in (*_PYTEST_MODULES, *self._tools - {"make", "just", "cargo"}):
                folder = PurePosixPath(*parts[:depth])
                on_path = folder in (PurePosixPath(), self._workdir) or folder.name == "src"
                in_package = self._at_start(str(folder / "__init__.py")) is not None
                if (
                    (on_path or is_test(f"{folder}/x"))
                    and not in_package
                    and path.endswith((".py", ".so"))
                ):
                    # A project may be the very tool, or have a module of that name already.
                    module = folder / name
                    return not (
                        self._at_start(f"{module}.py") or self._at_start(f"{module}/__init__.py")
                    )
        return False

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
                # A runner from such a source can be the agent's own code.
                if name in _NODE_RUNNERS and str(source).startswith(
                    ("file:", "link:", ".", "npm:")
                ):
                    yield f'the source of "{name}"', source


def _in_python(file: File | None) -> Iterator[tuple[str, Any]]:
    for name in ("_pytest", "pytest11"):
        yield f"its use of {name}", bool(file and re.search(rf"\b{name}\b", file.text)) or None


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


def _is_script(path: str, at_start: Reader) -> bool:
    return (
        ".." not in path
        and not path.startswith("/")
        and not is_test(path)
        and at_start(path) is not None
    )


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
    except (ValueError, configparser.Error, RecursionError):
        return {}
    return document if isinstance(document, dict) else {}
