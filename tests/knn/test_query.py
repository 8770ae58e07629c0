"""knn-query against scikit-learn, and what it opens."""

import numpy as np
import pyarrow as pa
import pytest

from oddfellows.algorithms import limits
from oddfellows.algorithms.knn import search
from oddfellows.algorithms.knn.fetch import fetch, id_table, read_ids
from oddfellows.algorithms.outcome import Outcome, Published
from oddfellows.algorithms.plan import Cost
from oddfellows.mpc.errors import InputError, TableError
from oddfellows.mpc.memory import MemoryNetworks
from support.knn import (
    MIXED,
    SETUPS,
    SITES,
    assert_nearest,
    by_columns,
    by_rows,
    encoded,
    mixed_table,
    numeric_table,
    public_table,
    run_job,
    squared_neighbours,
)
from support.members import COMMITTEES, compute
from support.openings import recorded_openings

JOB = {"algorithm": "knn-query", "id": "id", "asker": "asker", "neighbours": 4}
SPLITS = {"horizontal": by_rows, "vertical": by_columns}


def ask(queries, holders, columns, setup=SETUPS["two"], asker_last=False, watch=None, **settings):
    tables = {**holders, "asker": queries} if asker_last else {"asker": queries, **holders}
    job = {**JOB, "columns": columns, **settings}
    outcomes = run_job(job, tables, *setup[1:], **(watch or {}))
    answer = outcomes.pop("asker")
    assert answer.published == Published()
    assert all(outcome == Outcome() for outcome in outcomes.values())
    return answer.kept


def ids_of(kept):
    return {query: [row.id for row in rows] for query, rows in kept.neighbours.items()}


def line(values, prefix="r"):
    return numeric_table(np.array(values).reshape(-1, 1), prefix)[0]


LINE = {"x0": {"range": [0, 255]}}


@pytest.mark.parametrize("partition", SPLITS)
@pytest.mark.parametrize("setup", SETUPS)
def test_mixed_records(partition, setup):
    table, queries = mixed_table(150), mixed_table(5, seed=1, prefix="q")
    holders = SPLITS[partition](table, SITES[: SETUPS[setup].parties - 1])
    kept = ask(queries, holders, MIXED, SETUPS[setup], partition=partition)
    assert_nearest(ids_of(kept), queries, table, MIXED, 4)
    for row in (row for rows in kept.neighbours.values() for row in rows):
        if partition == "vertical":
            assert row.party is None
        else:
            assert row.id in holders[row.party]["id"].to_pylist()


@pytest.mark.parametrize("partition", SPLITS)
@pytest.mark.parametrize("collusion", [0, 1, 2])
def test_an_asker_outside_the_committee(partition, collusion):
    table, queries = mixed_table(60), mixed_table(2, seed=1, prefix="q")
    holders = SPLITS[partition](table, SITES[:3])
    kept = ask(queries, holders, MIXED, (4, (), collusion), asker_last=True, partition=partition)
    assert_nearest(ids_of(kept), queries, table, MIXED, 4)


@pytest.mark.parametrize("partition", SPLITS)
@pytest.mark.parametrize(("name", "setup"), [("cardio", "two"), ("thyroid", "three, one dealing")])
def test_public_data(partition, name, setup):
    table, columns = public_table(name)
    queries, table = table.slice(len(table) - 4), table.slice(0, len(table) - 4)
    holders = SPLITS[partition](table, SITES[: SETUPS[setup].parties - 1])
    kept = ask(queries, holders, columns, SETUPS[setup], partition=partition, neighbours=10)
    assert_nearest(ids_of(kept), queries, table, columns, 10)


@pytest.mark.parametrize("partition", SPLITS)
@pytest.mark.parametrize("setup", ["two", "three", "three, one dealing"])
def test_within_flags_queries_with_few_rows_near(partition, setup):
    table, queries = mixed_table(100), mixed_table(12, seed=1, prefix="q")
    last = squared_neighbours(encoded(table, MIXED), 4, encoded(queries, MIXED))[:, -1]
    within = round(float(np.median(last)), 5)
    holders = SPLITS[partition](table, SITES[: SETUPS[setup].parties - 1])
    kept = ask(queries, holders, MIXED, SETUPS[setup], partition=partition, within=within)
    assert kept.unusual == queries["id"].filter(last > within).to_pylist()
    assert len(kept.unusual) == 6 and kept.neighbours is None


