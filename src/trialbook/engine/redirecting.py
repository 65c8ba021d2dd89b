"""The `sitecustomize` of each Python that a bisected agent starts, whatever its version.

An editable install, or PYTHONPATH, points at the user's tree, whose code would run at every
commit. This points them at the clone, in any kind of environment.
"""

import os
import sys
from pathlib import Path

_INSTALLED = {"site-packages", "dist-packages"}


def _moved(place: str, tree: Path, clone: Path) -> str:
    path = Path(place).resolve()
    is_python_itself = Path(sys.base_prefix).resolve() in path.parents
    in_tree = tree in (path, *path.parents) and clone.parent not in path.parents
    if in_tree and not (_INSTALLED & set(path.parts)) and not is_python_itself:
        return str(clone / path.relative_to(tree))
    return place


def _redirect(tree: Path, clone: Path, project: Path) -> None:
    sys.path[:] = [_moved(place, tree, clone) for place in sys.path]
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):  # setuptools maps packages to folders in these.
            packages = getattr(module, "MAPPING", {})
            packages.update({key: _moved(place, tree, clone) for key, place in packages.items()})
    # Ahead of a plain install of today's code, but not of the standard library.
    ours = [project] if (project / "src/__init__.py").exists() else [project, project / "src"]
    installed = (at for at, place in enumerate(sys.path) if Path(place).name in _INSTALLED)
    first = next(installed, len(sys.path))
    sys.path[first:first] = map(str, ours)


if __name__ == "sitecustomize":
    sys.path.remove(str(Path(__file__).parent))
    _redirect(*(Path(os.environ[f"TRIALBOOK_{name}"]) for name in ("TREE", "CLONE", "PROJECT")))
    del sys.modules[__name__]
    __import__(__name__)  # The one that this has hidden. Python lets it be missing.
