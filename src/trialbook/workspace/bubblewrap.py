"""The sandbox on Linux. Only what is named here exists inside it."""

import shlex
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from trialbook.records.base import digest
from trialbook.records.errors import NotSetError
from trialbook.records.task import File, Task
from trialbook.workspace.cache import remove
from trialbook.workspace.environment import certificate_paths
from trialbook.workspace.files import write_file
from trialbook.workspace.places import Access, Place
from trialbook.workspace.programs import (
    SYSTEM,
    Programs,
    find_programs,
    is_within,
    user_site_packages,
)

_INSIDE = {
    "workspace": "/workspace",
    "home": "/home/agent",
    "out": "/run/trialbook/out",
    "scripts": "/run/trialbook/scripts",
    "tmp": "/tmp",
}
# Never root inside: databases and some agents refuse to run as root.
_ISOLATION = (
    "--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000",
    "--die-with-parent", "--new-session", "--cap-drop", "ALL", "--hostname", "localhost",
)  # fmt: skip
_PASSWD = "root:x:0:0::/root:/bin/sh\nagent:x:1000:1000::/home/agent:/bin/bash\n"
_GROUP = "root:x:0:\nagent:x:1000:\n"
_SETTINGS = (
    "alternatives", "ld.so.*", "localtime", "timezone", "os-release", "*_version", "fonts",
    "hosts", "resolv.conf", "nsswitch.conf", "gai.conf", "services", "protocols", "mime.types",
    "ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates", "crypto-policies",
    "pki/ca-trust", "pki/tls/certs", "pki/tls/cert.pem",
    "python3*", "java*", "maven/m2.conf", "maven/logging", "perl", "php", "terminfo",
)  # fmt: skip
_WAYS_OUT = (
    "Or name another sandbox as `wrapper` under [sandbox] in trialbook.toml, "
    "or accept the risk with --no-sandbox"
)

_Option = tuple[str | Path, ...]


