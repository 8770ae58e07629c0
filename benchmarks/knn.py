"""k-NN queries and outliers: beside SecretFlow SPU on the same inputs, and then whole jobs.

Beside a peer, our side is separate processes over gRPC and mutual TLS, and like the peer starts
from numbers in memory. Whole jobs go through `simulate`, from Parquet files.
"""

import argparse
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from measuring import SHARED, peak_memory, print_table
from peers import FIGURES, GOALS, PARTIES, Measured, Workload, median, run_peer, side_by_side
from processes import Processes
from pyarrow import csv

import oddfellows
from oddfellows.algorithms.job import load_job
from oddfellows.algorithms.knn.metric import metric_of
from oddfellows.algorithms.knn.records import embed_batch
from oddfellows.algorithms.plan import Plan, make_plan, protocol_of
from oddfellows.algorithms.seat import Seat
from oddfellows.algorithms.table import ID
from oddfellows.party.startup import do_without_pandas

QUERY = {"algorithm": "knn-query", "asker": "b", "neighbours": 10}


class Embedded(NamedTuple):
    """A table that has been read already."""

    columns: list[str]
    rows: list[pa.RecordBatch]

    def read(self, encode):
        return self.rows


def numbers(values: np.ndarray) -> dict[str, np.ndarray]:
    return {f"x{at}": column for at, column in enumerate(np.atleast_2d(values).T)}


def declared(count: int) -> dict[str, dict]:
    return {f"x{at}": {"range": [0, 255]} for at in range(count)}


def plan_for(work: Workload) -> Plan:
    """Like the peers' workloads, these jobs name rows by their numbers."""
    settings = QUERY if work.name == "knn-query" else {"algorithm": "knn", "top": work.top}
    job = load_job({**settings, "columns": declared(work.columns)})
    return make_plan(job, ("a", "b"), ("c",)[: work.parties - 2], collusion=1)


def own_seat(work: Workload, member: str) -> tuple[Plan, Embedded | None]:
    do_without_pandas()
    plan, values = plan_for(work), dict(zip("ab", work.inputs(), strict=True)).get(member)
    protocol_of(plan.job)
    if values is None:
        return plan, None
    ids = pa.arange(1, len(np.atleast_2d(values)) + 1).cast(pa.string())
    batch = embed_batch(metric_of(plan.job.columns), pa.record_batch({ID: ids, **numbers(values)}))
    return plan, Embedded(plan.job.table_columns, [batch])


async def protocol(net, prepared):
    async def commit(cost):
        pass

    plan, table = prepared
    return (await protocol_of(plan.job).run(Seat(plan, net, table, lambda _: None, commit))).kept


def run_ours(processes: Processes, work: Workload) -> Measured:
    run = processes.run(protocol, partial(own_seat, work))
    a, b = run.results["a"], run.results["b"]
    if work.name == "knn-query":
        found = [int(row.id) - 1 for row in b.neighbours["1"]]
    else:
        found = [int(row.id) - 1 for row in a.outliers]
        found += [int(row.id) - 1 + work.rows for row in b.outliers]
    if not work.is_correct(found):
        raise SystemExit(f"our answer to {work} is wrong")
    return Measured(run.seconds, run.bytes)


def beside(peer: str, options: argparse.Namespace) -> Iterator[list[object]]:
    with Processes("abc"[: PARTIES[peer]]) as processes:
        for name, rows in (("knn-query", 100_000), ("knn-outliers", 1_000)):
            work = Workload(name, rows, parties=PARTIES[peer])
            ours = median([run_ours(processes, work) for _ in range(options.repeats)])
            theirs = None
            is_slow = (name, peer) == ("knn-outliers", "spu-cheetah")
            if not options.alone and (options.long or not is_slow):
                is_quick = (name, peer) == ("knn-query", "spu-aby3")
                repeats = options.repeats if is_quick else 1
                theirs = median([run_peer(peer, work) for _ in range(repeats)])
            yield [name, peer, *side_by_side(ours, theirs)]


class Case(NamedTuple):
    job: dict
    tables: dict[str, pa.Table]


def with_ids(cells: dict) -> pa.Table:
    table = pa.table(cells)
    return table.append_column("id", pa.arange(0, len(table)).cast(pa.string()))


