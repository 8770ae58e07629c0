"""knn against scikit-learn, and what it opens."""

import numpy as np
import pyarrow as pa
import pytest

from oddfellows.algorithms import limits
from oddfellows.algorithms.knn import search
from oddfellows.algorithms.outcome import Outcome, Published
from oddfellows.mpc.errors import InputError
from support.knn import (
    MIXED,
    SETUPS,
    SITES,
    assert_outliers,
    by_columns,
    by_rows,
    mixed_table,
    numeric_table,
    public_table,
    run_job,
)
from support.openings import recorded_openings

JOB = {"algorithm": "knn", "id": "id", "top": 6, "neighbours": 3}
SPLITS = {"horizontal": by_rows, "vertical": by_columns}
DEALT = SETUPS["three, one dealing"]


def check(table, tables, columns, setup=DEALT, **settings):
    job = {**JOB, "columns": columns, **settings}
    outcomes = run_job(job, tables, *setup[1:])
    assert all(outcomes[helper] == Outcome() for helper in setup[1])
    found = [[row.id for row in outcomes[site].kept.outliers] for site in tables]
    for site, ids in zip(tables, found, strict=True):
        assert set(ids) <= set(tables[site]["id"].to_pylist())
    if job.get("partition") == "vertical":
        assert all(ids == found[0] for ids in found)
        found = found[:1]
    ids = [key for ids in found for key in ids]
    assert_outliers(ids, table, columns, job["top"], job["neighbours"])
    return outcomes


def uniform(rows, columns=8):
    return numeric_table(np.random.default_rng(0).integers(0, 256, (rows, columns)))


@pytest.mark.parametrize("partition", SPLITS)
@pytest.mark.parametrize("setup", SETUPS)
def test_mixed_records(partition, setup):
    table = mixed_table(120 if partition == "horizontal" else 60)
    tables = SPLITS[partition](table, SITES[: SETUPS[setup].parties])
    check(table, tables, MIXED, SETUPS[setup], partition=partition)


@pytest.mark.parametrize("partition", SPLITS)
def test_one_party_alone(partition):
    table = mixed_table(300)
    check(table, {"north": table}, MIXED, (1, (), None), partition=partition)


def test_a_party_alone_gets_scores():
    table, columns = numeric_table(np.c_[[0, 0, 0, 51, 255, 0]])
    outcomes = check(table, {"north": table}, columns, (1, ("helper",), None), top=2)
    found = [(row.id, row.score) for row in outcomes["north"].kept.outliers]
    assert found == [("r4", pytest.approx(1)), ("r3", pytest.approx(0.04))]


def test_ties_fall_alike_in_every_run():
    table, columns = numeric_table(np.zeros((200, 1)))
    first, second = (check(table, by_rows(table, SITES[:3]), columns) for _ in range(2))
    assert first == second


@pytest.mark.parametrize(
    ("name", "setup", "partition", "rows"),
    [
        ("vowels", "two", "horizontal", None),
        ("thyroid", "three, one dealing", "horizontal", None),
        ("cardio", "three", "horizontal", 600),
        ("pageblocks", "two", "vertical", 200),
        ("cardio", "three, one dealing", "vertical", 500),
    ],
)
def test_public_data(name, setup, partition, rows):
    table, columns = public_table(name)
    table = table.slice(0, rows)
    tables = SPLITS[partition](table, SITES[: SETUPS[setup].parties])
    check(table, tables, columns, SETUPS[setup], partition=partition, top=10, neighbours=5)


@pytest.mark.parametrize(
    "sites",
    [
        [[7] * 30, [7] * 30, [7, 7, 200, 200, 200]],
        [[9, 130], list(range(0, 120, 2)), []],
        [[*range(40), 90], [*range(215, 255), 170, 171]],
        [[1, 2], [3], [200]],
        [[*range(0, 250, 10)] * 3, [*range(0, 240, 10)] * 3],
    ],
    ids=["duplicates", "few rows and none", "no overlap", "fewer than top", "rare only at home"],
)
def test_awkward_sites(sites):
    parts = [numeric_table(np.c_[values], site) for site, values in zip(SITES, sites, strict=False)]
    tables = {site: table for site, (table, _) in zip(SITES, parts, strict=False)}
    pooled = pa.concat_tables(table for table in tables.values() if len(table))
    check(pooled, tables, parts[0][1])


