"""Runs k-NN jobs in one process, and answers them in the clear as docs/knn.md describes."""

import math
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv
from sklearn.neighbors import NearestNeighbors

from oddfellows.algorithms.job import load_job
from oddfellows.algorithms.plan import make_plan, protocol_of
from oddfellows.algorithms.seat import Seat
from support.data import shared_file
from support.members import run_members
from support.tables import MemoryTable

TREE = [
    ("lung", "disease"),
    ("bone", "disease"),
    ("pneumonia", "lung"),
    ("asthma", "lung"),
    ("viral", "pneumonia"),
    ("bacterial", "pneumonia"),
    ("fracture", "bone"),
]
MIXED = {
    "age": {"range": [0, 120], "step": 1},
    "dose": {"range": [0, 10], "weight": 2.5},
    "ward": {"values": ["cardiac", "renal", "trauma"]},
    "town": {"values": [f"town {number}" for number in range(40)], "weight": 0.5},
    "diagnosis": {"taxonomy": TREE, "weight": 0.25},
    "note": {"vector": 3, "range": [-1, 1]},
}


class Setup(NamedTuple):
    parties: int
    helpers: tuple[str, ...] = ()
    collusion: int | None = None


SETUPS = {
    "two": Setup(2),
    "two and a helper": Setup(2, ("helper",), 1),
    "three": Setup(3),
    "three, one dealing": Setup(3, (), 1),
    "four, one trusted": Setup(4, (), 0),
}
SITES = ("north", "south", "east", "west", "centre")


def run_job(settings, tables, helpers=(), collusion=None, networks=None, spent=None):
    """Return each node's outcome. `spent` gains what each node commits beyond the plan."""
    job = load_job(settings)
    plan = make_plan(job, tuple(tables), tuple(helpers), collusion)
    spent = {} if spent is None else spent

    def protocol(net):
        async def commit(cost):
            assert net.me not in spent
            spent[net.me] = cost

        table = MemoryTable(tables[net.me], job) if net.me in tables else None
        return protocol_of(job).run(Seat(plan, net, table, lambda phase: None, commit))

    return run_members(plan.roles.nodes, protocol, networks)


def mixed_table(rows, seed=0, prefix="r"):
    """Rows of `MIXED`, with blanks, unlisted values and numbers out of range."""
    draw = np.random.default_rng(seed)

    def blanked(values):
        return [None if draw.random() < 0.05 else value for value in values]

    nodes = [*dict(TREE), "disease", "unheard of"]
    return pa.table(
        {
            "id": [f"{prefix}{number}" for number in range(rows)],
            "age": blanked(draw.integers(-5, 130, rows).tolist()),
            "dose": blanked(draw.uniform(0, 10, rows).tolist()),
            "ward": blanked(draw.choice(["cardiac", "renal", "trauma", "x"], rows).tolist()),
            "town": blanked([f"town {number}" for number in draw.integers(37, 41, rows)]),
            "diagnosis": blanked(draw.choice(nodes, rows).tolist()),
            "note": blanked(draw.uniform(-1, 1, (rows, 3)).tolist()),
        }
    )


def numeric_table(values, prefix="r"):
    """Return a table with a column for each of the matrix's, and their declarations."""
    names = [f"x{number}" for number in range(values.shape[1])]
    ids = [f"{prefix}{number}" for number in range(len(values))]
    table = pa.table({"id": pa.array(ids, pa.string()), **dict(zip(names, values.T, strict=True))})
    return table, {name: {"range": [0, 255]} for name in names}


def public_table(name):
    """Return a data set of numbers, and a declaration of each column that varies."""
    table = csv.read_csv(shared_file(f"numeric/{name}.csv"))
    ends = {name: pc.min_max(table[name]).as_py() for name in table.column_names if name[0] == "f"}
    columns = {
        name: {"range": [end["min"], end["max"]]}
        for name, end in ends.items()
        if end["min"] < end["max"]
    }
    ids = pa.array([f"r{number}" for number in range(len(table))])
    return table.select(list(columns)).add_column(0, "id", ids), columns


