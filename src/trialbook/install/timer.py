"""systemd user units: the nightly run, the monthly audit, and the file that holds their keys."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from trialbook.install.generated import (
    TRIALBOOK,
    Installed,
    flags,
    is_foreign,
    remove_ours,
    signature,
)
from trialbook.install.needs import NEEDS_A_BASELINE, Needs, needs_of, time_of_day
from trialbook.records.errors import UsageError
from trialbook.store.database import keep_out_of_git
from trialbook.suite.files import shown, write_text
from trialbook.suite.project import find_project, find_root

_SERVICE = """\
{signature}
[Unit]
Description={description}
{after}
[Service]
Type=oneshot
WorkingDirectory={root}
Environment={environment}
EnvironmentFile={keys}
ExecStart={command}
# The cheap judge's batch and the strict judge's may each take a day.
TimeoutStartSec=52h
"""

_TIMER = """\
{signature}
[Unit]
Description={description}

[Timer]
OnCalendar={calendar}
Persistent=true
RandomizedDelaySec=15m

[Install]
WantedBy=timers.target
"""

_KEYS_HEADING = "# NAME=value, one a line, with no `export`. A timer loads no other variable.\n"


class _Units(NamedTuple):
    folder: Path
    name: str

    def path(self, job: str, kind: str) -> Path:
        return self.folder / f"{self.name}-{job}.{kind}"

    @property
    def paths(self) -> list[Path]:
        jobs, kinds = ("nightly", "audit"), ("service", "timer")
        return [self.path(job, kind) for job in jobs for kind in kinds]


class _Job(NamedTuple):
    name: str
    calendar: str
    arguments: list[str]
    after: str | None = None


def install_timer(
    *,
    agent: str | None = None,
    at: str = "03:00",
    alert: str | None = None,
    allow_inconclusive: bool = False,
    name: str | None = None,
    folder: str | None = None,
) -> Installed:
    """Writes the units, and says how to enable them. `at` is in the machine's own time zone."""
    project = find_project()
    needs = needs_of(project, agent, (), alert)
    hour, minute = time_of_day(at)
    units, signed = _units(project.root, name, folder), signature("timer", project.root)
    if taken := [path for path in units.paths if is_foreign(path, signed)]:
        raise UsageError(f"{shown(taken[0])} is not this project's; choose another --name")
    keys = (units.folder if folder else _settings_folder() / "trialbook") / f"{units.name}.env"
    nightly = ["nightly", *flags(agent=agent, allow_inconclusive=allow_inconclusive, alert=alert)]
    audit = ["judge", "audit", *flags(batch=True, alert=alert)]
    jobs = [
        _Job("nightly", f"*-*-* {hour:02}:{minute:02}:00", nightly),
        # After the night's run has ended, for that is the one it audits.
        _Job("audit", f"*-*-01 {(hour + 1) % 24:02}:{minute:02}:00", audit, after="nightly"),
    ]
    texts: dict[Path, str] = {}
    for job in jobs:
        texts.update(_texts(job, units, project.root, keys))
    for path, text in texts.items():
        write_text(path, text)
    written = [*texts, keys] if _add_keys(keys, needs) else list(texts)
    advice = []
    if needs.required:
        advice.append(f"fill in {', '.join(needs.required)} in {shown(keys)}")
    if not needs.has_baseline:
        advice.append(NEEDS_A_BASELINE)
    if not alert:
        advice.append("no --alert was given, so a regression shows only in the journal")
    if not needs.judged:
        advice.append("no case has a rubric, so there is no judge to audit yet")
        jobs.pop()
    if folder:
        advice.append(f"to link them: systemctl --user link {shlex.join(map(str, units.paths))}")
    timers = " ".join(units.path(job.name, "timer").name for job in jobs)
    advice += [
        f"to start: systemctl --user daemon-reload && systemctl --user enable --now {timers}",
        "to run while you are logged out: loginctl enable-linger",
    ]
    return Installed(written, advice=advice)


def remove_timer(*, name: str | None = None, folder: str | None = None) -> Installed:
    root = find_root()
    units = _units(root, name, folder)
    if not (removed := remove_ours(units.paths, signature("timer", root))):
        return Installed(advice=["this project has no timer of trialbook's; nothing was changed"])
    timers = [path.name for path in removed if path.suffix == ".timer"]
    for timer in timers:  # What `systemctl enable` made, and `disable` cannot find any more.
        (units.folder / "timers.target.wants" / timer).unlink(missing_ok=True)
    stop = f"systemctl --user stop {' '.join(timers)} && systemctl --user daemon-reload"
    return Installed(removed=removed, advice=[f"to finish: {stop}", "the file of keys is kept"])


def _texts(job: _Job, units: _Units, root: Path, keys: Path) -> Iterator[tuple[Path, str]]:
    shared = {"signature": signature("timer", root), "description": f"{units.name}: {job.name}"}
    kept = (name for name in ("PATH", "TRIALBOOK_DB") if name in os.environ)
    service = _SERVICE.format(
        **shared,
        after=f"After={units.path(job.after, 'service').name}\n" if job.after else "",
        root=_path(root),
        environment=_words(f"{name}={os.environ[name]}" for name in kept),
        keys=_path(keys),
        command=_words([*TRIALBOOK, *job.arguments]).replace("$", "$$"),
    )
    yield units.path(job.name, "service"), service
    yield units.path(job.name, "timer"), _TIMER.format(**shared, calendar=job.calendar)


def _settings_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _units(root: Path, name: str | None, folder: str | None) -> _Units:
    plain = re.sub(r"[^\w.]+", "-", name or root.name, flags=re.A).strip("-")[:100] or "evals"
    where = Path(folder).absolute() if folder else _settings_folder() / "systemd" / "user"
    return _Units(where, f"trialbook-{plain}")


def _add_keys(path: Path, needs: Needs) -> bool:
    """Adds a line for each name that the file lacks. We copy no value, and change none."""
    known = path.read_bytes() if path.exists() else b""
    missing = [
        f"{'' if name in needs.required else '#'}{name}=\n"
        for name in (*needs.required, *needs.optional)
        if not re.search(rf"(?m)^[# ]*{name} *=".encode(), known)
    ]
    if known and not missing:
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o600)
    keep_out_of_git(path)
    with path.open("a", encoding="utf-8") as file:
        file.write(("\n" if known else _KEYS_HEADING) + "".join(missing))
    return True


def _path(path: Path) -> str:
    """systemd takes these settings to the end of the line, with no quotes."""
    if not (text := str(path)).isprintable() or text.endswith(("\\", " ")):
        raise UsageError(f"systemd cannot name the path {text!r}; rename it")
    return text.replace("%", "%%")


def _words(words: Iterable[str]) -> str:
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "%": "%%"})
    return " ".join(
        word if re.fullmatch(r"[\w/.:=-]+", word) else f'"{word.translate(escapes)}"'
        for word in words
    )
