"""Coding trials on a scheduler and two workers, each in a network namespace of its own.

They talk over TLS. Needs root, iproute2 and openssl.
 The namespaces are joined to each other and to nothing else.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

PROGRAMS = Path(sys.executable).parent
HUB = f"trialbook-{os.getpid()}"
ADDRESS = "tls://10.77.0.1:8786"
QUIET = "--no-dashboard --dashboard-address 127.0.0.1:0"
AGENT = "cmd:sleep {}; grep -q even && echo 1 > answer; echo Done"


def shell(line: str, folder: Path | None = None) -> None:
    subprocess.run(line, shell=True, check=True, cwd=folder)


@contextmanager
def network() -> Iterator[None]:
    with ExitStack() as stack:
        for name in (HUB, f"{HUB}-2", f"{HUB}-3"):
            shell(f"ip netns add {name} && ip -n {name} link set lo up")
            stack.callback(shell, f"ip netns delete {name}")
        shell(
            f"ip -n {HUB} link add hub up type bridge && ip -n {HUB} addr add 10.77.0.1/24 dev hub"
        )
        for n in (2, 3):
            shell(
                f"ip -n {HUB} link add to{n} up master hub type veth peer name eth netns {HUB}-{n}"
            )
            shell(f"ip -n {HUB}-{n} addr add 10.77.0.{n}/24 dev eth")
            shell(f"ip -n {HUB}-{n} link set eth up")
        yield


def start(
    namespace: str, line: str, folder: Path, hidden: Path | None = None
) -> subprocess.Popen[str]:
    """`hidden` is covered over, so that the process cannot lean on a shared disk."""
    folder.mkdir(exist_ok=True)
    cover = f"mount -t tmpfs none {hidden} && " if hidden else ""
    return subprocess.Popen(
        ["ip", "netns", "exec", namespace, "sh", "-c", f"{cover}exec {PROGRAMS}/{line}"],
        cwd=folder,
        env=os.environ | {"TRIALBOOK_CACHE": str(folder / ".cache")},
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    )


@contextmanager
def cluster(project: Path, threads: list[int]) -> Iterator[list[subprocess.Popen[str]]]:
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        started = [
            start(
                HUB,
                f"dask scheduler --protocol tls --host 10.77.0.1 --port 8786 {QUIET}",
                Path(scratch),
            )
        ]
        for n, count in enumerate(threads, 2):
            line = f"dask worker {ADDRESS} --host 10.77.0.{n} --nthreads {count} --no-nanny {QUIET}"
            started.append(start(f"{HUB}-{n}", line, Path(scratch, str(n)), hidden=project))
        for process in started:
            stack.callback(process.wait)
            stack.callback(process.kill)
        wait = (
            f"import distributed; distributed.Client('{ADDRESS}').wait_for_workers({len(threads)})"
        )
        start(HUB, f'python -c "{wait}"', Path(scratch)).wait()
        yield started[1:]


def run(project: Path, wait: float, options: str) -> subprocess.Popen[str]:
    return start(
        HUB, f"trialbook run --json --no-judge --agent '{AGENT.format(wait)}' {options}", project
    )


def verdicts(process: subprocess.Popen[str]) -> list[str]:
    report = json.loads(process.communicate()[0])
    return [trial["status"] for case in report["results"] for trial in case["trials"]]


def make_project(project: Path) -> None:
    (tasks := project / "evals" / "tasks").mkdir(parents=True)
    (project / "answer").write_text("0\n")
    git = "git -c user.name=benchmark -c user.email=benchmark@example.com"
    shell(f"{git} init -q && {git} add answer && {git} commit -qm Start", project)
    for n in range(8):
        task = {"repo_ref": "HEAD", "prompt": ("even", "odd")[n % 2], "check": "grep -q 1 answer"}
        (tasks / f"t{n}.yaml").write_text(json.dumps(task))


def require_tls(folder: Path) -> None:
    request = "-x509 -newkey rsa:2048 -nodes -subj /CN=dask -keyout key.pem -out cert.pem"
    shell(f"openssl req {request} 2>/dev/null", folder)
    settings = {"REQUIRE_ENCRYPTION": "True", "TLS__CA_FILE": f"{folder}/cert.pem"}
    for role in ("CLIENT", "SCHEDULER", "WORKER"):
        settings |= {f"TLS__{role}__{n.upper()}": f"{folder}/{n}.pem" for n in ("cert", "key")}
    os.environ.update({f"DASK_DISTRIBUTED__COMM__{n}": value for n, value in settings.items()})


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, network():
        require_tls(Path(scratch))
        make_project(project := Path(scratch, "project"))
        local = verdicts(run(project, 0.25, "--repeats 25 --concurrency 8"))
        with cluster(project, [4, 4]) as workers:
            running = run(project, 0.25, f"--repeats 25 --cluster {ADDRESS}")
            while len(subprocess.getoutput(f"ip netns pids {HUB}-2").split()) < 10:
                time.sleep(0.1)
            time.sleep(2)
            assert running.poll() is None
            workers[0].kill()
            remote = verdicts(running)
            left = subprocess.getoutput(f"ip netns pids {HUB}-2").split()
        print(f"{len(remote)} trials with a worker killed: {remote.count('pass')} passed, ", end="")
        print(f"same as locally: {remote == local}, processes left: {len(left)}")
        seconds = []
        for threads in ([1], [4, 4]):
            with cluster(project, threads):
                began = time.perf_counter()
                verdicts(run(project, 4, f"--repeats 3 --cluster {ADDRESS}"))
                seconds.append(time.perf_counter() - began)
        one, eight = seconds
        print(f"24 trials of 4 s: 1 slot {one:.1f} s, 8 slots {eight:.1f} s: x{one / eight:.1f}")


if __name__ == "__main__":
    main()
