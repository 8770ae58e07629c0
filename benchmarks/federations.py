"""One job through each interface, for small and large federations, near and far apart."""

import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import made_up
import tomli_w
from measuring import print_table, seconds
from network import Cluster, DelayingProxy, command

import oddfellows

PARTIES = (2, 3, 7)
ROWS = (2_000, 600_000)


def mixed_job(rows: int, parties: int, folder: Path) -> tuple[Path, dict, dict]:
    """Write HBOS on six numbers and six categories. Return the job, its tables and a policy."""
    numbers, ranges = made_up.numbers(rows)
    categories, values = made_up.categories(rows, 25)
    columns = dict([*ranges.items()][:6] + [*values.items()][:6])
    table = numbers.hstack(categories.drop("id")).select("id", *columns)
    job = {"algorithm": "hbos", "dataset": "admissions", "id": "id", "epsilon": 1.0}
    (path := folder / "job.toml").write_text(tomli_w.dumps(job | {"columns": columns}))
    policy = {"columns": table.columns, "algorithms": ["hbos"], "budget": 9.0, "exact_jobs": 9}
    return path, dict(made_up.deal(table, parties, folder)), policy


def timings(rows: int, parties: int, folder: Path) -> Iterator[float]:
    job, tables, policy = mixed_job(rows, parties, folder)
    yield seconds(lambda: oddfellows.simulate(job, tables))
    yield seconds(command("simulate", job, *(f"--party={n}={t}" for n, t in tables.items())))
    with DelayingProxy() as proxy:
        for name, advertise in {"near": str, "far": proxy.advertise}.items():
            (folder / name).mkdir()
            with Cluster(folder / name, tables, policy, advertise=advertise) as nodes:
                yield seconds(command("run", job, "--as", nodes.coordinator), 3)


def cases() -> Iterator[list[object]]:
    for rows, parties in product(ROWS, PARTIES):
        with tempfile.TemporaryDirectory() as folder:
            taken = [f"{time:.1f}" for time in timings(rows, parties, Path(folder))]
        yield [f"{rows:,}", parties, *taken]


if __name__ == "__main__":
    print_table(["Rows", "Parties", "Python", "`simulate`", "`run`", "`run` at 80 ms"], cases())
