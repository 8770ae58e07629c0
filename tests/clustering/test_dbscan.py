import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from oddfellows.algorithms.clustering import dbscan
from oddfellows.algorithms.clustering.dbscan import Dbscan
from oddfellows.algorithms.clustering.grid import Grid, Sparse
from oddfellows.algorithms.clustering.space import Space, points_of
from support.laws import assert_law


def grid_of(*shape):
    return Grid(Space(tuple("abcde"[: len(shape)]), tuple((0, side - 1) for side in shape)), 1)


def plain_clusters(counts, density):
    """The rule, a cell at a time."""
    sums = ndimage.convolve(counts, np.ones((3,) * counts.ndim, int), mode="constant")
    core = sums >= density + 0.75 * math.sqrt(density)
    clusters = ndimage.label(core)[0] - 1
    for cell in map(tuple, np.argwhere(~core & (sums >= 0.75 * density))):
        beside = [other for other in np.argwhere(core) if np.abs(other - cell).sum() == 1]
        if beside:
            clusters[cell] = clusters[max(map(tuple, beside), key=sums.__getitem__)]
    return clusters.ravel()


@pytest.mark.parametrize("shape", [(40,), (12, 15), (1, 30), (6, 1, 7), (5, 4, 6), (3, 4, 3, 2, 4)])
@given(seed=st.integers(0, 2**32), share=st.floats(0.05, 0.7))
def test_both_kinds_of_grid_follow_the_rule(shape, seed, share):
    random = np.random.default_rng(seed)
    counts = random.integers(1, 9, shape) * (random.random(shape) < share)
    density = 3.0 * share * math.prod(min(side, 3) for side in shape)
    method = Dbscan(grid_of(*shape), math.inf, None, density, 0)
    places = np.array(list(itertools.product(*map(range, shape))), float)
    expected, counts = plain_clusters(counts, density), counts.ravel()
    for released in (counts, Sparse(np.flatnonzero(counts), counts[counts > 0])):
        model = method.join(released)
        assert model.predict(places).tolist() == expected.tolist()
        assert model.predict(places[::5]).tolist() == expected[::5].tolist()


def test_every_cell_of_a_full_grid_gets_laplace_noise():
    table = np.repeat(np.arange(50_000.0), 3)[:, None]
    counts = Dbscan(grid_of(100_000), 0.5, None, 1, 0).release(points_of(table))
    values = np.arange(-90, 90)
    for noise in (counts[:50_000] - 3, counts[50_000:]):
        assert_law(noise, values, np.exp(-np.abs(values) / 2))


def test_a_sparse_release_has_the_law_of_the_full_one_with_low_counts_dropped():
    size, least = 300_000, 2
    rows = np.arange(size) % 3
    table = np.repeat(np.arange(size), rows)[:, None].astype(float)
    released = Dbscan(grid_of(size), 0.5, least, 1, 0).release(points_of(table))
    assert (np.diff(released.cells) > 0).all()
    counts = np.zeros(size, int)
    counts[released.cells] = released.counts
    values = np.arange(-90, 90)
    for true in range(3):
        weights = np.exp(-np.abs(values - true) / 2)
        passing = values >= least
        law = [0, *values[passing]], [weights[~passing].sum(), *weights[passing]]
        assert_law(counts[rows == true], *law)


def test_more_occupied_cells_than_one_pass_holds_are_all_counted(monkeypatch):
    monkeypatch.setattr(dbscan, "_CELLS_A_PASS", 1000)
    cells = np.random.default_rng(0).integers(0, 3000, 300_000) * 10**6
    method = Dbscan(grid_of(10**10), math.inf, 1, 1, 0)
    released = method.release(points_of(cells[:, None].astype(float)))
    assert np.array_equal([released.cells, released.counts], np.unique(cells, return_counts=True))


@pytest.mark.parametrize("side", [50, 1e5])
@pytest.mark.parametrize("sites", [1, 4])
def test_noise_alone_makes_next_to_no_clusters(side, sites, same_noise):
    method = Dbscan.plan(Space(("x", "y"), ((0, side),) * 2), 1, 0.2, 5, sites)
    grids = [method.release(points_of(np.empty((0, 2)))) for _ in range(sites)]
    assert method.join(sum(grids) if side == 50 else Sparse.sum(grids)).cluster_count <= 1
