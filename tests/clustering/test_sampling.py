import math
from decimal import Decimal
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
from scipy import stats

from oddfellows.algorithms.clustering import sampling
from oddfellows.mpc.randomness import Stream
from support.laws import assert_law

COUNT = 200_000
RATES = [Fraction(1, 300), Fraction(1, 2), Fraction(1), Fraction(3)]


@pytest.mark.parametrize("rate", RATES)
def test_geometric(rate):
    values = np.arange(int(45 / rate))
    samples = sampling.geometric(Stream(), partial(sampling.decay, rate), COUNT)
    assert_law(samples, values, np.exp(-float(rate) * values))


def test_geometric_stops_at_its_limit():
    samples = sampling.geometric(Stream(), lambda: Decimal("0.9"), COUNT, limit=5)
    assert_law(samples, np.arange(6), [*(0.1 * 0.9**i for i in range(5)), 0.9**5])


@pytest.mark.parametrize("rate", RATES)
def test_laplace(rate):
    values = np.arange(-int(45 / rate), int(45 / rate))
    samples = sampling.laplace(Stream(), rate, COUNT)
    assert_law(samples, values, np.exp(-float(rate) * np.abs(values)))


def test_laplace_does_not_double_the_mass_at_zero():
    assert (sampling.laplace(Stream(), Fraction(1), COUNT) == 0).mean() == pytest.approx(
        0.462, 0.02
    )


@pytest.mark.parametrize("variance", [Fraction(1, 4), Fraction(1), Fraction(27, 5), Fraction(1200)])
def test_gaussian(variance):
    reach = int(10 * math.sqrt(variance)) + 2
    values = np.arange(-reach, reach)
    samples = sampling.gaussian(Stream(), variance, COUNT)
    assert_law(samples, values, np.exp(-(values**2) / (2 * float(variance))))


def test_a_huge_gaussian_has_its_shape_and_random_low_bits():
    samples = sampling.gaussian(Stream(), Fraction(10**32), 20_000)
    assert stats.kstest(samples / 1e16, "norm").pvalue > 1e-8
    assert_law(samples % 16, np.arange(16), np.ones(16))


def test_successes_are_independent_coins():
    found = sampling.successes(Stream(), lambda: Decimal("0.2"), 5 * COUNT)
    gaps = np.arange(1, 200)
    assert_law(np.diff(found, prepend=-1), gaps, 0.8**gaps)
    assert 5 * COUNT - 200 < found[-1] < 5 * COUNT


def test_successes_reach_both_ends_of_a_few_trials():
    stream = Stream()
    draws = [sampling.successes(stream, lambda: Decimal("0.5"), 3) for _ in range(2000)]
    assert_law(np.array([(1 << heads).sum() for heads in draws]), np.arange(8), np.ones(8))


def test_successes_spread_over_the_largest_grid():
    found = sampling.successes(Stream(), lambda: Decimal(2) ** -47, 2**62)
    assert len(found) == pytest.approx(2**15, rel=0.04)
    assert_law(found >> 58, np.arange(16), np.ones(16))
    assert_law(found % 16, np.arange(16), np.ones(16))


def test_choose():
    stream, scores = Stream(), np.array([0, 10, 10, 25, 17, -(10**12)])
    samples = np.array([sampling.choose(stream, Fraction(1, 10), scores) for _ in range(5000)])
    assert_law(samples, np.arange(5), np.exp(scores[:5] / 10))


@pytest.mark.parametrize("nudge", [-1, 1])
def test_a_coin_reads_digits_far_past_a_float(nudge):
    class Halves:
        """Spells out 1/2, and then a tiny step to one side of it."""

        def __init__(self):
            below, above = [2**63 - 1, 2**64 - 1, 2**64 - 1], [2**63, 0, 0]
            self.words = [*(below if nudge < 0 else above), 2**63]

        def draw(self, count):
            return np.array([self.words.pop(0)], np.uint64)

    assert sampling._is_below(Halves(), 0, 0, lambda: Decimal(1) / 2) == (nudge < 0)
