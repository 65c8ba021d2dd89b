"""Times `trialbook run` beside a bare loop on the same jobs. Usage: speed.py [JOB…]

Only ratios within one run of this script mean anything.
"""

import sys

from jobs import JOBS, race, server
from measure import TRIALBOOK, Measured, measure, typical

ROUNDS = 7
# How many times the bare loop's time trialbook may take.
TARGETS = {"small": 2.2, "wide": 1.7, "slow agent": 1.12, "huge": 1.6}


def main() -> None:
    print("| job | bare loop, s / MB | trialbook, s / MB | ratio | target |\n|---|---|---|---|---|")
    with server() as url:
        for name in sys.argv[1:] or JOBS:
            job = JOBS[name]
            report(name, *race(job.ours(), job, url, ROUNDS).values(), TARGETS.get(name))
    commands = ([sys.executable, "-c", "import aiohttp"], [TRIALBOOK, "--help"])
    rounds = [[measure(each, ".") for each in commands] for _ in range(ROUNDS)]
    report("`--help`, against `import aiohttp`", *map(typical, zip(*rounds, strict=True)), 1)


def report(name: str, bare: Measured, ours: Measured, target: float | None) -> None:
    ratio = ours.seconds / bare.seconds
    print(f"| {name} | {bare.cell} | {ours.cell} | {ratio:.2f} | {target or ''} |", flush=True)


if __name__ == "__main__":
    main()
