"""Outsourced jobs give what the pooled table gives in the clear."""

import math

import numpy as np
import pyarrow as pa
import pytest

from oddfellows.algorithms import detectors
from oddfellows.algorithms.counting import coding, passes
from oddfellows.algorithms.counting.rescoring import rebuild
from oddfellows.algorithms.job import load_job
from oddfellows.algorithms.outsourcing import scoring, splitting
from oddfellows.mpc.errors import InputError
from oddfellows.mpc.lookup import look_up
from oddfellows.mpc.shares import Bits
from oddfellows.mpc.slicing import planes_of
from support import horizontal, knn
from support.members import COMMITTEES, compute
from support.outsourced import run_job
from support.tables import MemoryTable

COUNTED = {
    "age": {"range": [0, 120]},
    "dose": {"range": [0, 10], "bins": 7},
    "ward": {"values": ["cardiac", "renal", "trauma"]},
    "town": {"buckets": 300},
    "diagnosis": {"taxonomy": knn.TREE},
}
KNN = {"algorithm": "knn", "id": "id", "top": 4, "neighbours": 3, "columns": knn.MIXED}
QUERY = {"algorithm": "knn-query", "asker": "asker", "id": "id", "columns": knn.MIXED}
each_source = pytest.mark.parametrize("dealer", [True, False], ids=["dealt", "oblivious"])


@pytest.mark.parametrize("committee", ["pair", "dealt", "three"])
@pytest.mark.parametrize(("size", "fan"), [(2, 1), (5, 9), (256, 3), (1000, 200), (15_365, 12)])
def test_a_public_table_is_read_at_shared_places(committee, size, fan):
    random = np.random.default_rng(size)
    tables, places = random.random((2, fan, size)) < 0.5, random.integers(0, size, (2, 70))
    places[:, :2] = 0, size - 1
    words = np.stack([planes_of(row, (size - 1).bit_length()) for row in places], axis=1)
    members = COMMITTEES[committee].members
    shares = dict(
        zip(members[1:], random.integers(0, 2**64, (2, *words.shape), np.uint64), strict=False)
    )
    shares["a"] = np.bitwise_xor.reduce([words, *shares.values()])

    async def circuit(engine):
        if not engine.inside:
            return None
        shared = Bits(shares[engine.me], (70,), frozenset(members))
        return await engine.open(await look_up(engine, shared, tables), to=["a"])

    expected = np.take_along_axis(tables, places[:, None], axis=2).swapaxes(0, 1)
    np.testing.assert_array_equal(compute(COMMITTEES[committee], circuit)["a"], expected)


def plain_scores(settings, table, histograms):
    """Every row's score by the released counts, and the true counts of the same cells."""
    job = load_job(settings)
    model, rows = rebuild(job, {}, histograms), coding.read(MemoryTable(table, job), job.columns)
    scores = pa.Table.from_batches(passes.all_scores(rows, model)).to_pydict()
    counts = passes.count(rows, [tally.grid for tally in model.tallies])
    return dict(zip(*scores.values(), strict=True)), counts


@pytest.mark.parametrize("epsilon", [math.inf, 3.0])
@pytest.mark.parametrize("algorithm", detectors.names())
def test_every_detector_counts_and_scores_as_in_the_clear(algorithm, epsilon, monkeypatch):
    monkeypatch.setattr(scoring, "_GRID_ROWS_AT_ONCE", 512)
    monkeypatch.setattr(scoring, "_LOOKUPS_AT_ONCE", 512)
    table = knn.mixed_table(500)
    job = {"algorithm": algorithm, "id": "id", "top": 12, "epsilon": epsilon, "columns": COUNTED}
    ran = run_job(job, horizontal.dealt(table, 3), dealer=epsilon == math.inf)
    histograms = ran.outcomes["A"].published.histograms
    scores, counts = plain_scores(job, table, histograms)
    horizontal.assert_top(ran.ids, scores, 12)
    noise = np.concatenate([one.counts for one in histograms]) - counts
    if epsilon == math.inf:
        assert not noise.any()
    else:
        assert sum(1 / one.noise_scale for one in histograms) == pytest.approx(epsilon)
        scales = np.concatenate([[one.noise_scale] * len(one.counts) for one in histograms])
        assert 0.6 < np.abs(noise / scales).mean() < 1.35
    for number, own in enumerate(ran.findings.values()):
        assert [found.score for found in own] == sorted((scores[f.id] for f in own), reverse=True)
        assert all(int(found.id[1:]) % 3 == number and found.reasons for found in own)


