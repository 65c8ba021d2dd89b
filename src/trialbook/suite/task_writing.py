"""Writing a task's file, hidden files and solution for the user."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import LiteralScalarString

from trialbook.records.errors import UsageError
from trialbook.records.task import File
from trialbook.suite.files import shown, write_text

SOLUTION_FILE = "solution.patch"


def write_task(
    folder: Path, fields: Mapping[str, Any], hidden: Mapping[str, File], patch: str | None = None
) -> Path:
    """Writes `folder`/ID.yaml last, so that a task is never found in part. Replaces nothing."""
    path, own = folder / f"{fields['id']}.yaml", folder / fields["id"]
    if path.exists():
        raise UsageError(f"{shown(path)} exists already, and is left as it is")
    for name, file in hidden.items():
        (target := own / "hidden" / name).parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(file.content)
        target.chmod(0o755 if file.mode == "100755" else 0o644)
    if patch is not None:
        write_text(own / SOLUTION_FILE, patch)
        fields = {**fields, "solution": SOLUTION_FILE}
    yaml, text = YAML(), io.StringIO()
    yaml.width = 1_000_000
    yaml.indent(sequence=4, offset=2)
    yaml.dump({name: _readable(value) for name, value in fields.items() if value}, text)
    write_text(path, text.getvalue())
    return path


def _readable(value: Any) -> Any:
    if isinstance(value, tuple):
        return list(value)
    is_block = isinstance(value, str) and "\n" in value and value.replace("\n", "").isprintable()
    return LiteralScalarString(value) if is_block else value
