import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_blobs

from oddfellows.algorithms.clustering import dpm, sampling
from oddfellows.algorithms.clustering.centres import Centres, merge
from oddfellows.algorithms.clustering.columns import for_column
from oddfellows.algorithms.clustering.space import Space, points_of

PLANE = Space(("x", "y"), ((-100, 100), (-100, 100)))


@pytest.mark.parametrize(("epsilon", "delta"), [(1, 1e-6), (0.01, 1e-12), (50, 1e-3)])
def test_the_mechanisms_together_cost_no_more_than_was_asked(epsilon, delta, monkeypatch):
    variances, rates = [], []

    def gaussian(stream, variance, count):
        variances.append(variance)
        return np.zeros(count, np.int64)

    monkeypatch.setattr(sampling, "gaussian", gaussian)
    monkeypatch.setattr(sampling, "choose", lambda stream, rate, scores: rates.append(rate))
    budget = dpm.Budget(epsilon, delta)
    for level in range(dpm.LEVELS):
        budget.release_choice(level, np.zeros(1))
    halves = np.array([[32768, 32768], [256, 512], [768, 32768]])
    _, deviations = budget.release_sums(np.zeros((3, 2), np.int64), halves)

    counts = (dpm.LEVELS + 1) / (2 * variances[0])
    cuts = sum((rate * Fraction(86, 10) * 3200) ** 2 / 8 for rate in rates)
    stretch = np.rint(math.sqrt(variances[1]) / deviations).astype(int)
    sums = int(((halves * stretch[:, None]) ** 2).sum(axis=1).max()) / (2 * variances[1])
    rho = float(counts + cuts + sums)
    assert 0.999 * epsilon < rho + 2 * math.sqrt(rho * math.log(2 / delta)) <= epsilon


@given(st.lists(st.integers(0, 127), max_size=40), st.integers(0, 127), st.integers(-50, 500))
def test_one_row_moves_every_score_within_the_stated_range(bins, added, released):
    before, after = (
        np.bincount(np.array(rows, int), minlength=128)[None] for rows in (bins, [*bins, added])
    )
    moves = (dpm.cut_scores(after, released) - dpm.cut_scores(before, released)) / 3200
    assert -5 <= moves.min() <= moves.max() <= 3.6


def test_every_released_sum_has_the_stated_noise():
    halves = np.repeat([[32768, 32768], [256, 512]], 20_000, axis=0)
    budget = dpm.Budget(1, 1e-6)
    noisy, deviations = budget.release_sums(np.zeros_like(halves), halves)
    assert (deviations >= budget.sum_noise * np.linalg.norm(halves, axis=1)).all()
    for leaves in np.split(noisy / deviations[:, None], 2):
        assert leaves.std(axis=0) == pytest.approx([1, 1], abs=0.035)


def test_a_row_takes_part_in_one_choice_a_level_and_one_count_a_depth(monkeypatch, same_noise):
    rows_at, cut = [0] * dpm.LEVELS, dpm._cut

    def counted(box, histogram, level, budget):
        rows_at[level] += histogram[0].sum()
        return cut(box, histogram, level, budget)

    monkeypatch.setattr(dpm, "_cut", counted)
    table = make_blobs(3000, centers=5, center_box=(-80, 80), random_state=0)[0]
    dpm.Dpm(PLANE, 1).fit(points_of(table))
    assert rows_at[0] == max(rows_at) == 3000
    assert rows_at[-1]


def test_a_far_row_moves_a_centre_no_more_than_one_on_the_bounds():
    def fit(row):
        return dpm.Dpm(PLANE, math.inf).fit(points_of(np.array([[0, 0]] * 500 + [row]))).positions

    assert (fit([1e300, -np.inf]) == fit([100, -100])).all()


def test_an_empty_table_gets_a_noisy_centre_too():
    fits = [dpm.Dpm(PLANE, 1).fit(points_of(np.empty((0, 2)))) for _ in range(40)]
    assert len({tuple(fit.positions[0]) for fit in fits}) > 3
    assert all(fit.errors.all() for fit in fits)


def test_an_unlucky_first_cut_does_not_end_a_small_fit(same_noise):
    table = make_blobs(2000, centers=5, cluster_std=4, center_box=(-80, 80), random_state=5)[0]
    assert min(dpm.Dpm(PLANE, 1).fit(points_of(table)).cluster_count for _ in range(20)) >= 3


def test_merging_weighs_near_centres_by_their_counts():
    def site(positions, counts):
        return Centres(PLANE, 1, 1e-6, np.array(positions), np.array(counts), np.full(2, 0.01))

    merged = merge([site([[0, 0], [50, 50]], [300, 200]), site([[4, 0], [-50, 50]], [100, 50])])
    assert merged.positions == pytest.approx(np.array([[1, 0], [50, 50], [-50, 50]]))
    assert merged.counts.tolist() == [400, 200, 50]
    assert merged.errors == pytest.approx([math.hypot(3, 1) / 400, 0.01, 0.01])


def test_four_sites_merge_into_a_better_model_than_one_has(same_noise):
    table = make_blobs(100_000, 10, centers=64, center_box=(-100, 100), random_state=42)[0]
    space = Space(tuple("abcdefghij"), ((-100, 100),) * 10)
    fits = [dpm.Dpm(space, 1).fit(points_of(part)) for part in np.split(table, 4)]
    merged = for_column(merge(fits))
    alone, joint = (((table - m.positions[m.predict(table)]) ** 2).sum() for m in (fits[0], merged))
    assert joint < 1.2e7 < alone
    assert (merged.predict(table) >= 0).all()
    assert (
        merged.predict(np.random.default_rng(0).uniform(-100, 100, (5000, 10))) < 0
    ).mean() > 0.6
