"""What an agent needs and git does not hold, copied into a bisection's clone.

Through a link, `npm ci` or `uv run` would rewrite the user's own packages, and a workspace
package in node_modules would be today's at every commit. Build output is not lent, for that too.
"""

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from trialbook.records.errors import RunStopped, describe
from trialbook.system.git import ask_git

# The files of a virtual environment that name its own place, or that of an editable install.
_HOLDING_PATHS = ("bin/*", "lib/*/site-packages/*.pth", "lib/*/site-packages/*.egg-link")


class Lender:
    """`top` is the user's working tree, and `project` the project's folder within `clone`."""

    def __init__(self, top: Path, clone: Path, project: Path) -> None:
        self._top, self._clone, self._project = top, clone, project
        listed = ask_git(top, "ls-files", "--others", "--directory", "-z") or ""
        untracked = (Path(name) for name in listed.split("\0") if name)
        self.names = [name for name in untracked if _is_settings(name) or _is_packages(top / name)]

    def lend(self, *, packages: bool, active: bool) -> str:
        """Copies what the clone lacks, and returns a shell command that makes an agent use it.

        `active` also copies the activated virtual environment, wherever it is.
        """
        copies = {
            self._top / name: self._clone / name
            for name in self.names
            if packages or _is_settings(name)
        }
        # Resolved, since .venv may be a link, and its scripts name the real place.
        moves = {self._top: self._clone} | {old.resolve(): new for old, new in copies.items()}
        exports = {
            "TRIALBOOK_TREE": self._top,
            "TRIALBOOK_CLONE": self._clone,
            "TRIALBOOK_PROJECT": self._project,
        }
        if (venv := Path(os.environ.get("VIRTUAL_ENV", ""))).is_absolute() and _is_venv(venv):
            copy = moves.get(venv.resolve())
            if not copy and active:
                copy = copies[venv] = self._clone.with_name("venv")
            if copy:
                exports["VIRTUAL_ENV"] = moves[venv] = moves[venv.resolve()] = copy
        for source, target in copies.items():
            if not os.path.lexists(target):
                _copy(source, target, moves)
        return self._script(exports, moves)

    def _script(self, exports: Mapping[str, Path], moves: Mapping[Path, Path]) -> str:
        hook, script = self._clone.with_name("python"), self._clone.with_name("environment.sh")
        hook.mkdir(exist_ok=True)
        shutil.copyfile(Path(__file__).with_name("redirecting.py"), hook / "sitecustomize.py")
        path = (place for each in os.get_exec_path() for place in (_moved(each, moves), each))
        values = {**exports, "PATH": os.pathsep.join(dict.fromkeys(path))}
        lines = [f"export {name}={shlex.quote(str(value))}" for name, value in values.items()]
        lines.append(f'export PYTHONPATH={shlex.quote(str(hook))}"${{PYTHONPATH:+:$PYTHONPATH}}"')
        script.write_bytes(os.fsencode("\n".join(lines)))
        return f". {shlex.quote(str(script))}"


def _is_settings(name: Path) -> bool:
    return name.name == ".env" or name.name.startswith(".env.")


def _is_venv(path: Path) -> bool:
    return os.path.isfile(path / "pyvenv.cfg")  # noqa: PTH113 (It may be closed to us.)


def _is_packages(path: Path) -> bool:
    return path.name == "node_modules" or _is_venv(path)


def _copy(source: Path, target: Path, moves: Mapping[Path, Path]) -> None:
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, target, symlinks=True)
        elif source.is_file():
            shutil.copy(source, target)
        if _is_venv(target):
            _relocate(target, moves)
    except OSError as error:
        raise RunStopped(f"{source} could not be copied: {describe(error)}") from None


def _relocate(venv: Path, moves: Mapping[Path, Path]) -> None:
    """Else the copy's `pip` and `activate` would still act on the user's own environment."""
    for file in (file for pattern in _HOLDING_PATHS for file in venv.glob(pattern)):
        if file.resolve().is_relative_to(venv) and file.is_file():
            content = file.read_bytes()
            if b"\0" not in content:
                moved = os.fsencode(_moved(os.fsdecode(content), moves))
                if moved != content:
                    file.write_bytes(moved)


def _moved(text: str, moves: Mapping[Path, Path]) -> str:
    longest_first = sorted(map(str, moves), key=len, reverse=True)
    places = "|".join(map(re.escape, longest_first))
    return re.sub(rf"(?<![\w/.-])({places})(?![\w.-])", lambda at: str(moves[Path(at[0])]), text)
