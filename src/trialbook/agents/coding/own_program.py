"""The files that a command agent is made of, which its sandbox must show."""

import ast
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from trialbook.system.lines import files_run_by, simple_commands

_RELATIVE_IMPORT = re.compile(r"""(?:from\s+|require\(|import\s+)['"](\.{1,2}/[^'"]+)['"]""")


def own_program(line: str, root: Path) -> tuple[str, list[Path], dict[str, str]]:
    """The line with its programs named by absolute paths, the files to show, and variables.

    Only a command's program counts, or the script or module that an interpreter is given. Any
    other word names something in the workspace.
    """
    files: set[Path] = set()
    env = {}
    for words in simple_commands(line):
        for word in files_run_by(words):
            if "-m" in words[: words.index(word)]:
                for path in _modules(root, word):
                    env["PYTHONPATH"] = str(root)
                    _add(path, root, files)
            elif (path := root / Path(word).expanduser()).is_file():
                pattern = rf"(?<![\w./-]){re.escape(word)}(?![\w./-])"
                if not word.startswith("/"):
                    line = re.sub(
                        pattern, shlex.quote(str(path)).replace("\\", r"\\"), line, count=1
                    )
                _add(path, path.parent, files)
    return line, sorted(files), env


def _add(path: Path, top: Path, files: set[Path]) -> None:
    """Adds a file and what it imports from beside it. Its folder may hold the solution."""
    if path in files:
        return
    files.add(path)
    if (path.parent.parent / "pyvenv.cfg").is_file():
        return
    for source in path.rglob("*.py") if path.is_dir() else [path]:
        with suppress(OSError, SyntaxError, ValueError):
            for imported in _imports(source, top):
                _add(imported, top, files)


def _imports(source: Path, top: Path) -> Iterator[Path]:
    if source.stat().st_size > 1_000_000:
        return
    text = source.read_text(encoding="utf-8")
    if source.suffix in (".js", ".mjs", ".cjs", ".ts"):
        beside = [source.parent / "package.json", source.parent / "node_modules"]
        for name in _RELATIVE_IMPORT.findall(text):
            beside += [(source.parent / f"{name}{end}").resolve() for end in ("", ".js", ".ts")]
        yield from filter(Path.exists, beside)
        return
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            yield from (path for each in node.names for path in _modules(top, each.name))
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield from _modules(top, node.module)


def _modules(top: Path, name: str) -> Iterator[Path]:
    package = top / name.partition(".")[0]
    if package.with_suffix(".py").is_file():
        yield package.with_suffix(".py")
    elif package.is_dir() and package.name != "evals" and any(package.glob("*.py")):
        yield package