def by_rows(table, sites):
    return {
        site: table.take(np.arange(at, len(table), len(sites))) for at, site in enumerate(sites)
    }


def by_columns(table, sites):
    """Each site gets some columns, its own order, and a row that the others lack."""
    names, parts = table.column_names[1:], {}
    for at, site in enumerate(sites):
        part = table.select(["id", *names[at :: len(sites)]])
        extra = part.slice(0, int(len(sites) > 1))
        extra = extra.set_column(0, "id", pa.array([site] * len(extra), pa.string()))
        order = np.random.default_rng(at).permutation(len(part) + len(extra))
        parts[site] = pa.concat_tables([part, extra]).take(order)
    return parts


def encoded(table, columns):
    """The table as real vectors, whose squared Euclidean distance is the job's."""
    parts = [
        math.sqrt(column.get("weight", 1)) * _encoded(table[name].to_pylist(), column)
        for name, column in columns.items()
    ]
    return np.hstack(parts)


def _encoded(cells, column):
    if "values" in column:
        values = [*column["values"], None]
        codes = [values.index(cell) if cell in values else len(values) for cell in cells]
        return np.eye(len(values) + 1)[codes] / math.sqrt(2)
    if "taxonomy" in column:
        return _edges(cells, dict(column["taxonomy"]))
    low, high = column["range"]
    steps = (high - low) / column["step"] if "step" in column else 255
    middle = 128 / 255 if steps == 255 else round(steps) / 2 / steps
    blank = [math.nan] * column.get("vector", 1)
    values = np.array([np.ravel(blank if cell is None else cell) for cell in cells], float)
    places = np.rint(((values - low) / (high - low)).clip(0, 1) * steps) / steps
    missing = np.isnan(places[:, :1])
    return np.hstack((np.nan_to_num(places, nan=middle), missing * middle * math.sqrt(2)))


def _edges(cells, parent_of):
    nodes = [*dict.fromkeys([*parent_of, *parent_of.values()]), None, "(other)"]
    vectors = np.zeros((len(cells), len(nodes)))
    roots = [node for node in nodes[:-2] if node not in parent_of]
    for vector, cell in zip(vectors, cells, strict=True):
        path = [cell if cell in nodes else "(other)"]
        while path[-1] in parent_of:
            path.append(parent_of[path[-1]])
        vector[[nodes.index(node) for node in path + roots * (len(roots) == 1)]] = 1
    return vectors


def squared_neighbours(rows, count, queries=None):
    """By scikit-learn. Without `queries`, each row's distances to the nearest others."""
    search = NearestNeighbors(n_neighbors=count, algorithm="brute", metric="sqeuclidean")
    return search.fit(rows).kneighbors(queries)[0]


def assert_nearest(found, queries, table, columns, count):
    """`found` maps each query's id to ids of the table: the nearest, up to ties."""
    rows, asked = encoded(table, columns), encoded(queries, columns)
    place = {key: at for at, key in enumerate(table["id"].to_pylist())}
    assert list(found) == queries["id"].to_pylist()
    expected = squared_neighbours(rows, min(count, len(rows)), asked)
    for ids, query, nearest in zip(found.values(), asked, expected, strict=True):
        assert len(set(ids)) == len(ids)
        distances = ((rows[[place[key] for key in ids]] - query) ** 2).sum(axis=1)
        np.testing.assert_allclose(np.sort(distances), nearest, atol=1e-9)


def assert_outliers(ids, table, columns, top, neighbours):
    """The ids are of the rows with the largest scores, up to ties."""
    scores = squared_neighbours(encoded(table, columns), neighbours)[:, -1]
    found = scores[np.isin(table["id"].to_pylist(), ids)]
    assert len(ids) == len(found)
    np.testing.assert_allclose(np.sort(found), np.sort(scores)[-top:], atol=1e-9)
