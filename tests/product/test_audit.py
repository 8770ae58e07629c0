"""A quick run of the privacy audit, and checks of its statistics."""

import math
from fractions import Fraction

import numpy as np
import pytest

from audit import bounds
from audit.releases import releases
from audit.twins import twins
from audit.views import compare

RARELY = 1e-7


def test_a_release_stays_under_its_epsilon_and_is_caught_with_half_the_noise():
    release = releases()["DP-DBSCAN, local"]
    assert 0.6 * release.epsilon < release.lower_bound(RARELY, runs=3000) <= release.epsilon
    assert release.lower_bound(RARELY, Fraction(1, 2), runs=3000) > release.epsilon


@pytest.mark.parametrize("name", releases())
def test_each_release_is_caught_with_hardly_any_noise(name):
    release = releases()[name]
    assert release.lower_bound(0.2, Fraction(1, 100), runs=100) > release.epsilon


@pytest.mark.parametrize("name", ["horizontal", "vertical", "knn", "knn-query", "outsourced"])
def test_two_inputs_look_alike_unless_a_shuffle_is_skipped(name):
    pair = twins()[name, True]
    assert pair.p_value(runs=20) > RARELY
    assert pair.p_value(runs=16, skip_shuffles=True) < 1e-4


def test_bounds_come_close_to_a_known_epsilon_from_below():
    draw = np.random.default_rng(0)
    without, with_row = draw.laplace([[0], [1]], 1, (2, 100_000))
    assert 0.9 < bounds.lower_bound(without, with_row, bounds.pure, 0.001) < 1
    # A unit Gaussian has a rho of 1/2.
    without, with_row = draw.normal([[0], [1]], 1, (2, 100_000))
    epsilon = 0.5 + 2 * math.sqrt(0.5 * math.log(2e6))
    found = bounds.lower_bound(without, with_row, bounds.concentrated(1e-6), 0.001)
    assert 0.75 * epsilon < found < epsilon


def test_the_runs_that_choose_an_event_do_not_measure_it():
    with_row = np.repeat([1, 0], [200, 800])
    assert bounds.lower_bound(np.zeros(1000), with_row, bounds.pure, 0.5) == 0


def test_a_leak_that_shows_only_beside_the_output_is_found():
    draw = np.random.default_rng(0)

    def views(secret):
        rows = draw.integers(0, 2, (30, 50)).tolist()
        return [{**dict(enumerate(row)), "output": row[7] ^ secret} for row in rows]

    assert compare(views(0), views(0)) > 0.01
    assert compare(views(0), views(1)) < RARELY
