"""ROC AUC of the private detectors on 16 public sets, through the real protocol in one process.

Three sites, default settings, and each column's extremes as its range. Constants were chosen on
every other set, in alphabetical order, and the rest were held out.
"""

import argparse
import math
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from measuring import SHARED, print_table
from pyarrow import csv

from oddfellows.evaluation import auc

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.horizontal import SITES, dealt, features, numeric_job, run_job, scores

FOLDER = SHARED / "data" / "numeric"
COUNTERPARTS = {"hbos": "hbos", "ecod": "ecod", "subspace": "iforest"}
EPSILONS = (0.1, 0.3, 1.0, 3.0, math.inf)


@cache
def reference() -> dict[str, dict[str, float]]:
    """PyOD's AUC on each plain, pooled set."""
    return {row["set"]: row for row in csv.read_csv(FOLDER / "pyod-auc.csv").to_pylist()}


@cache
def public_set(name: str) -> pa.Table:
    return csv.read_csv(next(FOLDER.glob(f"{name}.csv*")))


def run(job: Mapping[str, Any], tables: Mapping[str, pa.Table]) -> dict[str, float]:
    """A dealer makes this quick. The noise is the same under any `collusion`."""
    return scores(run_job(job, tables, collusion=min(1, len(tables) - 1)))


def area(table: pa.Table, found: Mapping[str, float]) -> float | None:
    in_order = np.array([found[id] for id in table["id"].to_pylist()])
    return auc(in_order, table["label"].to_numpy() == 1)


def areas(
    algorithm: str, repeats: int, epsilon: float = 1.0, slack: int = 1, rows: int | None = None
) -> np.ndarray:
    """Return the AUC of each repeat on each set, with ranges `slack` times too wide."""
    found = []
    for name in reference():
        table = public_set(name)
        if rows:
            table = table.take(np.random.default_rng(0).permutation(len(table))[:rows])
        job = numeric_job(table, algorithm, epsilon=epsilon)
        for column in job["columns"].values():
            low, high = column["range"]
            spare = (slack - 1) * (high - low)
            column["range"] = [low - spare / 3, high + spare * 2 / 3]
        found.append([area(table, run(job, dealt(table, 3))) for _ in range(repeats)])
    return np.array(found).T


def pyod(algorithm: str) -> np.ndarray:
    return np.array([row[COUNTERPARTS[algorithm]] for row in reference().values()])


def summary(found: Mapping[str, np.ndarray]) -> Iterator[list[str]]:
    for algorithm, runs in found.items():
        ours, theirs, by_run = runs.mean(axis=0), pyod(algorithm), runs.mean(axis=1)
        halves = (slice(None), slice(0, None, 2), slice(1, None, 2))
        pairs = [f"{ours[half].mean():.3f} ({theirs[half].mean():.3f})" for half in halves]
        yield [algorithm, *pairs, f"{by_run.min():.3f} to {by_run.max():.3f}"]


def each_set(found: Mapping[str, np.ndarray]) -> Iterator[list[str]]:
    for at, name in enumerate(reference()):
        table = public_set(name)
        pairs = [f"{runs[:, at].mean():.2f} ({pyod(one)[at]:.2f})" for one, runs in found.items()]
        half = "held out" if at % 2 else "tuning"
        yield [name, f"{len(table):,} × {len(features(table))}", half, *pairs]


def hard_cases(repeats: int) -> Iterator[list[str]]:
    cases = {"ranges ten times too wide": {"slack": 10}, "800 rows of each set": {"rows": 800}}
    for case, settings in cases.items():
        yield [case, *(f"{areas(name, repeats, **settings).mean():.3f}" for name in COUNTERPARTS)]


def joining() -> Iterator[list[str]]:
    """Mean AUC within each of five sites. A row's kind is its cluster by k-means."""
    from sklearn.cluster import KMeans
    from sklearn.preprocessing import scale

    random = np.random.default_rng(0)
    spreads: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "at random": lambda known: np.ones(len(known), bool),
        "each site has its own kind of row": lambda known: np.zeros(len(known), bool),
        "the same, but a quarter go anywhere": lambda known: random.random(len(known)) < 0.25,
        "normal rows by kind, outliers anywhere": lambda known: known,
    }
    for spread, strays in spreads.items():
        by_set = []
        for table in map(public_set, reference()):
            points = scale(np.column_stack([table[name] for name in features(table)]))
            kinds = KMeans(len(SITES), n_init=1, random_state=0).fit_predict(points)
            anywhere = random.integers(len(SITES), size=len(table))
            homes = np.where(strays(table["label"].to_numpy() == 1), anywhere, kinds)
            tables = {site: table.filter(homes == at) for at, site in enumerate(SITES)}
            job = numeric_job(table, "subspace")
            joint, plain = run(job, tables), {**job, "epsilon": math.inf}
            by_site = [
                (area(own, run(plain, {site: own})), area(own, joint))
                for site, own in tables.items()
                if len(own["label"].unique()) == 2
            ]
            by_set += [np.mean(by_site, axis=0)] if by_site else []
        yield [spread, *(f"{mean:.3f}" for mean in np.mean(by_set, axis=0))]


def chart(file: Path, repeats: int) -> Iterator[list[str]]:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    for algorithm, counterpart in zip(COUNTERPARTS, ("HBOS", "ECOD", "IForest"), strict=True):
        means = [areas(algorithm, repeats, epsilon).mean() for epsilon in EPSILONS]
        ticks = [f"{epsilon:g}" for epsilon in EPSILONS[:-1]] + ["no noise"]
        (line,) = axes.plot(ticks, means, marker="o", label=algorithm)
        label = f"PyOD {counterpart}, plain data"
        axes.axhline(pyod(algorithm).mean(), color=line.get_color(), linestyle=":", label=label)
        yield [algorithm, *(f"{mean:.3f}" for mean in means)]
    axes.set(xlabel="ε", ylabel="mean ROC AUC, 16 sets")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(frameon=False, loc="outside lower center", ncols=3)
    figure.savefig(file, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=2)
    other = parser.add_mutually_exclusive_group()
    other.add_argument("--only", nargs="+", choices=COUNTERPARTS, default=list(COUNTERPARTS))
    other.add_argument("--chart", type=Path, help="draw accuracy against ε into this file")
    other.add_argument("--hard", action="store_true", help="loose ranges and small tables")
    other.add_argument("--joining", action="store_true", help="joint beside each site alone")
    options = parser.parse_args()
    if not FOLDER.exists():
        sys.exit(f"the public sets are not in {FOLDER}")
    if options.chart:
        print_table(["ε", *map(str, EPSILONS)], chart(options.chart, options.repeats))
    elif options.hard:
        print_table(["At ε = 1", *COUNTERPARTS], hard_cases(options.repeats))
    elif options.joining:
        print_table(["How rows are spread", "Alone, no noise", "Joint, ε = 1"], joining())
    else:
        header = ["AUC at ε = 1 (PyOD)", "All 16", "Tuning half", "Held-out half", "Range of runs"]
        found = {algorithm: areas(algorithm, options.repeats) for algorithm in options.only}
        print_table(header, summary(found))
        print_table(["Set", "Rows × columns", "Half", *found], each_set(found))


if __name__ == "__main__":
    main()
