"""Outsourced jobs, beside the same jobs with their owners online. All go through `simulate`."""

import argparse
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from measuring import peak_memory, print_table

import oddfellows

OWNERS = ("north", "south")
OUTSOURCED = {"partition": "outsourced", "servers": ["A", "B"]}
SETUPS = {
    "two servers": {"helpers": ["A", "B"]},
    "with a dealer": {"helpers": ["A", "B", "C"], "collusion": 1},
}


class Case(NamedTuple):
    job: dict
    rows: int
    columns: int
    categories: bool = False
    queries: int = 0

    def table(self, rows: int, seed: int) -> pa.Table:
        random, shape = np.random.default_rng(seed), (self.columns, rows)
        if self.categories:
            values = random.geometric(0.4, shape).clip(max=8)
        else:
            values = 128 + 10 * random.standard_t(5, shape)
        ids = pa.array([f"{seed}-{row}" for row in range(rows)])
        return pa.table({"id": ids, **{f"x{at}": column for at, column in enumerate(values)}})

    def run(self, settings: dict, **members) -> oddfellows.Result:
        declared = {"values": list(range(1, 9))} if self.categories else {"range": [0, 255]}
        job = {"id": "id", "columns": {f"x{at}": declared for at in range(self.columns)}}
        tables = {name: self.table(self.rows // 2, seed) for seed, name in enumerate(OWNERS)}
        if self.queries:
            tables["asker"] = self.table(self.queries, len(OWNERS))
        return oddfellows.simulate(job | self.job | settings, tables, **members)


QUERY = {"algorithm": "knn-query", "asker": "asker", "neighbours": 10}
CASES = {
    "avf": Case({"epsilon": 1.0}, 100_000, 10, categories=True),
    "hbos": Case({"algorithm": "hbos", "epsilon": 1.0}, 30_000, 10),
    "subspace": Case({"algorithm": "subspace", "epsilon": 1.0}, 4_000, 6),
    "knn": Case({"algorithm": "knn"}, 2_000, 8),
    "knn-query": Case(QUERY, 100_000, 16, queries=1),
}
LONG = {
    "avf, large": CASES["avf"]._replace(rows=1_000_000),
    "hbos, large": CASES["hbos"]._replace(rows=250_000),
    "subspace, large": CASES["subspace"]._replace(rows=30_000, columns=10),
    "knn, large": CASES["knn"]._replace(rows=50_000),
    "100 queries": Case(QUERY, 10_000, 16, queries=100),
}


def measured(name: str, case: Case) -> Iterator[list[object]]:
    for setup, members in SETUPS.items():
        start = time.perf_counter()
        with peak_memory() as peaks:
            result = case.run(OUTSOURCED, **members)
        whole = time.perf_counter() - start
        dealer = {"helpers": ["C"], "collusion": 1} if "collusion" in members else {}
        yield [
            f"{name}, {case.rows:,} x {case.columns}",
            setup,
            f"{result.seconds:.2f}",
            f"{result.bytes / 1e6:.0f}",
            result.rounds,
            f"{max(peaks.values()) / 2**20:.0f}",
            f"{whole:.1f}",
            f"{case.run({}, **dealer).seconds:.2f}",
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--long", action="store_true", help="add larger tables")
    parser.add_argument("--only", choices=[*CASES, *LONG], action="append")
    options = parser.parse_args()
    cases = CASES | LONG
    names = options.only or (cases if options.long else CASES)
    header = ["job", "members", "s", "MB", "rounds", "MiB a node"]
    header += ["s with start, upload and collection", "s with owners online"]
    print_table(header, (row for name in names for row in measured(name, cases[name])))


if __name__ == "__main__":
    main()