@pytest.mark.parametrize(("within", "unusual"), [(0.04, []), (0.0399, ["q0"]), (1e300, [])])
def test_within_includes_its_edge(within, unusual):
    holders = {"north": line([0, 51, 255])}
    assert ask(line([0], "q"), holders, LINE, within=within, neighbours=2).unusual == unusual


@pytest.mark.parametrize(
    "sites",
    [
        [[7] * 30, [7] * 30],
        [[9, 10], list(range(0, 250, 5)), []],
        [list(range(20)), list(range(230, 250))],
        [[1], [200]],
    ],
    ids=["duplicates", "few rows and none", "no overlap", "fewer than asked for"],
)
def test_awkward_sites(sites):
    holders = {site: line(values, site) for site, values in zip(SITES, sites, strict=False)}
    queries = line([8, 255, 125], "q")
    kept = ask(queries, holders, LINE, (3, (), 1))
    pooled = pa.concat_tables(table for table in holders.values() if len(table))
    assert_nearest(ids_of(kept), queries, pooled, LINE, 4)
    assert bool(kept.notes) == (len(pooled) < 4)


def test_nothing_to_search_or_to_ask():
    assert ask(line([1], "q"), {"north": line([])}, LINE).neighbours == {"q0": []}
    assert ask(line([1], "q"), {"north": line([])}, LINE, within=1).unusual == ["q0"]
    assert ask(line([], "q"), {"north": line([1])}, LINE).neighbours == {}
    apart = {"north": line([1], "a"), "south": line([1], "b").select(["id"])}
    kept = ask(line([1], "q"), apart, LINE, partition="vertical")
    assert kept.neighbours == {"q0": []} and "No id is common" in kept.notes[0]


def test_rows_without_ids_go_by_their_numbers():
    holders = {"north": line([50, 9, 70]), "south": line([90, 80, 11])}
    kept = ask(line([10]), holders, LINE, id=None, neighbours=2)
    assert [(row.party, row.id) for row in kept.neighbours["1"]] == [("north", "2"), ("south", "3")]


@pytest.mark.parametrize("partition", SPLITS)
def test_tables_larger_than_a_tile(monkeypatch, partition):
    monkeypatch.setattr(search, "_COORDINATES_AT_ONCE", 100)
    monkeypatch.setattr(search, "_MOST_ROWS", 30)
    table, columns = numeric_table(np.random.default_rng(0).integers(0, 256, (90, 2)))
    queries = numeric_table(np.random.default_rng(1).integers(0, 256, (70, 2)), "q")[0]
    holders = SPLITS[partition](table, SITES[:2])
    kept = ask(queries, holders, columns, (3, (), 1), partition=partition)
    assert_nearest(ids_of(kept), queries, table, columns, 4)


def test_queries_share_their_rounds():
    def rounds(queries):
        networks = MemoryNetworks(["asker", "north", "helper"])
        holders, setup = {"north": line(np.arange(2000) % 256)}, SETUPS["two and a helper"]
        ask(line(range(queries), "q"), holders, LINE, setup, watch={"networks": networks})
        return networks["asker"].traffic.rounds

    assert rounds(50) < 8 * rounds(1)


@pytest.mark.parametrize("partition", SPLITS)
@pytest.mark.parametrize("within", [None, 1.0])
def test_only_the_asker_is_told_anything(partition, within):
    holders = SPLITS[partition](mixed_table(40), SITES[:2])
    with recorded_openings() as log:
        ask(mixed_table(3, 1), holders, MIXED, (3, (), 1), partition=partition, within=within)
    told = [entry for entry in log if entry.module not in ("select", "topk")]
    assert {entry.to for entry in told} == {("asker",)}
    if within:
        assert [(entry.value.dtype, entry.value.shape) for entry in log] == [(bool, (3,))]
    else:
        # The positions, and a key for each id that might be fetched from each holder.
        fetches = [(12, 2)] * (2 if partition == "horizontal" else 1)
        assert [entry.value.shape for entry in told] == [(3, 4), *fetches]


