"""The coding agents that trialbook knows by name."""

import os
import shutil
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import cast

from trialbook.agents.coding.base import Coder, Preset
from trialbook.records.errors import NotSetError


def preset_named(name: str) -> Preset:
    return cast("Preset", import_module(f"trialbook.agents.coding.{name.replace('-', '_')}"))


def program_of(coder: Coder, preset: Preset) -> Path:
    written = coder.line or preset.PROGRAM
    found = shutil.which(
        Path(coder.root, Path(written).expanduser()) if "/" in written else written
    )
    if found is None:
        raise NotSetError(
            f"{coder.preset} needs the program {written}, which was not found; "
            f"install it (`{preset.INSTALL}`), or name it as `program` in trialbook.toml"
        )
    return Path(found).absolute()


def variables_of(coder: Coder, preset: Preset, given: Mapping[str, str]) -> dict[str, str]:
    keys = preset.keys(coder.model)
    names = (*keys, *preset.variables(coder.model))
    env = {name: value for name in names if (value := os.environ.get(name, "").strip())}
    if not (env := env | dict(given)).keys() & set(keys):
        raise NotSetError(
            f"{coder.preset} has no login in its sandbox, which hides your home folder; "
            f"set {' or '.join(keys[:3])}"
        )
    return env
