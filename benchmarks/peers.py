"""Times trialbook beside pydantic-evals, DeepEval, Inspect and a bare loop, on the same jobs.

It installs the peers, and then goes on in a network namespace that has only a loopback interface,
so it needs Linux with `unshare` and `ip`. It exits 1 if a target is missed. Only ratios within one
run of this script mean anything.
"""

import argparse
import os
import socket
import subprocess
import sys

from jobs import JOBS, Job, race, server
from measure import Measured
from peer_environments import PEERS, install, python_of

TIMES_FASTER = 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"of {', '.join(JOBS)}")
    parser.add_argument("--rounds", type=int, default=3, help="runs to take the median of")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := set(arguments.jobs) - JOBS.keys():
        parser.error(f"no such job: {', '.join(unknown)}")
    jobs = {name: JOBS[name] for name in arguments.jobs or JOBS}
    if not arguments.isolated:
        for judged in {job.judged for job in jobs.values()}:
            for peer in PEERS.values():
                install(peer, judged=judged)
        again = [sys.executable, *sys.argv, "--isolated"]
        os.execvp("unshare", ["unshare", "--net", "--map-root-user", *again])
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("this network namespace has more than a loopback interface")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    if missed := compare(jobs, arguments.rounds):
        sys.exit(f"not {TIMES_FASTER} times faster, or not the least memory: {', '.join(missed)}")


def compare(jobs: dict[str, Job], rounds: int) -> list[str]:
    """Prints a row for each job, and returns the names of those that miss a target."""
    peers = " | ".join(f"{name} {peer.version}" for name, peer in PEERS.items())
    print(f"Wall seconds / peak MB, the median of {rounds}. Waiting for the agent is left out of")
    print("the lead: the fastest peer's time above the ideal, over trialbook's.\n")
    print(f"| job | bare loop | trialbook | {peers} | lead |\n{'|---' * (len(PEERS) + 4)}|")
    missed = []
    with server() as url:
        for name, job in jobs.items():
            commands = job.ours() | {
                title: job.script(python_of(peer, judged=job.judged), f"peer_jobs/{peer.script}")
                for title, peer in PEERS.items()
            }
            measured = race(commands, job, url, rounds)
            ours, theirs = measured["trialbook"], [measured[title] for title in PEERS]
            lead = min(_overhead(each, job) for each in theirs) / _overhead(ours, job)
            cells = " | ".join(each.cell for each in measured.values())
            print(f"| {name} | {cells} | {lead:.1f} |", flush=True)
            if lead < TIMES_FASTER or ours.megabytes >= min(each.megabytes for each in theirs):
                missed.append(name)
    return missed


def _overhead(measured: Measured, job: Job) -> float:
    return measured.seconds - job.ideal_seconds


if __name__ == "__main__":
    main()