@pytest.mark.parametrize("partition", SPLITS)
def test_positions_say_nothing_of_a_row(partition):
    def position():
        with recorded_openings() as log:
            holders, setup = {"north": line(range(256))}, SETUPS["two and a helper"]
            ask(line([0], "q"), holders, LINE, setup, partition=partition, neighbours=1)
        return next(entry.value.item() for entry in log if entry.module == "knn_query")

    assert len({position() for _ in range(4)}) > 1


@pytest.mark.parametrize("named", ["id", None])
@pytest.mark.parametrize("partition", SPLITS)
def test_positions_do_not_show_how_many_rows_are_tied(partition, named):
    """If the earliest won and its place were opened, these would be 0 to 19."""
    holders, setup = {"north": line([7] * 400)}, SETUPS["two and a helper"]
    settings = {"partition": partition, "id": "id" if partition == "vertical" else named}
    with recorded_openings() as log:
        ask(line([0], "q"), holders, LINE, setup, neighbours=20, **settings)
    assert next(entry.value for entry in log if entry.module == "knn_query").max() >= 100


def test_the_comparisons_that_the_asker_sees_do_not_rank_its_neighbours():
    """Of two rows, both are neighbours. Whichever comparison is opened, either may come first."""
    agreements = set()
    for _ in range(24):
        with recorded_openings() as log:
            holders, setup = {"north": line([1, 2, 3])}, SETUPS["two and a helper"]
            ask(line([0]), holders, LINE, setup, id=None, neighbours=2)
        first_below_second, first_below_third, second_below_third = log[0].value
        if first_below_third and second_below_third:
            winners_in_order = first_below_second
        else:
            winners_in_order = first_below_third if first_below_second else second_below_third
        agreements.add(winners_in_order == (log[-1].value[0, 0] == 0))
    assert agreements == {True, False}


def test_what_a_holder_sees_does_not_depend_on_whose_rows_match():
    def sizes(query):
        networks = MemoryNetworks(["asker", "north", "south"], record=True)
        holders = {"north": line(range(9), "a long name "), "south": line(range(246, 255))}
        ask(line([query], "q"), holders, LINE, (3, (), 1), watch={"networks": networks})
        assert not any(b"a long name" in message.payload for message in networks.transcript)
        return sorted((m.sender, m.receiver, m.lane, len(m.payload)) for m in networks.transcript)

    assert sizes(0) == sizes(255)


@pytest.mark.parametrize("committee", ["pair", "dealt"])
def test_fetch_returns_the_rows_named(committee):
    ids = ["é" * 32, "two  words", *map(str, range(9000))]
    mine = {"a": np.r_[0, 1, 9001, 100:400], "b": id_table(pa.array(ids))}

    async def circuit(engine):
        return await fetch(engine, "a", "b", mine.get(engine.me), len(ids), most=600)

    assert read_ids(compute(COMMITTEES[committee], circuit)["a"]) == [ids[at] for at in mine["a"]]


def test_holders_are_charged_for_each_query():
    spent, setup = {}, SETUPS["two and a helper"]
    ask(line([1, 2, 3], "q"), {"north": line(range(9))}, LINE, setup, watch={"spent": spent})
    assert spent == {"asker": Cost(), "north": Cost(queries=3), "helper": Cost()}


@pytest.mark.parametrize("partition", SPLITS)
def test_refusals_come_before_anything_is_spent(monkeypatch, partition):
    def refused(error, cause, queries, holders, **settings):
        spent = {}
        with pytest.raises(error, match=cause):
            ask(queries, holders, LINE, watch={"spent": spent}, partition=partition, **settings)
        assert not spent

    one, north = line([1], "q"), {"north": line(range(6))}
    refused(TableError, "longer than the 64 bytes", one, {"north": line([1], "x" * 64)})
    refused(TableError, "queries 1 and 2 have the same id", pa.concat_tables([one, one]), north)
    refused(InputError, "'west' is not one of the parties", one, north, asker="west")
    refused(InputError, "besides the asker", one, {})
    monkeypatch.setattr(limits, "SECURE_DISTANCES", 5)
    refused(InputError, "limit of 5 secure distances", one, north)
