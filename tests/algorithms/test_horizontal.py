"""The answers of horizontal jobs."""

import numpy as np
import pyarrow as pa
import pytest

from oddfellows.mpc.errors import InputError
from oddfellows.mpc.memory import MemoryNetworks
from support.horizontal import (
    assert_top,
    avf_job,
    categories,
    dealt,
    flagged,
    ids,
    plain_avf,
    public_set,
    run_job,
    scores,
)

SETS = ["lymphography.csv", "breast-cancer.csv", "mushroom.csv", "nursery.csv.gz"]
SETS += ["adult.csv.gz", "kdd-probe.csv.gz", "kdd-u2r.csv.gz"]


@pytest.mark.parametrize("parties", [1, 2, 3, 5])
@pytest.mark.parametrize("name", SETS)
def test_without_noise_the_answer_is_the_pooled_one(name, parties):
    table = public_set(f"categorical/{name}")
    table = table.drop_columns([column for column in table.column_names if column == "fnlwgt"])
    outcomes = run_job(avf_job(table), dealt(table, parties))
    expected = plain_avf(table)
    assert scores(outcomes) == expected
    assert_top(flagged(outcomes), expected, 10)


@pytest.mark.parametrize(
    ("name", "hits"),
    [
        ("lymphography", {2: 2, 4: 4, 6: 4, 8: 5, 12: 6, 13: 6}),
        ("breast-cancer", {4: 4, 8: 7, 16: 14, 24: 21, 32: 28, 40: 32, 48: 36, 56: 39}),
    ],
)
def test_the_published_avf_results(name, hits):
    table = public_set(f"categorical/{name}.csv")
    true = {row["id"] for row in table.to_pylist() if row["label"]}
    for top, expected in hits.items():
        outcomes = run_job(avf_job(table, top=top), dealt(table, 3), collusion=1)
        assert len(flagged(outcomes) & true) == expected


@pytest.mark.parametrize(
    ("parties", "helpers", "collusion", "shuffle"),
    [
        (1, (), None, "paillier"),
        (1, ("idle",), None, "fast"),
        (2, (), None, "paillier"),
        (2, ("dealer",), 1, "fast"),
        (2, ("dealer",), 1, "paillier"),
        (2, ("idle",), None, "fast"),
        (3, (), 0, "fast"),
        (5, (), 1, "fast"),
        (5, ("idle",), 2, "fast"),
    ],
)
def test_every_arrangement_finds_the_top_by_the_noisy_counts(parties, helpers, collusion, shuffle):
    table, commits = categories(600), []
    job = avf_job(table, epsilon=1.0, top=4, shuffle=shuffle)
    outcomes = run_job(job, dealt(table, parties), helpers, collusion, commits=commits)
    assert_top(flagged(outcomes), scores(outcomes), 4)
    assert sorted(commits) == sorted(outcomes)
    counts = {h.column: dict(zip(h.labels, h.counts)) for h in outcomes["north"].kept.histograms}  # noqa: B905
    assert scores(outcomes) == {
        row.pop("id"): -sum(counts[column][str(value)] for column, value in row.items())
        for row in table.to_pylist()
    }


def test_tied_rows_give_exactly_k_winners_and_a_note():
    table = public_set("categorical/nursery.csv.gz").drop_columns("class")
    outcomes = run_job(avf_job(table), dealt(table, 3))
    assert len(set(scores(outcomes).values())) == 1
    assert [len(outcome.kept.outliers) for outcome in outcomes.values()] == [4, 3, 3]
    assert all("Ties decided" in outcome.kept.notes[-1] for outcome in outcomes.values())


@pytest.mark.parametrize("sizes", [(200, 3, 0), (0, 0, 200), (4, 4, 4), (2, 0, 3), (0, 0, 0)])
def test_sites_with_few_rows_or_none(sizes):
    table, starts = categories(sum(sizes)), np.cumsum([0, *sizes])
    tables = {name: table.slice(starts[at], sizes[at]) for at, name in enumerate("abc")}
    outcomes = run_job(avf_job(categories(1000)), tables, collusion=1)
    assert len(flagged(outcomes)) == min(10, len(table))
    assert_top(flagged(outcomes), plain_avf(table), 10)


def test_one_site_can_hold_every_winner():
    table = pa.table({"id": ids(110), "kind": ["usual"] * 100 + list("abcdefghij")})
    tables = {"a": table[:40], "b": table[80:], "c": table[40:80]}
    outcomes = run_job(avf_job(table), tables)
    assert [len(outcome.kept.outliers) for outcome in outcomes.values()] == [0, 10, 0]
    assert flagged(outcomes) == {f"r{row}" for row in range(100, 110)}
    assert not any("Ties" in note for note in outcomes["b"].kept.notes)


@pytest.mark.parametrize(("parties", "collusion"), [(2, None), (3, None), (3, 1), (5, None)])
def test_a_top_of_ten_takes_at_most_100_rounds(parties, collusion):
    table = categories(3000, columns=20)
    tables = dealt(table, parties)
    networks = MemoryNetworks(tables)
    run_job(avf_job(table, epsilon=1.0), tables, collusion=collusion, networks=networks)
    assert max(networks[name].traffic.rounds for name in tables) <= 100


def test_a_column_that_mostly_fails_its_declaration_fails_on_the_released_counts():
    table = pa.table({"id": ids(900), "ward": ["SECRET"] * 700 + ["renal"] * 200})
    job = {"epsilon": 1.0, "columns": {"ward": {"values": ["renal"]}}}
    with pytest.raises(InputError, match=r"'ward'.*most of its values") as failure:
        run_job(job, dealt(table, 2))
    assert "SECRET" not in str(failure.value)
    job["columns"]["ward"]["other"] = True
    assert len(run_job(job, dealt(table, 2))["north"].kept.outliers) == 5
