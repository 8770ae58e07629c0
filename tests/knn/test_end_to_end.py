"""k-NN as users run it: real nodes, policies, files and the command line."""

import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tomli_w

import oddfellows
from oddfellows.mpc.errors import RefusedError
from support.cluster import COMMAND, Cluster
from support.data import ROOT
from support.knn import MIXED, assert_nearest, assert_outliers, by_columns, by_rows, mixed_table

JOB = {"dataset": "admissions", "id": "id", "neighbours": 3, "columns": MIXED}
QUERY = {**JOB, "algorithm": "knn-query", "asker": "east"}
POLICY = {
    "columns": ["id", *MIXED],
    "algorithms": ["knn", "knn-query"],
    "exact_jobs": 100,
    "askers": ["east"],
    "max_queries": 7,
}


def test_sites_answer_within_their_policies(tmp_path):
    table, queries = mixed_table(100), mixed_table(3, seed=1, prefix="q")
    paths = {}
    for name, part in {**by_rows(table, ["north", "south"]), "east": queries}.items():
        paths[name] = tmp_path / f"{name}.parquet"
        pq.write_table(part, paths[name])

    def spent():
        costs = {name: cluster.site(name).ledger.spent("admissions") for name in paths}
        return {name: (cost.exact_jobs, cost.queries) for name, cost in costs.items()}

    with Cluster(tmp_path, paths, POLICY, collusion=1) as cluster:
        result = cluster.run(QUERY)
        assert result.neighbours is None and result.disclosed["coordinator"] == []
        answer = cluster.site("east").results.load(result.job).kept.neighbours
        found = {query: [row.id for row in rows] for query, rows in answer.items()}
        assert_nearest(found, queries, table, MIXED, 3)

        with pytest.raises(RefusedError, match="askers"):
            cluster.run({**QUERY, "asker": "north"})
        cluster.await_idle(*paths)
        cluster.run({**QUERY, "within": 1.0})
        with pytest.raises(RefusedError, match="max_queries"):
            cluster.run(QUERY)
        cluster.await_idle(*paths)
        assert spent() == {"north": (2, 6), "south": (2, 6), "east": (0, 0)}

        result = cluster.run({**JOB, "algorithm": "knn", "top": 5})
        assert result.outliers == []
        kept = [cluster.site(name).results.load(result.job).kept for name in paths]
        ids = [row.id for own in kept for row in own.outliers]
        assert_outliers(ids, pa.concat_tables([table, queries]), MIXED, 5, 3)
        assert spent()["east"] == (1, 0)


def test_a_vertical_query_is_simulated():
    table, queries = mixed_table(80), mixed_table(12, seed=1, prefix="q")
    tables = {**by_columns(table, ["north", "south"]), "east": queries}
    result = oddfellows.simulate({**QUERY, "partition": "vertical"}, tables)
    found = {query: [row["id"] for row in rows] for query, rows in result.neighbours.items()}
    assert_nearest(found, queries, table, MIXED, 3)


def test_vertical_outliers_are_simulated():
    table = mixed_table(80)
    job = {**JOB, "algorithm": "knn", "partition": "vertical", "top": 4}
    result = oddfellows.simulate(job, by_columns(table, ["north", "south"]))
    assert_outliers([row["id"] for row in result.outliers], table, MIXED, 4, 3)


@pytest.mark.parametrize(
    ("column", "tree", "cause"),
    [
        ({"taxonomy": "tree.csv"}, "a,b\nb,c\nc,a\n", "a cycle through"),
        ({"taxonomy": "tree.csv"}, "a,b\na,c\n", "'a' has two parents"),
        ({"vector": 2, "range": [-1, 1]}, "", "1 of 3 values are not lists of 2 numbers"),
        ({"vector": 2, "range": [-1, 1], "weight": 1e15}, "", "would overflow"),
    ],
)
def test_a_bad_job_exits_2_with_its_cause(tmp_path, column, tree, cause):
    job = {"algorithm": "knn", "neighbours": 1, "columns": {"x": column, "y": {"range": [0, 9]}}}
    (tmp_path / "job.toml").write_text(tomli_w.dumps(job))
    (tmp_path / "tree.csv").write_text(tree)
    (tmp_path / "north.csv").write_text('x,y\n"[0.1, 0.2]",1\n"[0.3, 0.4]",2\n"[0, 0, 0]",3\n')
    command = [*COMMAND, "simulate", "job.toml", "--party", "north=north.csv"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2 and cause in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("taxonomy", "viral pneumonia at 70 is like bacterial pneumonia at 58 and pneumonia at 83"),
        ("mixed_records", "claims: north-misfiled, south-misfiled, east-misfiled"),
    ],
)
def test_an_example_shows_what_it_says(name, line):
    command = [sys.executable, "-P", ROOT / "examples" / f"{name}.py"]
    assert line in subprocess.run(command, capture_output=True, text=True, check=True).stdout