@pytest.mark.parametrize("top", [5, 200])
def test_avf_matches_plain_counting(top):
    table = horizontal.categories(900)
    ran = run_job(horizontal.avf_job(table, top=top), horizontal.dealt(table, 2), dealer=False)
    horizontal.assert_top(ran.ids, horizontal.plain_avf(table), top)


@pytest.mark.parametrize("reveal", ["owner", "counts", "ids"])
def test_padding_is_never_an_outlier(reveal):
    table = horizontal.categories(7)
    job = horizontal.avf_job(table, top=600, reveal=reveal)
    ran = run_job(job, {"north": table[:4], "south": table[:0], "east": table[4:]})
    assert sorted(ran.ids) == table["id"].to_pylist()
    heard = {name: told for name, told in ran.heard.items() if name in ran.findings}
    counts = {name: told.outlier_count for name, told in heard.items()}
    assert counts == ({} if reveal == "owner" else {"north": 4, "south": 0, "east": 3})
    ids = [key for told in heard.values() for key in told.outlier_ids or ()]
    assert ids == (table["id"].to_pylist() if reveal == "ids" else [])


def test_no_one_owner_wins_every_tie():
    table = pa.table({"id": horizontal.ids(400), "c": ["same"] * 400})
    ran = run_job(horizontal.avf_job(table, top=40), horizontal.dealt(table, 2))
    assert len(ran.ids) == 40
    assert all(len(own) > 10 for own in ran.findings.values())


def test_owners_may_have_outsourced_by_different_jobs():
    table = knn.mixed_table(90)
    tables = horizontal.dealt(table, 2)
    backwards = {**KNN, "neighbours": 6, "columns": dict(reversed(knn.MIXED.items()))}
    ran = run_job(KNN, tables, stored_for={"south": backwards})
    knn.assert_outliers(ran.ids, table, knn.MIXED, 4, 3)
    job = {
        "id": "id",
        "epsilon": math.inf,
        "columns": {"ward": COUNTED["ward"], "age": COUNTED["age"]},
    }
    ran = run_job(job, tables, stored_for={"north": KNN, "south": backwards})
    scores, _ = plain_scores(job, table, ran.outcomes["A"].kept.histograms)
    horizontal.assert_top(ran.ids, scores, 10)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"id": None}, "with the id 'id'"),
        ({"neighbours": 4}, "with 3 `neighbours` at most"),
        ({"columns": {**knn.MIXED, "age": {"range": [0, 99]}}}, "another declaration of 'age'"),
        ({"columns": {**knn.MIXED, "size": {"range": [0, 9]}}}, "without the column 'size'"),
        ({"columns": {"age": knn.MIXED["age"]}}, "also take in 'diagnosis'"),
    ],
)
def test_a_job_that_does_not_fit_the_shares_is_refused(changes, cause):
    with pytest.raises(InputError, match=cause):
        run_job({**KNN, **changes}, {"north": knn.mixed_table(9)}, stored_for={"north": KNN})


