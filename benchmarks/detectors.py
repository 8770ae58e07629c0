"""Each private detector through three real nodes, beside PyOD on the pooled file."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from statistics import median
from typing import Any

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


def beside_pyod(job: dict[str, Any], files: Mapping[str, Path], pooled: Path) -> list[str]:
    plain = seconds(lambda: pyod(job["algorithm"], pooled), 3)
    with peak_memory() as peaks:
        private = median(oddfellows.simulate(job, files, collusion=1).seconds for _ in range(3))
    memory = max(peaks.values()) / 2**20
    return [f"{plain:.2f}", f"{private:.2f}", f"{plain / private:.1f}x", f"{memory:.0f}"]


def other_interfaces(job: dict[str, Any], files: Mapping[str, Path], pooled: Path) -> list[str]:
    frames = {name: pl.read_csv(file) for name, file in files.items()}
    from_python = seconds(lambda: oddfellows.simulate(job, frames))
    with simulated(job, files) as done:
        site, result = done.folders["site0"], done.result
        scoring = command("party", "score", site, result.job, pooled)
        report = command("party", "results", site, result.job, "--out", site / "out")
    return [f"{taken:.2f}" for taken in (result.seconds, from_python, scoring, report)]


def measure(rows: int, how: Callable[..., list[str]], folder: Path) -> Iterator[list[str]]:
    table, columns = made_up.numbers(rows)
    table.write_csv(folder / "pooled.csv")
    table.head(100).write_csv(folder / "few.csv")
    files = made_up.deal(table, 3, folder)
    for algorithm in COUNTERPARTS:
        pyod(algorithm, folder / "few.csv")  # PyOD compiles on its first call.
        job = {"algorithm": algorithm, "id": "id", "epsilon": 1.0, "columns": columns}
        yield [algorithm, f"{rows:,}", *how(job, files, folder / "pooled.csv")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000])
    parser.add_argument(
        "--interfaces",
        action="store_true",
        help="time the default collusion, the Python call, `party score` and a site's report",
    )
    options = parser.parse_args()
    how, header = beside_pyod, ["PyOD (s)", "Job, collusion 1 (s)", "Speed-up", "MiB a node"]
    if options.interfaces:
        how = other_interfaces
        header = ["Job (s)", "Whole Python call (s)", "`party score` (s)", "`--out` (s)"]
    with tempfile.TemporaryDirectory() as folder:
        lines = (line for rows in options.rows for line in measure(rows, how, Path(folder)))
        print_table(["Detector", "Rows", *header], lines)


if __name__ == "__main__":
    main()