def queries(make, columns: dict, rows: int, asked: int, **settings) -> Case:
    draw = np.random.default_rng(7)
    tables = {"a": with_ids(make(draw, rows)), "b": with_ids(make(draw, asked))}
    return Case({**QUERY, "id": "id", "columns": columns, **settings}, tables)


def plain(rows: int, asked: int, **settings) -> Case:
    def make(draw, count):
        return numbers(draw.integers(0, 256, (count, 16), np.uint8))

    return queries(make, declared(16), rows, asked, **settings)


def vectors(rows: int, asked: int) -> Case:
    def make(draw, count):
        entries = draw.normal(0, 384**-0.5, count * 384).astype(np.float32)
        return {"note": pa.FixedSizeListArray.from_arrays(entries, 384)}

    return queries(make, {"note": {"vector": 384, "range": [-1, 1]}}, rows, asked)


def codes(rows: int, asked: int) -> Case:
    def make(draw, count):
        return {"code": [f"c{number}" for number in draw.integers(0, 70_000, count)]}

    tree = [(f"c{child}", f"c{(child - 1) // 7}") for child in range(1, 70_000)]
    return queries(make, {"code": {"taxonomy": tree}}, rows, asked)


def shuttle(rows: int | None = None, partition: str = "horizontal") -> Case:
    table = csv.read_csv(SHARED / "data" / "numeric" / "shuttle.csv.gz").slice(0, rows)
    names = table.column_names[1:-1]
    ends = {name: [table[name].to_numpy().min(), table[name].to_numpy().max()] for name in names}
    columns = {name: {"range": list(map(float, ends[name]))} for name in names}
    if partition == "vertical":
        parts = [table.select(["id", *names[at::3]]) for at in range(3)]
    else:
        parts = [table.take(np.arange(at, len(table), 3)) for at in range(3)]
    job = {"algorithm": "knn", "partition": partition, "id": "id", "top": 20, "columns": columns}
    return Case(job, dict(zip("abc", parts, strict=True)))


# Each is a way to make the job, and whether it runs without a dealer only under --long.
CASES = {
    "shuttle, three sites, top 20": (shuttle, True),
    "shuttle's first 2,000 rows, vertical": (partial(shuttle, 2_000, "vertical"), True),
    "1 query, 100,000 x 16": (partial(plain, 100_000, 1), False),
    "100 queries, 100,000 x 16": (partial(plain, 100_000, 100), True),
    "100 queries with `within`, 100,000 x 16": (partial(plain, 100_000, 100, within=1.0), True),
    "1 query, 100,000 vectors of 384": (partial(vectors, 100_000, 1), True),
    "100 queries, 10,000 vectors of 384": (partial(vectors, 10_000, 100), True),
    "1 query, 100,000 rows, 70,000 codes": (partial(codes, 100_000, 1), False),
}


def whole_jobs(options: argparse.Namespace) -> Iterator[list[object]]:
    for name, (make, slow) in CASES.items():
        if options.only and options.only not in name:
            continue
        job, tables = make()
        for dealer in (True, False)[: 1 if slow and not options.long else 2]:
            helpers = ["c"] if dealer and len(tables) == 2 else []
            with peak_memory() as peaks:
                done = oddfellows.simulate(
                    job, tables, helpers=helpers, collusion=dealer * 1 or None
                )
            figures = f"{done.seconds:.2f}", f"{done.bytes / 1e6:,.1f}", done.rounds
            yield [name, "yes" if dealer else "no", *figures, max(peaks.values()) >> 20]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", nargs="*", choices=GOALS, default=["spu-aby3", "spu-cheetah"])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--alone", action="store_true", help="time only our side")
    parser.add_argument("--long", action="store_true", help="add the runs that take minutes")
    parser.add_argument("--only", metavar="TEXT", help="run the whole jobs whose name has this")
    options = parser.parse_args()
    rows = (row for peer in options.peers for row in beside(peer, options))
    print_table(["Work", "Peer", *FIGURES], rows)
    header = ["Job", "Dealer", "Seconds", "MB", "Rounds", "MiB, largest node"]
    print_table(header, whole_jobs(options))


if __name__ == "__main__":
    main()
