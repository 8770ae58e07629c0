"""The noise that horizontal jobs add, and all that they open."""

from collections import Counter
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

from oddfellows.algorithms.counting import pooling, release
from oddfellows.algorithms.counting.budget import MOST_NOISE
from oddfellows.algorithms.job import load_job
from oddfellows.algorithms.plan import COORDINATOR, Cost, make_plan
from oddfellows.mpc.errors import InputError, TableError
from oddfellows.mpc.laplace import noise_bound
from oddfellows.mpc.memory import MemoryNetworks
from support.horizontal import (
    assert_top,
    avf_job,
    categories,
    dealt,
    flagged,
    ids,
    measurements,
    numeric_job,
    run_job,
    scores,
)
from support.openings import recorded_openings
from support.tables import MemoryTable

GRID = {"cluster": "dbscan", "of": {"x": [0, 9]}, "radius": 1.0, "min_samples": 5}
JOINT = {**GRID, "scope": "joint", "epsilon": 0.1}

RARELY = 1e-7


@pytest.mark.parametrize(("parties", "collusion"), [(1, None), (2, None), (5, None), (5, 1)])
def test_counts_carry_the_noise_of_one_curator(parties, collusion):
    table = pa.table({"a": [0] * 50, "b": [0] * 50})
    columns = {name: {"values": list(range(1000))} for name in "ab"}
    job = {"epsilon": 2.0, "cutoff": "site", "columns": columns}
    histograms = run_job(job, dealt(table, parties), collusion=collusion)["north"].kept.histograms
    noise = np.array([histogram.counts for histogram in histograms])
    noise[:, 0] -= 50
    assert [histogram.noise_scale for histogram in histograms] == [1, 1]
    seen = np.bincount(noise.reshape(-1).clip(-4, 4) + 4)
    expected = np.diff([0, *stats.dlaplace(1).cdf(np.arange(-4, 4)), 1]) * noise.size
    assert stats.chisquare(seen, expected).pvalue > RARELY


@pytest.mark.parametrize("cutoff", ["exact", "private", "site"])
@pytest.mark.parametrize("algorithm", ["avf", "hbos", "ecod", "subspace"])
def test_what_was_drawn_adds_up_to_exactly_epsilon(algorithm, cutoff, monkeypatch):
    """A release costs the cells that one row moves, over the scale that the sampler was given."""
    scales, moved = [], []
    real_draw, real_sum = release.discrete_laplace, release.secure_sum

    def draw(engine, scale, cells, width):
        if engine.me == "single":
            scales.append((scale, cells))
        return real_draw(engine, scale, cells, width)

    def add(engine, owners, mine, shape, width):
        if engine.me == "single":
            moved.append((int(np.abs(mine).sum()), len(mine)))
        return real_sum(engine, owners, mine, shape, width)

    monkeypatch.setattr(release, "discrete_laplace", draw)
    monkeypatch.setattr(release, "secure_sum", add)
    table = measurements(4000)
    job = numeric_job(table, algorithm, epsilon=0.7, cutoff=cutoff, top=100)
    job["columns"]["x0"] = {"range": [-100, 100]}
    job["columns"]["x1"]["other"] = True
    bounds = {"x2": [-5, 5], "x3": [-5, 5]}
    place = {"cluster": "dbscan", "of": bounds, "radius": 1.0, "min_samples": 9}
    job["columns"]["place"] = {**place, "epsilon": 0.1, "scope": "joint"}
    extreme = pa.table({"id": ["z"], "x0": [1e300], "x1": ["?!"], "x2": [1.0], "x3": [1.0]})
    with recorded_openings() as log:
        run_job(job, {"many": table, "single": extreme, "none": table[:0]}, collusion=1)
    assert [cells for _, cells in scales] == [cells for _, cells in moved]
    spent = [cells / scale for (cells, _), (scale, _) in zip(moved, scales, strict=True)]
    assert sum(spent) == Fraction(7, 10)
    opened = [one for one in log if one.member == "single" and one.module == "release"]
    assert len(opened) == len(scales)