def test_the_stored_format_is_version_one():
    """Servers keep shares across releases. If this changes, so must `Manifest.version`."""
    columns = {"ward": {"values": ["a", "b"]}, "age": {"range": [0, 10], "step": 1}}
    job = load_job({"algorithm": "knn", "id": "id", "neighbours": 1, "columns": columns})
    table = pa.table({"id": ["x"], "ward": ["b"], "age": [3]})
    arrays = splitting.prepare(MemoryTable(table, job), job, ["avf", "knn-query"]).arrays
    assert {part.dtype for key, part in arrays.items() if key[1] != "tallies"} == {np.dtype("<u4")}
    for form in ("knn", "knn-query"):
        assert arrays[form, "ids"].tobytes() == b"x".ljust(64)
        assert arrays[form, "points"].ravel().tolist() == [3, 0, 0, 1, 0, 0, 3**2 + 10**2 // 2]
    assert arrays["knn", "bounds"].tolist() == [201, 0]
    assert arrays["counts", "codes"][:, :2].tolist() == [[1, 4], [4609, 15_364]]
    assert np.flatnonzero(arrays["counts", "tallies"]).tolist() == [1, 4 + 4609]


@pytest.mark.parametrize("limit", ["MOST_ROWS", "MOST_VALUES"])
@pytest.mark.parametrize("job", [KNN, {"epsilon": 1.0, "columns": COUNTED}], ids=["knn", "avf"])
def test_a_table_past_a_limit_is_refused(job, limit, monkeypatch):
    monkeypatch.setattr(splitting, limit, 50)
    with pytest.raises(InputError, match="the limits are"):
        run_job(job, {"north": knn.mixed_table(60)})


@each_source
@pytest.mark.parametrize("owners", [1, 3])
def test_knn_outliers_match_brute_force(dealer, owners):
    table = knn.mixed_table(120, seed=owners)
    ran = run_job(KNN, horizontal.dealt(table, owners), dealer=dealer)
    knn.assert_outliers(ran.ids, table, knn.MIXED, 4, 3)


def test_knn_goes_on_past_the_rows_that_an_owner_ranked(monkeypatch):
    """South's far rows look unusual at home, but each has a twin at north."""
    monkeypatch.setattr(splitting, "_LEAST_RANKED", 8)
    random = np.random.default_rng(0)
    far, near = random.integers(0, 256, (60, 3)), random.integers(100, 110, (50, 3))
    table, columns = knn.numeric_table(np.vstack([far, far, near, [[100, 100, 120]]]))
    job = {"algorithm": "knn", "id": "id", "top": 2, "neighbours": 1, "columns": columns}
    tables = {"north": table[:59], "south": table[60:], "east": table[59:60], "west": table[:0]}
    ran = run_job(job, tables)
    assert "r170" in ran.ids
    knn.assert_outliers(ran.ids, table, columns, 2, 1)


@each_source
@pytest.mark.parametrize(
    "columns", [knn.MIXED, ["age", "dose", "ward", "note"]], ids=["trees", "flat"]
)
def test_queries_match_brute_force(dealer, columns):
    columns = {name: knn.MIXED[name] for name in columns}
    table, queries = knn.mixed_table(150), knn.mixed_table(4, seed=1, prefix="q")
    tables = {**horizontal.dealt(table, 2), "east": table[:0], "asker": queries}
    answer = run_job({**QUERY, "columns": columns}, tables, dealer=dealer).outcomes["asker"].kept
    found = {query: [row.id for row in rows] for query, rows in answer.neighbours.items()}
    knn.assert_nearest(found, queries, table, columns, 5)
    for row in (row for rows in answer.neighbours.values() for row in rows):
        assert row.party == ("north", "south")[int(row.id[1:]) % 2]


@each_source
@pytest.mark.parametrize("columns", [knn.MIXED, ["age", "ward"]], ids=["trees", "flat"])
def test_within_gives_one_bit_a_query(dealer, columns):
    columns = {name: knn.MIXED[name] for name in columns}
    table, queries = knn.mixed_table(80), knn.mixed_table(9, seed=1, prefix="q")
    fifth = knn.squared_neighbours(knn.encoded(table, columns), 5, knn.encoded(queries, columns))
    within = float(np.median(fifth[:, -1])) + 1e-7
    job, tables = (
        {**QUERY, "columns": columns, "within": within},
        {"north": table, "asker": queries},
    )
    answer = run_job(job, tables, dealer=dealer).outcomes["asker"].kept
    assert answer.unusual == queries["id"].filter(fifth[:, -1] > within).to_pylist()
    assert answer.neighbours is None


def test_no_rows_or_no_queries_give_an_empty_answer():
    some, none = knn.mixed_table(2), knn.mixed_table(2)[:0]
    assert run_job(QUERY, {"north": some, "asker": none}).outcomes["asker"].kept.neighbours == {}
    answer = run_job(QUERY, {"north": none, "asker": some}).outcomes["asker"].kept
    assert answer.neighbours == {"r0": [], "r1": []}
