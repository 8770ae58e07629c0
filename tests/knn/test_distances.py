"""Distances, in the clear and on shares, mean what the manual says."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

from oddfellows.algorithms.job import load_job
from oddfellows.algorithms.knn.bounds import HomeBounds
from oddfellows.algorithms.knn.distances import distances, split, spread, spread_length
from oddfellows.algorithms.knn.metric import metric_of
from oddfellows.algorithms.knn.records import Ruler
from oddfellows.mpc.errors import InputError
from oddfellows.mpc.randomness import Stream
from support.knn import MIXED, TREE, encoded, mixed_table, numeric_table, squared_neighbours
from support.members import COMMITTEES, compute

ALL = slice(None)


def embedded(columns, data):
    metric = metric_of(load_job({"algorithm": "knn", "columns": columns}).columns)
    return metric, metric.embed(pa.table(data).combine_chunks().to_batches()[0])


def clear(columns, data):
    metric, points = embedded(columns, data)
    whole = Ruler(metric, points).whole_distances(ALL, ALL)
    assert whole.min() >= 0 and whole.max() < metric.beyond
    return whole * float(metric.unit)


def secure(committee, metric, points, owners=("a", "b")):
    async def circuit(engine):
        sides = [await split(engine, metric, name, points, points.shape[1]) for name in owners]
        return await engine.open(await distances(engine, metric, *sides), to=["a"])

    return compute(COMMITTEES[committee], circuit)["a"]


def test_mixed_records_are_as_far_apart_as_their_real_vectors():
    table = mixed_table(200)
    vectors = encoded(table, MIXED)
    np.testing.assert_allclose(clear(MIXED, table), cdist(vectors, vectors, "sqeuclidean"))


@pytest.mark.parametrize(
    ("column", "cells", "expected"),
    [
        ({"range": [0, 120]}, [0, 120, 500, -3], [0, 1, 1, 0]),
        ({"range": [0, 1e-9]}, [0, 1e-9], [0, 1]),
        ({"range": [0, 1e12], "step": 1e11}, [0, 5e11, float("inf")], [0, 0.25, 1]),
        ({"range": [1, 100], "scale": "log", "step": 9.9}, [1, 10, 100], [0, 0.25, 1]),
        ({"range": [0, 1], "step": 1}, [None, 0, 1, None], [0, 0.75, 0.75, 0]),
        ({"range": [0, 10], "step": 1}, ["", "5", "10", "n/a"], [0, 0.5, 0.75, 0]),
        (
            {"range": ["2020-01-01", "2020-01-11"], "step": 1},
            ["2020-01-01", "6 Jan 2020"],
            [0, 0.25],
        ),
        ({"values": ["a", "b"], "weight": 3}, ["a", " A", "b", "z", None], [0, 0, 3, 3, 3]),
        ({"buckets": 30}, ["a", "A", "b", None], [0, 0, 1, 1]),
        ({"buckets": 4096}, ["a", "A", "b", None], [0, 0, 1, 1]),
        ({"vector": 2, "range": [-1, 1]}, ["[-1, -1]", "[1, 1]", "[1, -1]"], [0, 2, 1]),
        ({"taxonomy": TREE}, ["viral", "bacterial", "lung", "fracture", None], [0, 2, 2, 5, 4]),
        ({"taxonomy": [("a", "x"), ("b", "y")]}, ["a", "x", "b", "?"], [0, 1, 4, 3]),
        ({"taxonomy": [("a", "")]}, ["a", "?", None], [0, 1, 1]),
    ],
)
def test_distances_from_the_first_value(column, cells, expected):
    np.testing.assert_allclose(clear({"x": column}, {"x": cells})[0], expected)
    metric, points = embedded({"x": column}, {"x": cells})
    np.testing.assert_allclose(secure("dealt", metric, points)[0] * float(metric.unit), expected)


@given(st.lists(st.integers(0, 10**6), min_size=1, max_size=40))
def test_taxonomy_distances_are_path_lengths(draws):
    children = np.arange(1, len(draws) + 1)
    parents = np.array(draws) % children
    edges = coo_array((np.ones(len(draws)), (children, parents)), (len(draws) + 1,) * 2)
    tree = [(f"n{child}", f"n{parent}") for child, parent in zip(children, parents, strict=True)]
    columns, data = {"x": {"taxonomy": tree}}, {"x": [f"n{n}" for n in range(len(draws) + 1)]}
    lengths = shortest_path(edges.tocsr(), directed=False)
    np.testing.assert_array_equal(clear(columns, data), lengths)
    np.testing.assert_array_equal(secure("dealt", *embedded(columns, data)), lengths)


def test_a_large_taxonomy_costs_by_its_depth():
    tree = [(f"n{child}", f"n{(child - 1) // 10}") for child in range(1, 70_000)]
    metric, points = embedded({"x": {"taxonomy": tree}}, {"x": ["n69999", "n69998", "n6", "n1"]})
    assert spread_length(metric) == 2 * 5 + 1
    assert secure("pair", metric, points)[0].tolist() == [0, 2, 4, 6]


@pytest.mark.parametrize(
    ("committee", "owners"), [("pair", "ab"), ("dealt", "ba"), ("three", "za"), ("alone", "zz")]
)
def test_shared_distances_are_the_clear_ones(committee, owners):
    columns = {**MIXED, "id": {"buckets": 100}, "twin": MIXED["diagnosis"] | {"weight": 3}}
    table = mixed_table(20)
    metric, points = embedded(columns, table.append_column("twin", table["diagnosis"][::-1]))
    expected = Ruler(metric, points).whole_distances(ALL, ALL)
    np.testing.assert_array_equal(secure(committee, metric, points, owners), expected)


def test_rows_that_are_already_shares_can_be_measured():
    metric, points = embedded(MIXED, mixed_table(12))
    whole = spread(metric, points)
    mask = Stream().draw(whole.shape, whole.dtype)

    async def circuit(engine):
        stored = engine.adopt(mask if engine.me == "a" else whole - mask, metric.width)
        return await engine.open(await distances(engine, metric, stored, stored), to=["a"])

    expected = Ruler(metric, points).whole_distances(ALL, ALL)
    np.testing.assert_array_equal(compute(COMMITTEES["pair"], circuit)["a"], expected)


def test_the_largest_weights_are_exact_and_larger_ones_are_refused():
    def columns(weight):
        return {"small": {"values": [0, 1]}, "big": {"values": [0, 1], "weight": weight}}

    most = 2**43 - 3
    metric, points = embedded(columns(most), {"small": [0, 1, 0], "big": [0, 1, 1]})
    assert secure("pair", metric, points)[0].tolist() == [0, most + 1, most]
    with pytest.raises(InputError, match=r"overflow.*'big'.*'small'"):
        embedded(columns(most + 1), {})


def test_steps_with_no_common_measure_are_weighed_closely():
    columns = {f"x{n}": {"range": [0, n], "step": 1} for n in (97, 101, 103, 107, 109, 113)}
    data = {name: [0, 50] for name in columns}
    expected = sum((50 / column["range"][1]) ** 2 for column in columns.values())
    assert clear(columns, data)[0, 1] == pytest.approx(expected, rel=1e-6)


def test_a_very_deep_taxonomy_is_refused():
    chain = [(f"n{number + 1}", f"n{number}") for number in range(70_000)]
    with pytest.raises(InputError, match="deeper than the limit of 64"):
        embedded({"x": {"taxonomy": chain}}, {})


@pytest.mark.parametrize("spread_of_values", [2, 256])
def test_rows_are_put_up_in_the_order_of_their_exact_bounds(spread_of_values):
    values = np.random.default_rng(1).integers(0, spread_of_values, (3000, 6))
    table, columns = numeric_table(values)
    home = HomeBounds(*embedded(columns, table), neighbours=4)
    nearest = squared_neighbours(values, 4)
    ranked, done = np.sort(nearest[:, -1])[::-1], []
    for count in (5, 40, 2955):
        taken = home.take(count)
        np.testing.assert_array_equal(taken.nearest, nearest[taken.rows])
        np.testing.assert_array_equal(taken.nearest[:, -1], ranked[len(done) :][:count])
        done += taken.rows.tolist()
        assert taken.next_bound == ranked[len(done) :].max(initial=0)
    assert sorted(done) == list(range(3000))
