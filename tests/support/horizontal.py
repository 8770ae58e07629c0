"""Runs horizontal jobs in one process, and works out their answers in the clear."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from oddfellows.algorithms.job import load_job
from oddfellows.algorithms.plan import make_plan
from oddfellows.algorithms.protocols import horizontal
from oddfellows.algorithms.seat import Seat
from support.data import shared_file
from support.members import run_members
from support.tables import MemoryTable

SITES = ("north", "south", "east", "west", "centre")


def run_job(settings, tables, helpers=(), collusion=None, networks=None, commits=None):
    """Return each node's outcome. `commits` gains the name of each node that spends its budget."""
    job = load_job(settings)
    plan = make_plan(job, tuple(tables), tuple(helpers), collusion)
    commits = [] if commits is None else commits

    def protocol(net):
        async def commit(cost):
            commits.append(net.me)

        table = None
        if net.me in tables:
            own = pa.table(tables[net.me])
            table = MemoryTable(own, job, batch_rows=max(400, len(own) // 3))
        return horizontal.run(Seat(plan, net, table, lambda phase: None, commit))

    return run_members(plan.roles.nodes, protocol, networks)


def dealt(table, parties):
    """Deal a table's rows to this many sites, in turn."""
    table = pa.table(table)
    return {SITES[at]: table.take(np.arange(at, len(table), parties)) for at in range(parties)}


def flagged(outcomes):
    return {found.id for outcome in outcomes.values() for found in outcome.kept.outliers or []}


def scores(outcomes):
    """Return every row's score, by id."""
    return {
        id: score
        for outcome in outcomes.values()
        if outcome.scores
        for batch in outcome.scores()
        for id, score in zip(*batch.to_pydict().values(), strict=True)
    }


def public_set(name):
    return csv.read_csv(shared_file(name))


def features(table):
    return [name for name in table.column_names if name not in ("id", "label")]


def avf_job(table, **settings):
    table = pa.table(table)
    columns = {name: {"values": pc.unique(table[name]).to_pylist()} for name in features(table)}
    return {"id": "id", "epsilon": float("inf"), "columns": columns, **settings}


def numeric_job(table, algorithm, **settings):
    """Each range is its column's extremes."""
    table, columns = pa.table(table), {}
    for name in features(table):
        low, high = pc.min_max(table[name]).as_py().values()
        columns[name] = {"range": [low, high if high > low else low + 1]}
    return {"algorithm": algorithm, "id": "id", "epsilon": 1.0, "columns": columns, **settings}


def plain_avf(table):
    """Return each row's AVF score, by id."""
    table = pa.table(table)
    total = np.zeros(len(table))
    for name in features(table):
        _, value, counts = np.unique(table[name], return_inverse=True, return_counts=True)
        total -= counts[value]
    return dict(zip(table["id"].to_pylist(), total, strict=True))


def assert_top(found, all_scores, top):
    """Check that these ids are a top k, whichever tied rows were chosen."""
    assert sorted(all_scores[id] for id in found) == sorted(all_scores.values())[-top:]


def categories(rows, columns=4, seed=0):
    values = np.random.default_rng(seed).geometric(0.45, (columns, rows)).clip(max=8)
    return pa.table({"id": ids(rows), **{f"c{at}": column for at, column in enumerate(values)}})


def measurements(rows, columns=4, seed=0, planted=0):
    """Normal numbers. The first `planted` rows are far out in every column."""
    random = np.random.default_rng(seed)
    values = random.normal(size=(columns, rows))
    signs = random.choice([-1, 1], (columns, planted))
    values[:, :planted] = signs * random.uniform(4, 6, (columns, planted))
    return pa.table({"id": ids(rows), **{f"x{at}": column for at, column in enumerate(values)}})


def ids(rows):
    return pa.array([f"r{row}" for row in range(rows)], pa.string())
