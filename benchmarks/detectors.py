"""Each private detector through three real nodes, beside PyOD on the pooled file."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import made_up
import polars as pl
from measuring import peak_memory, print_table, seconds
from pyod.models.ecod import ECOD
from pyod.models.hbos import HBOS
from pyod.models.iforest import IForest

import oddfellows
from oddfellows.simulation import simulated

COUNTERPARTS = {"hbos": HBOS, "ecod": ECOD, "subspace": IForest}


def pyod(algorithm: str, file: Path) -> None:
    """Polars is the fastest reader. Fitting also scores every row."""
    COUNTERPARTS[algorithm]().fit(pl.read_csv(file).drop("id").to_numpy())


def command(*arguments: object) -> float:
    line = [Path(sys.executable).with_name("oddfellows"), *map(str, arguments)]
    return seconds(lambda: subprocess.run(line, check=True, capture_output=True))


def measure(rows: int, folder: Path) -> Iterator[list[object]]:
    table, columns = made_up.numbers(rows)
    pooled, few = folder / "pooled.csv", folder / "few.csv"
    table.write_csv(pooled)
    table.head(100).write_csv(few)
    files = made_up.deal(table, 3, folder)
    frames = {name: table.gather_every(3, at) for at, name in enumerate(files)}
    for algorithm in COUNTERPARTS:
        pyod(algorithm, few)  # PyOD compiles on its first call.
        plain = seconds(lambda: pyod(algorithm, pooled))  # noqa: B023
        job = {"algorithm": algorithm, "id": "id", "epsilon": 1.0, "columns": columns}
        with peak_memory() as peaks:
            dealt = oddfellows.simulate(job, files, collusion=1)
        start = time.perf_counter()
        oddfellows.simulate(job, frames, collusion=1)
        from_python = time.perf_counter() - start
        with simulated(job, files) as done:
            scoring = command("party", "score", done.folders["site0"], done.result.job, pooled)
        yield [
            algorithm,
            f"{rows:,}",
            f"{plain:.2f}",
            f"{dealt.seconds:.2f}",
            f"{plain / dealt.seconds:.1f}x",
            f"{max(peaks.values()) / 2**20:.0f}",
            f"{done.result.seconds:.2f}",
            f"{from_python:.2f}",
            f"{scoring:.2f}",
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000], help="try 3000 too")
    header = ["Detector", "Rows", "PyOD (s)", "Job, collusion 1 (s)", "Speed-up", "MiB a node"]
    header += ["Job, collusion 2 (s)", "Whole Python call (s)", "`party score` (s)"]
    with tempfile.TemporaryDirectory() as folder:
        sizes = parser.parse_args().rows
        print_table(header, (row for rows in sizes for row in measure(rows, Path(folder))))


if __name__ == "__main__":
    main()