class Bubblewrap:
    moves = False

    def __init__(self, cache: Path, private: Sequence[Path], *, overlay: bool) -> None:
        if (program := shutil.which("bwrap")) is None:
            raise NotSetError(
                "coding tasks need a sandbox: on Linux, install bubblewrap "
                f"(`apt install bubblewrap`, `dnf install bubblewrap`). {_WAYS_OUT}"
            )
        self._start = [program, *_ISOLATION]
        self._private = [Path.home(), cache, *private]
        self._programs: dict[str, Programs] = {}
        self._settings = [found for pattern in _SETTINGS for found in Path("/etc").glob(pattern)]
        self._system = list(_system_mounts(self._settings))
        self.overlays = overlay and self._can_overlay(cache)
        if not self.overlays and (refusal := self._refusal([])):
            raise NotSetError(
                f"bubblewrap cannot start here ({refusal}). Allow it user namespaces: in a "
                "container, by its security options; on Ubuntu, by AppArmor's bwrap profile. "
                + _WAYS_OUT
            )

    def inside(self, place: Place, part: str) -> str:
        return _INSIDE[part]

    def search_path(self, place: Place) -> str:
        repo, programs = Path(place.task.repo), self._programs_for(place.task)
        shown = programs.shown
        # A folder of the repository's own scripts stands for the same folder of the workspace.
        folders = (
            Path("/workspace", each.relative_to(repo))
            if each.is_relative_to(repo) and not is_within(each, shown)
            else each
            for each in programs.path
        )
        return shlex.quote(":".join(map(str, folders)))

    def command(
        self, place: Place, access: Access, env: dict[str, str]
    ) -> tuple[list[str], dict[str, str]]:
        scripts = place.folder / "scripts"
        (scripts / "passwd").write_text(_PASSWD)
        (scripts / "group").write_text(_GROUP)
        _link_user_site(place.folder / "home", self._programs_for(place.task))
        mounts: list[_Option] = [
            *self._system,
            ("--tmpfs", "/run"),
            ("--dir", "/run/postgresql"),
            ("--symlink", "../run", "/var/run"),
            ("--symlink", "../tmp", "/var/tmp"),
            ("--ro-bind", scripts / "passwd", "/etc/passwd"),
            ("--ro-bind", scripts / "group", "/etc/group"),
            ("--ro-bind", scripts, _INSIDE["scripts"]),
            ("--bind", place.folder / "out", _INSIDE["out"]),
            ("--bind", place.folder / "tmp", "/tmp"),
            _writable(place, "workspace"),
            _writable(place, "home"),
            *self._shown_and_hidden(place, access),
            ("--remount-ro", "/"),
        ]
        network = ["--share-net"] if access.network else []
        return [*self._start, *network, *_words(mounts), "--chdir", "/", "--"], env

    def _programs_for(self, task: Task) -> Programs:
        if task.repo not in self._programs:
            self._programs[task.repo] = find_programs(self._private, task)
        return self._programs[task.repo]

    def _shown_and_hidden(self, place: Place, access: Access) -> Iterator[_Option]:
        """Outer folders first, so that what is inside them can be hidden, or shown again."""
        task, programs = place.task, self._programs_for(place.task)
        repo = Path(task.repo)
        certificates = certificate_paths() if access.network else []
        wanted = {*programs.shown, *certificates, *access.paths}
        private = {*self._private, repo, repo / ".git", Path(task.folder).parent}
        private = (private | programs.checkouts) - wanted
        is_shown = dict.fromkeys((*SYSTEM, *self._settings), True)
        for path in sorted(each for each in wanted | private if each.exists()):
            was_shown = next(
                (is_shown[each] for each in (path, *path.parents) if each in is_shown), False
            )
            is_shown[path] = path in wanted
            if path in programs.installations:
                yield self._installation(place, path, access.installs)
            elif path in programs.aliases and not was_shown:
                yield "--symlink", path.resolve(), path
            elif path in wanted and not was_shown:
                yield "--ro-bind", path, path
            elif path in private and was_shown:
                yield ("--tmpfs", path) if path.is_dir() else ("--bind", "/dev/null", path)
        # `pip install -e` of the project itself must find the workspace's code.
        for checkout in programs.checkouts - wanted:
            trees = (place.state / "workspace", place.folder / "workspace")
            for name in {entry.name for tree in trees for entry in tree.iterdir()}:
                if not any(is_within(path, [checkout / name]) for path in wanted):
                    yield "--symlink", f"/workspace/{name}", checkout / name

    def _installation(self, place: Place, path: Path, installs: bool) -> _Option:
        """What `setup` installs goes into a layer of the state, and the machine stays as it is."""
        name = f"layer-{digest(str(path))}"
        own = place.folder / name
        below = [path]
        if place.folder != place.state and _is_filled(place.state / name):
            below.append(place.state / name)
        if installs and self.overlays:
            return _overlay(below, own, path)
        if _is_filled(own):
            below.append(own)
        return _overlay(below, None, path) if len(below) > 1 else ("--ro-bind", path, path)

    def _can_overlay(self, cache: Path) -> bool:
        """It takes a recent bubblewrap and kernel, and a cache that is not on an overlay itself."""
        with TemporaryDirectory(dir=cache, prefix="x-") as name:
            probe = Path(name, "probe")
            (probe / "lower").mkdir(parents=True)
            lowers = (probe / "lower", *find_programs(self._private).installations)
            mounts = [
                _overlay([lower], probe / str(number), f"/{number}")
                for number, lower in enumerate(lowers)
            ]
            try:
                return self._refusal(mounts) is None
            finally:
                remove(probe)

    def _refusal(self, mounts: list[_Option]) -> str | None:
        command = [*self._start, *_words(self._system + mounts), "/bin/sh", "-c", ":"]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        return done.stderr.strip() if done.returncode else None


def _words(options: Iterable[_Option]) -> list[str]:
    return [str(word) for option in options for word in option]


def _system_mounts(settings: Sequence[Path]) -> Iterator[_Option]:
    yield "--proc", "/proc"
    yield "--dev", "/dev"
    for path in (*SYSTEM, *settings):
        if path in SYSTEM and path.is_symlink():
            yield "--symlink", path.readlink(), path
        else:
            yield "--ro-bind-try", path, path


def _writable(place: Place, part: str) -> _Option:
    if place.below is None:
        return "--bind", place.folder / part, _INSIDE[part]
    return _overlay([place.below / part], place.folder / part, _INSIDE[part])


def _overlay(below: Sequence[Path], upper: Path | None, inside: str | Path) -> _Option:
    """With no `upper` to take the changes, it is read-only."""
    sources = _words(("--overlay-src", each) for each in below)
    if upper is None:
        return *sources, "--ro-overlay", inside
    work = upper.with_name(f"{upper.name}.work")
    upper.mkdir(exist_ok=True)
    work.mkdir(exist_ok=True)
    return *sources, "--overlay", upper, work, inside


def _is_filled(folder: Path) -> bool:
    return folder.is_dir() and any(folder.iterdir())


def _link_user_site(home: Path, programs: Programs) -> None:
    """Programs from `pip install --user` look for their packages under the home folder."""
    for site in user_site_packages():
        if site in programs.others:
            name = f"{site.relative_to(Path.home())}/user-packages.pth"
            write_file(home, name, File(f"{site}\n".encode()))