@pytest.mark.parametrize("reveal", ["owner", "counts", "ids"])
@pytest.mark.parametrize("collusion", [None, 1])
def test_only_what_the_design_lists_is_opened_or_published(collusion, reveal):
    table = categories(500)
    job = avf_job(table, epsilon=1.0, reveal=reveal)
    with recorded_openings() as log:
        outcomes = run_job(job, dealt(table, 3), ["hub"], collusion)
    parties = ("north", "south", "east")
    counts = [count for one in outcomes["north"].kept.histograms for count in one.counts]
    assert {opening.module for opening in log} == {"release", "select", "pooling"}
    for opening in log:
        if opening.module == "release":
            assert opening.to == parties
            assert opening.value.view(np.int64).tolist() == counts
        elif opening.module == "select":
            assert opening.to == parties[: 2 if collusion else 3]
            assert opening.value.dtype == bool
        else:
            won = len(outcomes[opening.member].kept.outliers)
            assert opening.to == (opening.member,)
            assert opening.value.tolist() == [1] * won + [0] * (10 - won)
    assert outcomes.pop("hub").published.model_dump(exclude_defaults=True) == {}
    for name, outcome in outcomes.items():
        own = sorted(found.id for found in outcome.kept.outliers)
        said = outcome.published.model_dump(exclude_defaults=True)
        allowed = {"outlier_count": len(own)} if reveal != "owner" else {}
        allowed |= {"outlier_ids": own} if reveal == "ids" else {}
        if name == "north":
            assert [count for one in said.pop("histograms") for count in one["counts"]] == counts
            assert not any("Ties" in note for note in said.pop("notes"))
        assert said == allowed


@pytest.mark.parametrize("cutoff", ["private", "site"])
def test_private_and_site_cutoffs_open_nothing_but_noisy_counts(cutoff):
    table = measurements(3000)
    job = numeric_job(table, "subspace", cutoff=cutoff, top=100)
    with recorded_openings() as log:
        outcomes = run_job(job, dealt(table, 2), ["dealer"], 1)
    assert {(one.module, one.to) for one in log} == {("release", ("north", "south"))}
    opened = np.concatenate([one.value.view(np.int64) for one in log if one.member == "south"])
    histograms = outcomes["north"].published.histograms
    assert opened.tolist() == [count for one in histograms for count in one.counts]
    assert all(one.noise_scale > 0 for one in histograms)
    assert make_plan(load_job(job), ("a", "b")).terms.costs["a"] == Cost(epsilon=Fraction(1))


def test_padding_never_wins_so_no_site_can_count_the_others_rows():
    table = categories(1000)
    with recorded_openings() as log:
        run_job(avf_job(table, epsilon=1.0), {"a": table[:2], "b": table[2:5]})
    assert {one.member: one.value.sum() for one in log if one.module == "pooling"} == {
        "a": 2,
        "b": 3,
    }


def test_messages_do_not_depend_on_how_many_rows_a_site_has():
    def sizes(first):
        tables = {"a": table[:first], "b": table[first:], "c": table[:0]}
        networks = MemoryNetworks(tables, record=True)
        run_job(avf_job(table, top=3), tables, collusion=1, networks=networks)
        return Counter((m.sender, m.receiver, m.lane, len(m.payload)) for m in networks.transcript)

    table = categories(2000)
    assert sizes(0) == sizes(2) == sizes(1000)


def test_ties_and_padding_do_not_show_in_the_opened_comparisons():
    def first_bits(table):
        with recorded_openings() as log:
            for _ in range(48):
                run_job(job, dealt(table, 2), ["dealer"], 1)
        return [one.value[:3] for one in log if one.module == "select" and one.member == "north"]

    job = {"epsilon": float("inf"), "top": 2, "columns": {"c": {"values": [1, 2, 3, 4]}}}
    for values in ([1] * 8, [1, 2, 2, 3, 3, 3, 4, 4, 4, 4], [1]):
        # Three shuffled keys that all differ fall in each of their six orders equally often.
        orders = Counter(map(bytes, first_bits(pa.table({"c": values}))))
        assert len(orders) <= 6
        assert stats.chisquare([*orders.values(), *[0] * (6 - len(orders))]).pvalue > RARELY


