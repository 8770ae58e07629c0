"""Vertical jobs: the set intersection alone, and whole jobs as users run them.

python benchmarks/vertical.py [--large | --wide-area]
"""

import argparse
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from measuring import peak_memory, print_table
from network import Cluster, DelayingProxy
from processes import Processes
from pyarrow import parquet

import oddfellows
from oddfellows.mpc.intersection.digests import SortedDigests, digest_texts
from oddfellows.mpc.intersection.protocol import intersect
from oddfellows.mpc.network import Array, Network

PARTIES = ("north", "south", "east", "west")
COLUMNS_EACH = 4
VALUES = 16
PHASES = ("read", "align", "score", "select")


def ids_of(party: str, rows: int, common: int) -> tuple[Array, pa.Array]:
    """Return a party's row numbers, shuffled, and their ids. All hold those below `common`."""
    place = PARTIES.index(party)
    numbers = np.random.default_rng(place).permutation(rows)
    own = np.where(numbers < common, numbers, numbers + place * rows)
    return numbers, pc.utf8_lpad(pa.array(own).cast(pa.string()), 12, "0")


class Workload:
    """An AVF job on Parquet files of skewed categories, and its plaintext answer."""

    def __init__(self, folder: Path, rows: int, parties: int, top: int, overlap: float) -> None:
        common, columns = round(overlap * rows), {}
        self.folder, self.tables, self._totals = folder, {}, np.zeros(common, np.int64)
        rng = np.random.default_rng(7)
        for party in PARTIES[:parties]:
            numbers, ids = ids_of(party, rows, common)
            table = {"id": ids}
            for name in (f"{party}{number}" for number in range(COLUMNS_EACH)):
                cells = (rng.geometric(0.3, rows).clip(max=VALUES) - 1).astype(np.int8)
                self._totals += np.bincount(cells[:common])[cells[:common]]
                table[name], columns[name] = cells[numbers], {"values": list(range(VALUES))}
            self.tables[party] = folder / f"{party}.parquet"
            parquet.write_table(pa.table(table), self.tables[party])
        self.job = {"partition": "vertical", "id": "id", "top": top, "columns": columns}

    def checked(self, result: oddfellows.Result) -> oddfellows.Result:
        found = self._totals[sorted({int(row["id"]) for row in result.outliers})]
        if not np.array_equal(np.sort(found), np.sort(self._totals)[: self.job["top"]]):
            raise AssertionError("the job's answer is not the joined table's")
        return result


@contextmanager
def workload(rows: int, parties: int, top: int = 10, overlap: float = 1.0) -> Iterator[Workload]:
    with tempfile.TemporaryDirectory() as folder:
        yield Workload(Path(folder), rows, parties, top, overlap)


def run_job(
    rows: int, top: int, parties: int, collusion: int | None, overlap: float = 1.0
) -> oddfellows.Result:
    """Run a real job and check its answer. Three parties at a collusion of 1 have a dealer."""
    with workload(rows, parties, top, overlap) as work:
        return work.checked(oddfellows.simulate(work.job, work.tables, collusion=collusion))


def _texts(rows: int, common: int, party: str) -> tuple[Array, Array]:
    _, offsets, data = ids_of(party, rows, common)[1].buffers()
    return np.frombuffer(offsets, np.int32, rows + 1), np.frombuffer(data, np.uint8)


async def _intersect(collusion: int, net: Network, texts: tuple[Array, Array]) -> int:
    mine = SortedDigests.of(digest_texts(b"benchmark", *texts))
    return len(await intersect(net, mine, dict.fromkeys(net.members, len(mine.rows)), collusion))


def intersections(rows: int) -> Iterator[list[object]]:
    for parties, cases in [(2, [(1, 1.0), (1, 0.6)]), (3, [(1, 0.6), (2, 0.6)])]:
        with Processes(PARTIES[:parties]) as members:
            for collusion, overlap in cases:
                common = round(overlap * rows)
                run = members.run(partial(_intersect, collusion), partial(_texts, rows, common))
                assert set(run.results.values()) == {common}
                case = [f"{rows:,}", parties, collusion, f"{overlap:.0%}"]
                yield [*case, f"{run.seconds:.2f}", f"{run.bytes / 1e6:.1f}", run.rounds]


def jobs(cases: list[tuple[int, int, int, float]]) -> Iterator[list[object]]:
    for rows, parties, collusion, overlap in cases:
        with peak_memory() as peaks:
            result = run_job(rows, 10, parties, collusion, overlap)
        yield [
            *(f"{rows:,}", parties, collusion, f"{overlap:.0%}"),
            *_times(result),
            *(f"{result.bytes / 1e6:.1f}", result.rounds, max(peaks.values()) >> 20),
        ]


def wide_area(cases: list[tuple[int, int, int, float]]) -> Iterator[list[object]]:
    for rows, parties, collusion, overlap in cases:
        with workload(rows, parties, overlap=overlap) as work, DelayingProxy() as proxy:
            policy = {"columns": ["id"], "algorithms": ["avf"], "exact_jobs": 1, "reveal": "ids"}
            nodes = Cluster(
                work.folder, work.tables, policy, collusion=collusion, advertise=proxy.advertise
            )
            for party, table in work.tables.items():
                nodes.allow(party, columns=parquet.read_schema(table).names)
            with nodes:
                result = nodes.run(work.job | {"dataset": "admissions", "reveal": "ids"})
            work.checked(result)
        yield [f"{rows:,}", parties, collusion, f"{overlap:.0%}", *_times(result)]


def _times(result: oddfellows.Result) -> list[str]:
    return [f"{seconds:.2f}" for seconds in (result.seconds, *map(result.phases.get, PHASES))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--large", action="store_true", help="compare 1 and 10 million rows")
    parser.add_argument("--wide-area", action="store_true", help="80 ms and 100 Mbit/s links")
    case = ["Rows", "Parties", "Collusion", "Common"]
    header = [*case, "Seconds", *PHASES, "MB", "Rounds", "MiB a node"]
    options = parser.parse_args()
    if options.wide_area:
        kinds = [(3, 1, 1.0), (3, 1, 0.6), (2, 1, 0.6), (3, 2, 0.6)]
        cases = [(rows, *kind) for rows in (1000, 10**5) for kind in kinds]
        print_table([*case, "Seconds", *PHASES], wide_area(cases))
        return
    if options.large:
        kinds = [(3, 1, 0.6), (2, 1, 0.6), (2, 1, 1.0)]
        print_table(header, jobs([(rows, *kind) for kind in kinds for rows in (10**6, 10**7)]))
        return
    print("Set intersection, from the text of the ids\n")
    print_table([*case, "Seconds", "MB", "Rounds"], intersections(10**6))
    print(f"AVF, top 10, {COLUMNS_EACH} columns a party. Three at collusion 1 have a dealer.\n")
    kinds = [(3, 1, 1.0), (3, 1, 0.6), (2, 1, 0.6)]
    cases = [(rows, *kind) for rows in (1000, 10**6) for kind in kinds]
    print_table(header, jobs([*cases, (1000, 3, 2, 0.6), (10**5, 3, 2, 0.6)]))


if __name__ == "__main__":
    main()
