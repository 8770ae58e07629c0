"""Each gate against plain arithmetic, for each kind of committee."""

import numpy as np
import pytest

from oddfellows.mpc import ring
from oddfellows.mpc.compare import is_zero, less, widen
from oddfellows.mpc.select import mark_smallest
from oddfellows.mpc.shuffle import shuffle
from oddfellows.mpc.sums import secure_sum
from oddfellows.mpc.topk import kth_smallest, minimum, smallest
from support.members import COMMITTEES, compute, nodes_of


@pytest.fixture(params=COMMITTEES)
def committee(request):
    return COMMITTEES[request.param]


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def evaluate(committee, function, width, *arrays, owners="zzz"):
    """Share the arrays, apply the function, and return its result as the outsider gets it."""

    async def circuit(engine):
        shared = [
            await engine.input(owner, array if engine.me == owner else None, array.shape, width)
            for owner, array in zip(owners, arrays, strict=False)
        ]
        return await engine.open(await function(engine, *shared), to=["z"])

    *others, result = compute(committee, circuit).values()
    assert all(other is None for other in others)
    return result


def with_ends(rng, limit, count=200):
    ends = np.array([0, 1 % limit, (limit - 2) % limit, limit - 1], np.uint64)
    some = rng.integers(0, limit, (2, count), np.uint64)
    return np.r_[np.repeat(ends, 4), some[0]], np.r_[np.tile(ends, 4), some[1]]


def test_a_secure_sum_wraps_like_the_ring(committee):
    async def circuit(engine):
        mine = np.array([2**64 - 1, ord(engine.me)], np.uint64)
        total = await secure_sum(engine, nodes_of(committee), mine, (2,))
        return await engine.open(total, to=nodes_of(committee))

    nodes = nodes_of(committee)
    for total in compute(committee, circuit).values():
        assert ring.signed(total, 64).tolist() == [-len(nodes), sum(map(ord, nodes))]


@pytest.mark.parametrize("width", [2, 3, 8, 23, 32, 33, 64])
def test_comparison_is_exact_at_both_ends_of_the_ring(committee, rng, width):
    a, b = with_ends(rng, 2 ** (width - 1))
    assert np.array_equal(evaluate(committee, less, width, a, b), a < b)


@pytest.mark.parametrize("width", [2, 4, 5, 6, 7, 8, 31, 32, 33, 62, 63, 64])
@pytest.mark.parametrize(("name", "owners"), [("pair", "zz"), ("three", "ac"), ("three", "zz")])
def test_large_batches_are_compared_as_exactly(monkeypatch, rng, name, owners, width):
    monkeypatch.setattr("oddfellows.mpc.pairs.oblivious._LEAST_IN_TURN", 1)
    monkeypatch.setattr("oddfellows.mpc.compare._LEAST_TO_RIPPLE", 1)
    a, b = with_ends(rng, 2 ** (width - 1))
    assert np.array_equal(evaluate(COMMITTEES[name], less, width, a, b, owners=owners), a < b)


def test_a_large_batch_compares_among_three(rng):
    a, b = with_ends(rng, 2**4, count=70_000)
    assert np.array_equal(evaluate(COMMITTEES["three"], less, 5, a, b), a < b)


@pytest.mark.parametrize("owners", ["aa", "ab", "ba", "az"])
def test_private_values_compare(rng, owners):
    a, b = with_ends(rng, 2**31)
    assert np.array_equal(evaluate(COMMITTEES["three"], less, 32, a, b, owners=owners), a < b)


@pytest.mark.parametrize("width", [1, 7, 64])
def test_only_zero_is_zero(committee, rng, width):
    x = np.r_[with_ends(rng, 2**width)[0], 1 << np.arange(width, dtype=np.uint64)]
    assert np.array_equal(evaluate(committee, is_zero, width, x), x == 0)


@pytest.mark.parametrize(("width", "wider"), [(1, 9), (20, 21), (32, 64), (63, 64)])
def test_widening_takes_the_carry(committee, rng, width, wider):
    x, _ = with_ends(rng, 2**width)
    assert np.array_equal(evaluate(committee, lambda e, x: widen(e, x, wider), width, x), x)


