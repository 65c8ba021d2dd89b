"""A GitHub Actions workflow that gates each pull request, and can run the suite every night."""

import json
import posixpath
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from trialbook.install.generated import (
    Installed,
    flags,
    is_foreign,
    remove_ours,
    repository_for,
    signature,
)
from trialbook.install.needs import NEEDS_A_BASELINE, Needs, needs_of, refuse_keys, time_of_day
from trialbook.install.paths import ALWAYS, checked_paths
from trialbook.install.source import requirement
from trialbook.records.errors import UsageError
from trialbook.suite.files import shown, write_text
from trialbook.suite.project import find_project, find_root

_TEMPLATE = Path(__file__).with_name("workflow.yml.j2")


def install_github(
    *,
    agent: str | None = None,
    tags: Sequence[str] = (),
    paths: Sequence[str] = (),
    source: str | None = None,
    setup: Sequence[str] = (),
    secrets: Sequence[str] = (),
    allow_inconclusive: bool = False,
    nightly: bool = False,
    at: str = "03:00",
    alert: str | None = None,
) -> Installed:
    """`setup` holds shell lines that install the agent. `at` is in UTC."""
    project = find_project()
    top = repository_for(project.root)
    folder = project.root.relative_to(top)
    file, signed = _workflow(top, folder), signature("github", folder)
    if is_foreign(file, signed):
        raise UsageError(f"{shown(file)} was not written by this command, and is left as it is")
    if alert and not nightly:
        raise UsageError("--alert is for the nightly run, so it needs --nightly")
    for name in secrets:
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.A):
            raise UsageError("--secret takes the name of a variable, and never its value")
    refuse_keys(setup=setup)
    needs = needs_of(project, agent, tags, alert)
    required = list(dict.fromkeys([*needs.required, *secrets]))
    patterns = checked_paths(project.root, paths)
    package = requirement(source, top, needs.extras)
    hour, minute = time_of_day(at)
    shared = flags(agent=agent, allow_inconclusive=allow_inconclusive)
    text = _render(
        signature=signed,
        name=file.stem,
        paths=[*_filters(folder, patterns), file.relative_to(top).as_posix()] if patterns else [],
        cron=f"{minute} {hour} * * *" if nightly else None,
        folder=folder.as_posix(),
        python="{}.{}".format(*sys.version_info),
        package=shlex.quote(package),
        sandbox=needs.sandbox,
        setup=[*needs.installs, *(setup or _usual_setup(project.root, needs))],
        secrets=dict.fromkeys([*required, *needs.optional]),
        gate=shlex.join(["gate", *shared, *flags(set=tags)]),
        nightly=shlex.join(["nightly", *shared]) + (' --alert "$ALERT"' if alert else ""),
        alert=alert,
    )
    write_text(file, text)
    advice = [f"it installs {package}"]
    advice += [f"it needs the secret {name}: gh secret set {name}" for name in required]
    if optional := [name for name in needs.optional if name not in required]:
        advice.append(f"it also passes on these secrets, if set: {', '.join(optional)}")
    if not needs.has_baseline:
        advice.append(NEEDS_A_BASELINE)
    return Installed([file], advice=advice)


def remove_github() -> Installed:
    top = repository_for(root := find_root())
    folder = root.relative_to(top)
    if removed := remove_ours([_workflow(top, folder)], signature("github", folder)):
        return Installed(removed=removed)
    return Installed(advice=["this project has no workflow of trialbook's; nothing was changed"])


def _render(**values: object) -> str:
    # Square brackets, because the braces of a workflow are GitHub's own.
    jinja = Environment(
        variable_start_string="[[",
        variable_end_string="]]",
        line_statement_prefix="%",
        keep_trailing_newline=True,
        undefined=StrictUndefined,
    )
    jinja.filters["scalar"] = _scalar
    return jinja.from_string(_TEMPLATE.read_text(encoding="utf-8")).render(values)


def _workflow(top: Path, folder: Path) -> Path:
    """Each project of a repository has its own."""
    name = re.sub(r"\W+", "-", "-".join(["trialbook", *folder.parts]))
    return top / ".github" / "workflows" / f"{name}.yml"


def _filters(folder: Path, patterns: Sequence[str]) -> Iterator[str]:
    """In GitHub's dialect: from the repository's top, and only `**` crosses folders."""
    for pattern in (*patterns, *ALWAYS):
        path = posixpath.normpath(folder / pattern)
        yield re.sub(r"[+!?\[\]]", r"\\\g<0>", path).replace("*", "**")


def _usual_setup(root: Path, needs: Needs) -> Iterator[str]:
    if needs.project_code and (root / "requirements.txt").is_file():
        yield "python -m pip install -r requirements.txt"
    elif needs.project_code and _is_package(root / "pyproject.toml"):
        yield "python -m pip install -e ."


def _is_package(pyproject: Path) -> bool:
    return pyproject.is_file() and b"[project]" in pyproject.read_bytes()


def _scalar(text: str) -> str:
    """Bare where that is surely safe, to be read; else as JSON, which is also YAML."""
    is_plain = re.fullmatch(r"[a-z]+ [\w $/.='\"-]+[\w.'\"]", text)
    return text if is_plain else json.dumps(text, ensure_ascii=False)
