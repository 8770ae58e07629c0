"""DPM and DP-DBSCAN: speed and memory beside scikit-learn, and quality as epsilon grows."""

import argparse
import math
import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import clustering_data as data
import numpy as np
import pyarrow as pa
from measuring import print_table, seconds
from pyarrow import csv
from sklearn.cluster import DBSCAN, KMeans
from sklearn.metrics import adjusted_rand_score

import oddfellows
from oddfellows import DPDBSCAN, DPM

EPSILONS = (0.5, 1, 2, 10, math.inf)
SIDE = 1000

Rows = Iterator[list[object]]


def spots(rows: int) -> np.ndarray:
    """400 round clusters in a square, thin enough for scikit-learn's DBSCAN to finish."""
    random = np.random.default_rng(0)
    centres = 25 + 50 * random.integers(20, size=(rows, 2))
    return centres + random.normal(0, 4, (rows, 2))


def megabytes(work: Callable[[], object]) -> str:
    """The most that the work allocates at once, beside its input."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 1e6:,.0f}"


def estimators() -> Rows:
    density = {"radius": 1.0, "min_samples": 10}
    dpm, full = DPM(bounds=(-100, 100)), DPDBSCAN(bounds=(0, SIDE), **density)
    sparse = DPDBSCAN(epsilon=4, bounds=(-1e5, 1e5), **density)
    for name, estimator, make, rows, rival in [
        ("DPM", dpm, data.blobs, 100_000, KMeans(64)),
        ("DP-DBSCAN", full, spots, 1_000_000, DBSCAN(1.0, min_samples=10)),
        ("DP-DBSCAN, sparse, ε = 4", sparse, spots, 1_000_000, None),
    ]:
        before = None
        for count in (rows // 10, rows, rows * 10):
            table = make(count)
            fit = seconds(partial(estimator.fit, table), repeats=3)
            theirs = seconds(partial(rival.fit, table)) if rival and count == rows else None
            yield [
                name,
                f"{count:,} × {table.shape[1]}",
                f"{fit:.3f}",
                f"{fit / before:.1f}x" if before else "",
                f"{seconds(partial(estimator.predict, table), repeats=3):.3f}",
                megabytes(partial(estimator.fit, table)),
                f"{type(rival).__name__} {theirs:.2f} s, {theirs / fit:.1f}x" if theirs else "",
            ]
            before = fit


def commands(folder: Path) -> Rows:
    for rows in (10_000, 1_000_000):
        x, y = spots(rows).round(3).T
        csv.write_csv(pa.table({"x": x, "y": y}), source := folder / "spots.csv")
        for method in ("dpm", "dbscan --radius 2 --min-samples 40"):
            command = [sys.executable, "-m", "oddfellows.cli", "cluster", source, "--out", folder]
            command += f"--bounds x,y=0:{SIDE} --method {method}".split()
            taken = seconds(partial(subprocess.run, command, check=True, capture_output=True))
            yield [f"cluster --method {method.split()[0]}", f"{rows:,}", f"{taken:.2f}"]


def jobs(rows: int) -> Rows:
    of = {"x": [0, SIDE], "y": [0, SIDE]}
    dbscan = {"cluster": "dbscan", "of": of, "radius": 15, "min_samples": 200, "epsilon": 0.5}
    parts = zip(("north", "south", "east"), np.array_split(spots(rows), 3), strict=True)
    tables = {name: pa.table({"x": part[:, 0], "y": part[:, 1]}) for name, part in parts}
    for name, columns in {
        "plain columns": {name: {"range": bounds} for name, bounds in of.items()},
        "dpm": {"place": {"cluster": "dpm", "of": of, "epsilon": 0.5}},
        "dbscan, local": {"place": dbscan},
        "dbscan, joint, 9,025 cells": {"place": {**dbscan, "scope": "joint"}},
    }.items():
        result = oddfellows.simulate({"epsilon": 1.0, "columns": columns}, tables)
        yield [name, f"{rows:,}", f"{result.seconds:.2f}", f"{result.bytes / 1e6:.1f}"]


def agreement(tables: Iterable[data.Shapes], runs: int) -> Rows:
    for name, points, labels, radius, min_samples in tables:
        bounds = points.min(axis=0), points.max(axis=0)
        private = DPDBSCAN(radius=radius, min_samples=min_samples, bounds=bounds)
        row: list[object] = [name]
        for epsilon in EPSILONS:
            private.set_params(epsilon=epsilon)
            found = [adjusted_rand_score(labels, private.fit_predict(points)) for _ in range(runs)]
            row.append(f"{np.median(found):.2f}")
        plain = DBSCAN(radius, min_samples=min_samples).fit_predict(points)
        yield [*row, f"{adjusted_rand_score(labels, plain):.2f}"]


def inertia(tables: Iterable[data.Clouds], runs: int) -> Rows:
    for name, points, bounds, centres in tables:
        row: list[object] = [name]
        for epsilon in EPSILONS:
            fits = [DPM(epsilon=epsilon, bounds=bounds).fit(points) for _ in range(runs)]
            mean = np.mean([((points - f.cluster_centers_[f.labels_]) ** 2).sum() for f in fits])
            row.append(f"{mean:.2e} ({np.mean([fit.n_clusters_ for fit in fits]):.0f})")
        yield [*row, f"{KMeans(centres, random_state=0).fit(points).inertia_:.2e} ({centres})"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quality", action="store_true", help="measure quality instead of speed")
    if parser.parse_args().quality:
        levels = [f"ε = {epsilon:g}" for epsilon in EPSILONS]
        for tables in (data.tuned_shapes(), data.fresh_shapes()):
            print_table(["ARI, median of 10", *levels, "DBSCAN"], agreement(tables, 10))
        for clouds in (data.tuned_clouds(), data.fresh_clouds()):
            print_table(["Inertia (centres), mean of 10", *levels, "KMeans"], inertia(clouds, 10))
        return
    header = ["Estimator", "Table", "fit, s", "Growth", "predict, s", "Peak MB", "scikit-learn"]
    print_table(header, estimators())
    with tempfile.TemporaryDirectory() as folder:
        print_table(["Command, on a CSV file", "Rows", "Seconds"], commands(Path(folder)))
    header = ["AVF job, 3 sites", "Rows", "Seconds", "MB sent"]
    print_table(header, (row for rows in (30_000, 1_000_000) for row in jobs(rows)))


if __name__ == "__main__":
    main()
