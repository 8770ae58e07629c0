import math
from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from oddfellows.mpc import alias, laplace, ring
from oddfellows.mpc.errors import InputError
from oddfellows.mpc.laplace import discrete_laplace, noise_bound
from oddfellows.mpc.memory import MemoryNetworks
from oddfellows.mpc.randomness import Stream
from support.members import COMMITTEES, compute, nodes_of
from support.openings import recorded_openings

CHANCE = 1e-8


def sample(committee, scale, cells, width=64, before=lambda engine: None):
    async def circuit(engine):
        before(engine)
        return await engine.open(await discrete_laplace(engine, scale, cells, width), to=["z"])

    return ring.signed(compute(COMMITTEES[committee], circuit)["z"], width)


def assert_laplace(samples, scale):
    """A chi-square over bins that are single values wherever 200 samples are expected of one."""
    exact = stats.dlaplace(1 / float(scale))
    bins = min(500, len(samples) // 200)
    edges = np.unique(exact.ppf(np.arange(1, bins) / bins))
    edges = edges[exact.sf(edges) * len(samples) > 100]
    expected = np.diff([0, *exact.cdf(edges), 1]) * len(samples)
    seen = np.bincount(np.searchsorted(edges, samples), minlength=len(expected))
    assert stats.chisquare(seen, expected).pvalue > CHANCE


def test_the_mass_at_zero_is_not_doubled():
    samples = sample("dealt", Fraction(1), 200_000)
    assert samples.dtype == np.int64
    assert np.mean(samples == 0) == pytest.approx(0.4621, abs=0.007)
    assert_laplace(samples, 1)


@pytest.mark.parametrize("scale", ["1/3", "5/2", "20", "1000/7", "30000"])
def test_samples_fit_the_exact_distribution(scale):
    scale = Fraction(scale)
    samples = sample("alone", scale, 262_144)
    assert_laplace(samples, scale)
    assert np.abs(samples).max() <= noise_bound(scale, len(samples))
    for lag in (1, 64):  # Cells a word apart share a draw from the second table.
        assert abs(np.corrcoef(samples[lag:], samples[:-lag])[0, 1]) < 6.5 / 512


@pytest.mark.parametrize(("committee", "cells"), [("pair", 10_000), ("five", 3_000)])
def test_the_noise_is_one_curators_however_many_draw_it(committee, cells):
    assert_laplace(sample(committee, Fraction(3), cells), 3)


@pytest.mark.parametrize("honest", COMMITTEES["three"].members)
def test_one_members_randomness_is_enough(honest):
    def fix_the_others(engine):
        if engine.me != honest:
            engine._stream = Stream(bytes(16))

    first, second = (sample("three", Fraction(1), 3_000, before=fix_the_others) for _ in range(2))
    assert_laplace(first, 1)
    assert abs(stats.spearmanr(first, second).statistic) < 6.5 / math.sqrt(3_000)


def test_with_every_members_randomness_fixed_so_is_the_noise():
    """Shows that the test above fixes all that there is."""

    def fix(engine):
        engine._stream = Stream(engine.me.encode() * 16)

    assert np.array_equal(*(sample("pair", Fraction(9), 100, before=fix) for _ in range(2)))


def test_nothing_is_opened_and_nothing_leaves_the_committee():
    committee = COMMITTEES["three"]
    networks = MemoryNetworks(nodes_of(committee), record=True)
    with recorded_openings() as log:
        compute(committee, lambda engine: discrete_laplace(engine, Fraction(20), 200), networks)
    assert not log
    assert not [message for message in networks.transcript if message.receiver == "z"]


def test_a_call_takes_few_rounds():
    async def circuit(engine):
        await engine.expect(100_000)
        before = engine.net.traffic.rounds
        await discrete_laplace(engine, Fraction(80), 700)
        return engine.net.traffic.rounds - before

    assert max(compute(COMMITTEES["three"], circuit).values()) <= 16


@pytest.mark.parametrize("cells", [0, 1, 63, 65])
def test_a_tiny_scale_gives_zeros_of_any_length(cells):
    assert sample("dealt", Fraction(1, 10**9), cells).tolist() == [0] * cells


@pytest.mark.parametrize("width", [12, 32, 33])
def test_narrow_rings(width):
    assert_laplace(sample("dealt", Fraction(20), 20_000, width), 20)


def test_the_widest_noise_that_fits_and_the_first_that_does_not():
    scale = Fraction(2**57)
    assert noise_bound(scale, 20_000) == 2**63
    assert_laplace(np.round(sample("alone", scale, 20_000) / 2**47), 2**10)
    with pytest.raises(InputError, match="raise epsilon"):
        sample("alone", 2 * scale, 20_000)


def test_a_scale_must_be_positive():
    with pytest.raises(ValueError, match="positive"):
        noise_bound(Fraction(0), 1)


def chances_of(table, precision):
    """The exact chance that a table decides on each outcome, read from its planes."""
    buckets = table.shape[1]
    chances = [Fraction(0)] * buckets
    for bucket, column in enumerate(table.T.astype(int).tolist()):
        change = sum(bit << digit for digit, bit in enumerate(column[precision:]))
        for toss in range(1, precision + 1):
            chances[bucket ^ change * (sum(column[:toss]) % 2)] += Fraction(1, buckets << toss)
    return chances


def distance_from(exact, weights, precision):
    """Total variation, if running past both tables gives the worst outcome."""
    first, second = (chances_of(t, precision) for t in alias._two_tables(weights, precision))
    drawn = [common + rare / 2**precision for common, rare in zip(first, second, strict=True)]
    return sum(max(0, wanted - chance) for wanted, chance in zip(exact, drawn, strict=True))


@given(st.lists(st.integers(0, 10**30), min_size=8, max_size=8).filter(any), st.integers(4, 40))
def test_two_tables_hold_any_distribution_to_twice_their_precision(weights, precision):
    exact = [Fraction(weight, sum(weights)) for weight in weights]
    assert distance_from(exact, weights, precision) <= Fraction(1, 4**precision)


@pytest.mark.parametrize("cells", [1, 700, 262_144])
@pytest.mark.parametrize("scale", ["1/100", "1", "80", "1000003/7"])
def test_the_whole_error_of_a_call_adds_up_to_less_than_promised(scale, cells):
    scale = Fraction(scale)

    def decay(steps):
        with localcontext(prec=80):
            return Fraction((Decimal(-steps * scale.denominator) / scale.numerator).exp())

    bound = noise_bound(scale, cells)
    tables = laplace._coin_tables(scale, bound.bit_length() - 1)
    precision = alias.precision_for(len(tables) * cells, laplace._SECURITY)
    odds = map(decay, [1] + [2**digit for digit in range(64)])
    error = decay(bound)
    for weights in tables:
        exact = [Fraction(1)]
        while len(exact) < len(weights):
            ratio = next(odds)
            exact = [chance * side / (1 + ratio) for side in (1, ratio) for chance in exact]
        clashes = Fraction(alias._SHARING - 1, 2 * 4**precision)
        error += distance_from(exact, weights, precision) + clashes
    assert cells * error <= Fraction(1, 2**44)


def test_the_circuit_follows_both_tables():
    """At a precision of 5, the second table's share of the draws is large enough to see."""
    weights = [[1, 500, 3, 0, 2, 90, 1, 700], [5, 0, 0, 1, 800, 2, 1, 1]]
    count = 64 * alias._SHARING * 1000

    async def circuit(engine):
        return await engine.open(await alias.draw(engine, weights, count, 5), to=["a"])

    outcomes = np.tensordot([1, 2, 4], compute(COMMITTEES["alone"], circuit)["a"], 1)
    for row, drawn in zip(weights, outcomes, strict=True):
        shares = np.array(row) / sum(row)
        seen = np.bincount(drawn, minlength=8) / count
        assert (np.abs(seen - shares) < 4.0**-5 + 9 * np.sqrt(shares / count) + 2e-5).all()
        assert (seen[shares > 0] > shares[shares > 0] * 0.6).all()
