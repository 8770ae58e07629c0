"""The links, the commands around a small job, refusals, and a job over a wide-area network."""

import csv
import gzip
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import tomli_w
from measuring import SHARED, print_table, seconds
from processes import Processes
from proxy import DelayingProxy

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.cluster import COMMAND, SITES, Cluster
from support.limits import PAST, past

EXCHANGES = 200
ARRAY_BYTES = 16 << 20


async def exchange(net):
    for _ in range(EXCHANGES):
        await net.publish(np.zeros(64, np.uint64), net.members)


async def stream(net):
    array = np.ones(ARRAY_BYTES, np.uint8)
    for _ in range(32):
        if net.me == "a":
            await net.link("b").send(array)
        else:
            await net.link("a").receive(ARRAY_BYTES, np.uint8)


def links():
    with Processes("ab") as pair:
        small = statistics.median(pair.run(exchange).seconds for _ in range(7))
        yield f"{EXCHANGES} exchanges of 512 bytes", f"{1000 * small:.0f} ms"
        rate = statistics.median(run.bytes / run.seconds for run in map(pair.run, [stream] * 3))
        yield "16 MiB arrays, one way", f"{rate / 1e9:.2f} GB/s"


def deal(name, folder):
    """Split a public set between three sites. Return its AVF job, the tables and a policy."""
    path = SHARED / "data" / "categorical" / name
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
        header, *rows = csv.reader(file)
    columns = {}
    for place, column in enumerate(header[1:-1], start=1):
        values = sorted({row[place] for row in rows})
        if len(values) > 50:
            columns[column] = {"range": [0, max(map(int, values))]}
        else:
            columns[column] = {"values": [value for value in values if value not in ("", "?")]}
    folder.mkdir()
    tables = {site: folder / f"{site}.csv" for site in SITES}
    for start, table in enumerate(tables.values()):
        with table.open("w", newline="") as file:
            csv.writer(file).writerows([header, *rows[start::3]])
    job = {"dataset": "admissions", "id": "id", "top": 10, "epsilon": 1.0, "columns": columns}
    policy = {"columns": header, "algorithms": ["avf"], "budget": 100.0, "exact_jobs": 100}
    return job, tables, policy


def command(*arguments):
    return lambda: subprocess.run([*COMMAND, *arguments], check=True, capture_output=True)


def commands(root):
    job, tables, policy = deal("lymphography.csv", root)
    (path := root / "job.toml").write_text(tomli_w.dumps(job))
    parties = [f"--party={name}={table}" for name, table in tables.items()]
    yield "simulate", f"{seconds(command('simulate', path, *parties), 5):.2f}"
    with Cluster(root, tables, policy) as cluster:
        run = ("run", path, "--as", cluster.coordinator)
        yield "run, with running nodes", f"{seconds(command(*run), 5):.2f}"
        yield "run --dry-run", f"{seconds(command(*run, '--dry-run'), 5):.2f}"


def refusals(root):
    for limit in PAST:
        simulate = past(limit, root)
        assert simulate().returncode == 2
        yield limit.lower().replace("_", " "), f"{seconds(simulate, 3):.2f}"


def wide_area(root):
    for collusion in (2, 1):
        folder = root / f"collusion-{collusion}"
        job, tables, policy = deal("adult.csv.gz", folder)
        with (
            DelayingProxy() as proxy,
            Cluster(
                folder, tables, policy, collusion=collusion, advertise=proxy.advertise
            ) as nodes,
        ):
            result = nodes.run(job)
        yield collusion, f"{result.seconds:.1f}", result.rounds, f"{result.bytes / 1e6:.1f}"


if __name__ == "__main__":
    print_table(["Two processes, mutual TLS", "Median"], links())
    with tempfile.TemporaryDirectory() as scratch:
        print_table(["Whole command, lymphography", "Seconds"], commands(Path(scratch, "small")))
        print_table(["`simulate`, one step past the limit of", "Seconds"], refusals(Path(scratch)))
        header = ["Adult at 80 ms and 100 Mbit/s: collusion", "Seconds", "Rounds", "MB"]
        print_table(header, wide_area(Path(scratch)))
