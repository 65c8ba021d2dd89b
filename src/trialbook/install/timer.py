"""systemd user units: the nightly run, the monthly audit, and the file that holds their keys."""

import os
import re
import shlex
from collections.abc import Iterable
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
    kept = {name: os.environ[name] for name in ("PATH", "TRIALBOOK_DB") if name in os.environ}
    nightly = flags(agent=agent, allow_inconclusive=allow_inconclusive, alert=alert)
    jobs = {
        "nightly": (f"*-*-* {hour:02}", ["nightly", *nightly]),
        # Later, and after the night's run has ended, for that is the one it audits.
        "audit": (
            f"*-*-01 {(hour + 1) % 24:02}",
            ["judge", "audit", *flags(batch=True, alert=alert)],
        ),
    }
    texts = {}
    for job, (days_and_hour, arguments) in jobs.items():
        shared = {"signature": signed, "description": f"trialbook {job} ({units.name})"}
        texts[units.path(job, "service")] = _SERVICE.format(
            **shared,
            after=f"After={units.path('nightly', 'service').name}\n" if job == "audit" else "",
            root=_path(project.root),
            environment=_words(f"{name}={value}" for name, value in kept.items()),
            keys=_path(keys),
            command=_words([*TRIALBOOK, *arguments]).replace("$", "$$"),
        )
        calendar = f"{days_and_hour}:{minute:02}:00"
        texts[units.path(job, "timer")] = _TIMER.format(**shared, calendar=calendar)
    for path, text in texts.items():
        write_text(path, text)
    written = [*texts, *([keys] if _add_keys(keys, needs) else [])]
    timers = [units.path(job, "timer").name for job in jobs if job == "nightly" or needs.judged]
    advice = [
        *([f"fill in {', '.join(needs.required)} in {shown(keys)}"] if needs.required else []),
        *([] if needs.has_baseline else [NEEDS_A_BASELINE]),
        *([] if alert else ["no --alert was given, so a regression shows only in the journal"]),
        *([] if needs.judged else ["no case has a rubric, so there is no judge to audit yet"]),
        *([f"to link them: systemctl --user link {shlex.join(map(str, texts))}"] if folder else []),
        "to start: systemctl --user daemon-reload && "
        f"systemctl --user enable --now {' '.join(timers)}",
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