def test_a_table_that_cannot_be_read_spends_nothing(monkeypatch):
    def fail(table, encode):
        raise TableError("unreadable")

    monkeypatch.setattr(MemoryTable, "read", fail)
    table, commits = categories(10), []
    with pytest.raises(TableError):
        run_job(avf_job(table, epsilon=1.0), dealt(table, 2), commits=commits)
    assert commits == []


def test_terms_say_what_a_job_costs_and_who_learns_what():
    def terms(**settings):
        return make_plan(load_job(avf_job(categories(9), **settings)), ("a", "b"), ("h",)).terms

    assert terms(epsilon=0.1).costs == dict.fromkeys("ab", Cost(Fraction(1, 10), exact_jobs=1))
    assert terms().costs["a"] == Cost(exact_jobs=1, exact_counts=True)
    assert "exact pooled counts" in terms().disclosed[COORDINATOR][0]
    assert len(terms().disclosed[COORDINATOR]) == 1
    assert "id and owner" in terms(reveal="ids").disclosed[COORDINATOR][1]
    assert "own rows" in terms().disclosed["a"][1]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"epsilon": 1e-12}, "overflow"),
        ({"epsilon": 5e-324, "algorithm": "subspace"}, "overflow"),
        ({"columns": {"a": {"buckets": 262_143}}}, "262,145 cells"),
        ({"shuffle": "paillier", "top": 10_000}, "encryptions"),
        ({"columns": {f"k{at}": JOINT for at in range(9)}}, "9 joint cluster columns"),
    ],
)
def test_a_job_past_a_limit_is_refused_beforehand(settings, cause):
    with pytest.raises(InputError, match=cause):
        make_plan(load_job({**avf_job(categories(9), epsilon=1.0), **settings}), ("a", "b", "c"))


def test_the_least_epsilon_that_is_accepted_still_gives_exact_scores():
    table = pa.table({"id": ids(60), "c": np.arange(60) % 30})
    tries = (float(f"{digits}e-13") for digits in range(100, 1000))
    least = next(e for e in tries if noise_bound(1 / Fraction(str(e)), 32) <= MOST_NOISE)
    with pytest.raises(InputError, match="overflow"):
        make_plan(load_job(avf_job(table, epsilon=least - 1e-13)), ("a", "b"))
    outcomes = run_job(avf_job(table, epsilon=least), dealt(table, 2))
    counts = outcomes["north"].kept.histograms[0].counts
    assert scores(outcomes) == {f"r{row}": -counts[row % 30] for row in range(60)}
    assert_top(flagged(outcomes), scores(outcomes), 10)


def test_noise_of_either_sign_cannot_wrap_a_key(monkeypatch):
    async def noise(engine, scale, cells, width):
        return engine.constant([2**30 + 9, -(2**30) - 9, 0, 0], width)

    monkeypatch.setattr(release, "discrete_laplace", noise)
    table = pa.table({"id": ids(8), "c": [0, 1] * 4})
    outcomes = run_job(avf_job(table, epsilon=1.0, top=4), dealt(table, 2))
    assert flagged(outcomes) == {"r1", "r3", "r5", "r7"}


def test_scores_too_wide_for_the_ring_are_refused(monkeypatch):
    monkeypatch.setattr(pooling, "WIDEST_KEY", 8)
    table = pa.table({"id": ids(126), "c": [0] * 126})
    assert len(flagged(run_job(avf_job(table), dealt(table[:125], 2)))) == 10
    with pytest.raises(InputError, match="9 bits"):
        run_job(avf_job(table), dealt(table, 2))