def test_duplicate_rows_in_a_vertical_split():
    table, columns = numeric_table(np.repeat([[0, 0], [9, 9], [200, 0], [0, 99]], [9, 4, 3, 3], 0))
    check(table, by_columns(table, SITES[:3]), columns, partition="vertical")


@pytest.mark.parametrize("partition", SPLITS)
def test_tables_larger_than_a_tile(monkeypatch, partition):
    monkeypatch.setattr(search, "_COORDINATES_AT_ONCE", 80)
    monkeypatch.setattr(search, "_MOST_ROWS", 30)
    table, columns = uniform(70, 2)
    check(table, SPLITS[partition](table, SITES[:3]), columns, partition=partition)


@pytest.mark.parametrize("partition", SPLITS)
def test_the_paillier_shuffle(partition):
    table, columns = uniform(8, 2)
    tables = SPLITS[partition](table, SITES[:2])
    check(table, tables, columns, SETUPS["two"], partition=partition, shuffle="paillier", top=2)


def test_a_horizontal_job_opens_a_bit_a_pass_and_each_partys_own_marks():
    table, columns = uniform(1500, 16)
    with recorded_openings() as log:
        check(table, by_rows(table, SITES[:3]), columns, top=20)
    told = [entry for entry in log if entry.module not in ("select", "topk")]
    *earlier, last = (entry.value.tolist() for entry in told[:-3] if entry.member == "east")
    assert earlier and all(bits == [True] for bits in earlier) and last == [False]
    assert sorted(entry.to for entry in told[-3:]) == [("east",), ("north",), ("south",)]
    marks = np.concatenate([entry.value for entry in told[-3:]])
    assert marks.max() == 1 and marks.sum() == 20
    assert len(marks) < len(table) / 2


def test_a_vertical_job_opens_only_the_marks():
    table, columns = uniform(50)
    tables, setup = by_columns(table, SITES[:2]), SETUPS["two and a helper"]
    with recorded_openings() as log:
        check(table, tables, columns, setup, partition="vertical")
    told = [entry for entry in log if entry.module not in ("select", "topk")]
    assert [(entry.to, entry.value.max(), entry.value.sum()) for entry in told] == [
        (("north", "south"), 1, 6)
    ] * 2
    assert "helper" not in {entry.member for entry in log}


@pytest.mark.parametrize("reveal", ["owner", "counts", "ids"])
def test_the_coordinator_hears_what_reveal_says(reveal):
    table, columns = uniform(60)
    for outcome in check(table, by_rows(table, SITES[:3]), columns, reveal=reveal).values():
        ids = sorted(row.id for row in outcome.kept.outliers)
        heard = {"counts": {"outlier_count": len(ids)}, "owner": {}}
        heard["ids"] = {**heard["counts"], "outlier_ids": ids}
        assert outcome.published == Published(**heard[reveal])
        assert all(row.score is None for row in outcome.kept.outliers)


@pytest.mark.parametrize("partition", SPLITS)
def test_a_job_past_the_limit_is_refused_before_anything_is_spent(monkeypatch, partition):
    monkeypatch.setattr(limits, "SECURE_DISTANCES", 100)
    (table, columns), spent = uniform(60), {}
    job = {**JOB, "partition": partition, "columns": columns}
    with pytest.raises(InputError, match="limit of 100 secure distances"):
        run_job(job, SPLITS[partition](table, SITES[:2]), spent=spent)
    assert not spent


def test_too_few_rows_for_the_neighbours():
    table, columns = uniform(3)
    with pytest.raises(InputError, match="too few rows for each to have 3 neighbours"):
        run_job({**JOB, "columns": columns}, by_rows(table, SITES[:2]))
    job = {**JOB, "partition": "vertical", "columns": columns}
    kept = run_job(job, by_columns(table, SITES[:2]))["north"].kept
    assert kept.outliers == [] and "Too few ids are common" in kept.notes[0]
