"""How good the clusters are, on the papers' tables and on others."""

import math
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score

from oddfellows import DPDBSCAN, DPM
from oddfellows.algorithms.clustering.dbscan import Dbscan
from oddfellows.algorithms.clustering.space import Space, points_of
from support.data import shared_file

pytestmark = pytest.mark.usefixtures("same_noise")

EPSILONS = (0.5, 1, 10, math.inf)
# The radius, min_samples, and the least ARI at each epsilon.
SHAPES = {
    "circles": (0.2, 10, (0.45, 0.95, 0.98, 0.98)),
    "moons": (0.2, 7, (0.95, 0.99, 0.99, 0.99)),
    "blobs": (0.2, 7, (0.80, 0.81, 0.86, 0.86)),
    "t4": (9, 11, (0.75, 0.85, 0.94, 0.94)),
    "t5": (9, 20, (0.90, 0.92, 0.92, 0.92)),
    "t7": (12, 20, (0.25, 0.62, 0.78, 0.78)),
    "t8": (11, 11, (0.45, 0.60, 0.78, 0.78)),
}


def extremes(table):
    return table.min(axis=0), table.max(axis=0)


def ari(table, truth, runs=10, **settings):
    estimator = DPDBSCAN(**{"bounds": extremes(table), **settings})
    return np.median(
        [adjusted_rand_score(truth, estimator.fit_predict(table)) for _ in range(runs)]
    )


def inertia(table, bounds, epsilon, runs=10):
    fits = (DPM(epsilon=epsilon, bounds=bounds).fit(table) for _ in range(runs))
    return np.mean([((table - fit.cluster_centers_[fit.labels_]) ** 2).sum() for fit in fits])


def assert_never_falls(qualities, slack):
    assert all(later >= max(qualities[:at]) - slack for at, later in enumerate(qualities) if at)


@pytest.mark.parametrize("name", SHAPES)
def test_dbscan_targets(name):
    frame = pd.read_csv(shared_file(f"clustering/{name}.csv"))
    radius, min_samples, targets = SHAPES[name]
    found = {
        epsilon: ari(
            frame[["x", "y"]].to_numpy(),
            frame["label"],
            epsilon=epsilon,
            radius=radius,
            min_samples=min_samples,
        )
        for epsilon in (0.5, 1, 2, 4, 10, 100, math.inf)
    }
    assert all(found[epsilon] >= least for epsilon, least in zip(EPSILONS, targets, strict=True))
    assert_never_falls(list(found.values()), 0.02)


def test_dpm_targets_on_blobs():
    table = make_blobs(100_000, 10, centers=64, center_box=(-100, 100), random_state=42)[0]
    found = [inertia(table, (-100, 100), epsilon) for epsilon in EPSILONS]
    assert np.less_equal(found, [1.2e7, 4.0e6, 1.2e6, 1.1e6]).all()
    assert found == sorted(found, reverse=True)


def test_dpm_targets_on_letters():
    table = pd.read_csv(shared_file("clustering/letters.csv")).iloc[:, 1:-1].to_numpy(float)
    found = [inertia(table, (0, 15), epsilon) for epsilon in EPSILONS]
    assert np.less_equal(found, [9.5e5, 8.0e5, 6.3e5, 6.3e5]).all()
    assert all(later < 1.03 * earlier for earlier, later in pairwise(found))


def test_the_added_grids_of_four_sites_show_what_none_sees_alone():
    frame = pd.read_csv(shared_file("clustering/t4.csv"))
    table = frame[["x", "y"]].to_numpy()
    method = Dbscan.plan(Space(("x", "y"), ((0, 700), (0, 350))), 1, 9, 11, sites=4)

    def found(sites):
        counts = sum(method.release(points_of(table[site::4])) for site in range(sites))
        return adjusted_rand_score(frame["label"], method.join(counts).predict(table))

    assert np.mean([found(4) for _ in range(10)]) > 0.75 > 0.2 > found(1)


def test_moons_in_a_trillion_cells():
    table, truth = make_moons(2000, noise=0.05, random_state=30)
    table = (table - table.mean(axis=0)) / table.std(axis=0)
    assert ari(table, truth, runs=3, radius=0.2, min_samples=7, bounds=(-1e5, 1e5)) >= 0.98


@pytest.mark.parametrize(("columns", "radius"), [(1, 0.1), (3, 0.8), (4, 1.2), (5, 1.5)])
def test_dbscan_in_other_dimensions(columns, radius):
    centres = 10 * np.arange(4)[:, None] * np.ones(columns) / math.sqrt(columns)
    table, truth = make_blobs(20_000, centers=centres, random_state=3)
    found = [
        ari(table, truth, runs=1, epsilon=epsilon, radius=radius, min_samples=10)
        for epsilon in (1, 2, 3, 5, math.inf)
    ]
    assert min(found) > 0.8
    assert_never_falls(found, 0.02)


@pytest.mark.parametrize(("rows", "columns", "centres"), [(30_000, 4, 20), (20_000, 50, 6)])
def test_dpm_comes_near_the_true_centres_of_other_tables(rows, columns, centres):
    table, truth, middles = make_blobs(
        rows,
        columns,
        centers=centres,
        cluster_std=3,
        center_box=(-80, 80),
        random_state=5,
        return_centers=True,
    )
    best = ((table - middles[truth]) ** 2).sum()
    found = [best / inertia(table, (-100, 100), epsilon, runs=3) for epsilon in EPSILONS]
    assert found[1] > 0.7
    assert found[-1] > 0.98
    assert_never_falls(found, 0.02)


@pytest.mark.parametrize("epsilon", [1, math.inf])
@pytest.mark.parametrize(("unit", "origin"), [(1e-9, 0), (1e12, 0), (2.54, -273.15), (0.1, 1e4)])
@pytest.mark.parametrize("step", [1e-4, 0.25], ids=["fine", "on the edges of cells"])
def test_units_change_nothing(epsilon, unit, origin, step, same_noise):
    table = (make_blobs(4000, centers=5, random_state=1)[0] / step).round() * step

    def labels(unit, origin):
        same_noise()
        points, bounds = table * unit + origin, (-16 * unit + origin, 16 * unit + origin)
        radius = 0.5 * math.sqrt(2) * unit
        dbscan = DPDBSCAN(epsilon=epsilon, radius=radius, min_samples=15, bounds=bounds).fit(points)
        dpm = DPM(epsilon=epsilon, bounds=bounds).fit(points)
        assert min(dbscan.n_clusters_, dpm.n_clusters_) > 1
        return dbscan.labels_, dpm.labels_, (dpm.cluster_centers_ - origin) / unit

    for found, expected in zip(labels(unit, origin), labels(1, 0), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-8)
