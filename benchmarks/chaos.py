"""Kills, freezes and restarts members of a job at random, and checks the books after each."""

import argparse
import random
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from measuring import print_table

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.cluster import SITES, Cluster, write_admissions
from support.strikes import POINTS, SIGNALS, strike


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--silence", type=float, default=4, help="seconds until a member is given up (nodes: 60)"
    )
    options = parser.parse_args()
    draw = random.Random(options.seed)
    delays = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        with Cluster(root, write_admissions(root), silence=options.silence) as cluster:
            for number in range(1, options.faults + 1):
                victim = draw.choice([*SITES, "coordinator"])
                action, point = draw.choice(list(SIGNALS)), draw.choice(POINTS)
                print(f"{number}: {action} {victim} at {point}", file=sys.stderr)
                role = "party" if victim in SITES else victim
                delays[role, action].append(strike(cluster, victim, action, point))
    print_table(
        ["Member", "Fault", "Times, all survived", "Most seconds until the job ended"],
        [(*kind, len(times), f"{max(times):.1f}") for kind, times in sorted(delays.items())],
    )


if __name__ == "__main__":
    main()