@pytest.mark.parametrize("width", [13, 64])
def test_a_bit_keeps_or_clears_several_values(committee, rng, width):
    async def keep(engine, a, b, values):
        return await engine.multiply(await less(engine, a, b), values)

    a, b = rng.integers(0, 9, (2, 3, 25))
    values = rng.integers(0, 2**width, (5, 3, 25), np.uint64)
    assert np.array_equal(evaluate(committee, keep, width, a, b, values), values * (a < b))


@pytest.mark.parametrize("shape", [(1, 5, 70), (9, 6, 8), (3, 0, 2), (0, 3, 2)])
@pytest.mark.parametrize(("width", "bits"), [(21, 8), (40, None), (64, None)])
def test_matrix_products_are_exact(committee, rng, shape, width, bits):
    left = rng.integers(0, 2 ** (bits or width), shape[:2], np.uint64)
    right = rng.integers(0, 2**width, shape[1:], np.uint64)
    product = evaluate(
        committee,
        lambda engine, *factors: engine.matmul(*factors, bits),
        width,
        left,
        right,
        owners="az" if bits else "zz",
    )
    assert np.array_equal(product, ring.reduce(left @ right, width))


@pytest.mark.parametrize("rows", [1, 2, 37])
def test_a_shuffle_keeps_rows_whole_and_can_be_undone(committee, rng, rows):
    async def there(engine, tables):
        return (await shuffle(engine, tables)).rows

    async def and_back(engine, tables):
        shuffled = await shuffle(engine, tables)
        return await shuffled.undo(shuffled.rows)

    tables = rng.integers(0, 2**40, (3, rows, 5))
    for before, after in zip(tables, evaluate(committee, there, 40, tables), strict=True):
        assert sorted(before.tolist()) == sorted(after.tolist())
        assert rows < 37 or before.tolist() != after.tolist()
    assert np.array_equal(evaluate(committee, and_back, 40, tables), tables)


@pytest.mark.parametrize(("count", "k", "values"), [(30, 10, 4), (3, 5, 9), (300, 150, 1000)])
def test_the_smallest_are_marked_and_ties_go_by_position(committee, rng, count, k, values):
    scores = rng.integers(0, values, count)
    marks = evaluate(committee, lambda engine, x: mark_smallest(engine, x, k), 11, scores)
    assert set(np.flatnonzero(marks)) == set(np.argsort(scores, kind="stable")[:k])


def test_the_paillier_shuffle_marks_the_same():
    scores = np.array([5, 1, 5, 9])
    marks = evaluate(COMMITTEES["pair"], lambda e, x: mark_smallest(e, x, 2, True), 5, scores)
    assert marks.tolist() == [1, 1, 0, 0]


@pytest.mark.parametrize(
    ("shape", "k", "values"),
    [((1, 1003), 5, 2**11), ((4, 130), 3, 3), ((2, 7), 9, 50), ((1, 1), 1, 2), ((1, 0), 3, 2)],
)
def test_the_top_k_is_that_of_a_stable_sort(committee, rng, shape, k, values):
    async def positions(engine, scores):
        return (await smallest(engine, scores, k)).positions

    scores = rng.integers(0, values, shape)
    found = evaluate(committee, positions, 12, scores)
    assert np.array_equal(np.sort(found), np.sort(np.argsort(scores, kind="stable")[:, :k]))


def test_labels_travel_with_their_scores(committee, rng):
    async def winners(engine, scores, labels):
        return (await smallest(engine, scores.narrow(9), 3, labels)).positions

    scores, labels = rng.integers(0, 2**8, (2, 110)), rng.integers(0, 2**50, (2, 110))
    best = np.take_along_axis(labels, np.argsort(scores, kind="stable")[:, :3], axis=1)
    assert np.array_equal(np.sort(evaluate(committee, winners, 50, scores, labels)), np.sort(best))


def test_order_statistics(committee, rng):
    scores = rng.integers(0, 2**9, (3, 101))
    assert np.array_equal(evaluate(committee, minimum, 10, scores), scores.min(axis=1))
    fourth = evaluate(committee, lambda engine, x: kth_smallest(engine, x, 4), 10, scores)
    assert np.array_equal(fourth, np.sort(scores)[:, 3])
