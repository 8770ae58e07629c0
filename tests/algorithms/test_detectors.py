"""Detectors, cutoffs, and what a result tells its owner."""

import math
import re
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

from oddfellows.algorithms import detectors
from oddfellows.algorithms.counting import coding, cutoffs
from oddfellows.algorithms.counting.rescoring import rebuild, rescore
from oddfellows.algorithms.job import load_job
from oddfellows.algorithms.outcome import Kept
from oddfellows.algorithms.plan import make_plan
from oddfellows.mpc.errors import InputError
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
    plain_avf,
    run_job,
    scores,
)
from support.tables import MemoryTable

EVERY = pytest.mark.parametrize("algorithm", detectors.names())
NUMERIC = pytest.mark.parametrize("algorithm", ["hbos", "ecod", "subspace"])


def run(job, table, parties=3):
    return run_job(job, dealt(table, parties), collusion=min(1, parties - 1))


def notes(outcomes):
    return " ".join(note for outcome in outcomes.values() for note in outcome.kept.notes)


def rescored(job, kept, table):
    job = load_job(job)
    batches = rescore(
        job, Kept.model_validate_json(kept.model_dump_json()), MemoryTable(table, job)
    )
    return {row["id"]: row["score"] for batch in batches for row in batch.to_pylist()}


def mixed(algorithm, rows=3000, **settings):
    """A job and a table with every kind of column, and cells that fit none of them."""
    random, table = np.random.default_rng(1), measurements(rows, planted=10)
    job = numeric_job(table, algorithm, **settings)
    job["columns"] |= {
        "x0": {"range": [-60, 60]},
        "x1": {"range": [-3, 3], "bins": 7},
        "amount": {"range": [0, 1e6], "scale": "log"},
        "ward": {"values": list("abcdefgh")},
        "code": {"buckets": 50},
    }
    amounts = random.lognormal(5, 2, rows).round(2).astype(str).tolist()
    amounts[20:25] = ["", "n/a", "inf", "-5", "nan"]
    wards = random.choice([*"aaaabbbcdefgh", "", "?"], rows)
    extra = {"amount": amounts, "ward": wards, "code": random.integers(0, 99, rows)}
    return job, pa.table({**table.to_pydict(), **extra})


@EVERY
def test_without_noise_the_split_changes_nothing(algorithm):
    job, table = mixed(algorithm, epsilon=math.inf)
    split, pooled = run(job, table), run(job, table, parties=1)
    assert scores(split) == scores(pooled)
    assert_top(flagged(split), scores(pooled), 10)
    lowest = -detectors.find(algorithm).bound(len(job["columns"]), len(table))
    unit = detectors.find(algorithm).UNIT
    assert lowest <= min(scores(split).values()) * unit <= max(scores(split).values()) <= 0


@EVERY
def test_a_row_scores_the_same_alone_shuffled_and_later(algorithm):
    job, table = mixed(algorithm)
    bounds = {"x2": [-7, 7], "x3": [-7, 7]}
    job["columns"]["place"] = {"cluster": "dpm", "of": bounds, "epsilon": 0.3}
    outcomes = run(job, table)
    kept, expected = outcomes["south"].kept, scores(outcomes)
    assert rescored(job, kept, table.take(np.random.default_rng(0).permutation(3000))) == expected
    for row in (0, 21, 2999):
        assert rescored(job, kept, table[row : row + 1]) == {f"r{row}": expected[f"r{row}"]}
    assert all(found.score == expected[found.id] for found in kept.outliers)
    assert rescored(job, kept, table[:0]) == {}


def test_rescoring_refuses_counts_that_are_not_the_jobs():
    table = categories(50)
    job = avf_job(table)
    kept = run(job, table)["north"].kept
    with pytest.raises(InputError, match="no pooled counts"):
        rescored(job, Kept(), table)
    with pytest.raises(InputError, match="stored counts"):
        rescored(job, Kept(histograms=kept.histograms[::-1]), table)


@NUMERIC
@pytest.mark.parametrize(("unit", "slack"), [(1e-9, 1), (1e12, 1), (1, 10)])
def test_planted_outliers_are_found_in_any_unit_and_in_a_loose_range(algorithm, unit, slack):
    table = measurements(20_000, planted=10).to_pydict()
    table |= {name: np.multiply(table[name], unit) for name in table if name != "id"}
    job = numeric_job(table, algorithm, top=40)
    for column in job["columns"].values():
        column["range"] = [end * slack for end in column["range"]]
    assert {f"r{row}" for row in range(10)} <= flagged(run(job, table))


def test_only_subspace_sees_a_rare_combination_of_usual_values():
    random = np.random.default_rng(0)
    values = random.normal(size=5000) + 0.2 * random.normal(size=(3, 5000))
    values[:, :25] = [[1], [-1], [0]]
    table = {"id": ids(5000), **dict(zip("abc", values, strict=True))}

    def area(outcomes):
        found = scores(outcomes)
        return roc_auc_score(np.arange(5000) < 25, [found[f"r{row}"] for row in range(5000)])

    outcomes = run(numeric_job(table, "subspace", epsilon=math.inf, top=400), table)
    assert (
        area(outcomes) > 0.9 > 0.7 > area(run(numeric_job(table, "hbos", epsilon=math.inf), table))
    )
    (first,) = [found for found in outcomes["north"].kept.outliers if found.id == "r0"]
    assert first.reasons[-1].column == "a × b × c"
    assert first.reasons[-1].frequency < 0.02


def test_hbos_and_ecod_follow_their_formulas_at_the_centre_of_a_bin():
    counts = np.array([5, 60, 30, 5])
    table = {"id": ids(100), "x": np.repeat([0.5, 1.5, 2.5, 3.5], counts)}
    job = {"id": "id", "epsilon": math.inf, "columns": {"x": {"range": [0, 4], "bins": 4}}}
    tails = np.array([5, 65, 35, 5]) ** 0.7 * np.array([100, 95, 35, 5]) ** 0.3
    for algorithm, expected in [("hbos", counts + 0.1 * 100 / 8), ("ecod", tails)]:
        found = scores(run({**job, "algorithm": algorithm}, table))
        at_centres = [found[f"r{row}"] for row in (0, 5, 65, 95)]
        assert at_centres == pytest.approx(-np.log1p(expected), abs=0.005)


def test_a_log_scale_finds_an_amount_that_is_too_small():
    amounts = np.random.default_rng(0).lognormal(8, 1, 2000)
    table = {"id": ids(2000), "amount": [0.02, *amounts[1:]]}
    for scale, found in [("log", True), ("linear", False)]:
        columns = {"amount": {"range": [0, 1e6], "scale": scale}}
        job = {"algorithm": "hbos", "id": "id", "epsilon": math.inf, "top": 3, "columns": columns}
        assert ("r0" in flagged(run(job, table))) == found


@EVERY
@pytest.mark.parametrize("epsilon", [1.0, math.inf])
@pytest.mark.parametrize("columns", ["a", "ab"])
def test_a_constant_table_gives_finite_scores_and_a_warning(algorithm, epsilon, columns):
    table = {"id": ids(300), **{name: [7.0] * 300 for name in columns}}
    job = numeric_job(table, algorithm, epsilon=epsilon)
    outcomes = run(job, table)
    (score,) = set(scores(outcomes).values())
    assert math.isfinite(score)
    assert len(flagged(outcomes)) == 10
    assert "Ties decided" in notes(outcomes)
    assert "clean data too" in notes(outcomes)


@EVERY
@pytest.mark.parametrize("epsilon", [1e-6, 1e300, math.inf])
def test_tables_without_rows_give_no_outliers(algorithm, epsilon):
    job, table = mixed(algorithm, rows=30, epsilon=epsilon)
    assert flagged(run(job, table[:0])) == set()


def test_a_finding_gives_its_reasons_and_its_rank_alone():
    north = {"id": ids(50), "ward": ["renal"] * 47 + ["burns"] * 2 + ["trauma"], "sex": ["f"] * 50}
    south = {"id": [f"s{row}" for row in range(50)], "ward": ["trauma"] * 50, "sex": ["f"] * 50}
    job = avf_job(north, top=2)
    outcomes = run_job(job, {"north": north, "south": south})
    first, _ = outcomes["north"].kept.outliers
    assert (first.id, first.score, first.rank_alone, first.borderline) == ("r47", -102, 2, False)
    reasons = [(reason.column, reason.value, reason.frequency) for reason in first.reasons]
    assert reasons == [("ward", "burns", 0.02), ("sex", "f", 1)]


def test_rank_alone_is_the_rank_by_the_sites_own_counts():
    table = categories(5000)
    tables = dealt(table, 2)
    for name, outcome in run_job(avf_job(table, epsilon=1.0, top=30), tables).items():
        alone = plain_avf(tables[name])
        for found in outcome.kept.outliers:
            assert found.rank_alone == 1 + sum(score > alone[found.id] for score in alone.values())


def test_a_close_call_is_borderline_and_a_clear_one_is_not():
    values = ["usual"] * 3000 + [f"v{row}" for row in range(60)]
    table = {"id": ids(3060), "a": values, "b": ["usual"] * 3059 + ["odd"]}
    clear, *close = run(avf_job(table, epsilon=0.2, top=30), table, 1)["north"].kept.outliers
    assert (clear.id, clear.borderline) == ("r3059", False)
    assert any(found.borderline for found in close)


def test_a_result_says_when_epsilon_was_too_small():
    table = categories(20_000)
    assert "too small" not in notes(run(avf_job(table, epsilon=1.0), table))
    assert "Epsilon 0.001 is too small" in notes(run(avf_job(table, epsilon=0.001), table))


def test_columns_that_epsilon_cannot_pay_for_are_named():
    table = measurements(100, columns=100)
    outcomes = run(numeric_job(table, "ecod"), table)
    counted = {histogram.column for histogram in outcomes["north"].kept.histograms}
    named = re.findall(r"x\d+", " ".join(outcomes["north"].published.notes))
    assert named
    assert set(named) == set(table.column_names[1:]) - counted


def test_the_site_cutoff_flags_each_sites_own_top():
    table = categories(900)
    tables = {"a": table[:500], "b": table[500:897], "c": table[897:]}
    outcomes = run_job(avf_job(table, epsilon=1.0, cutoff="site"), tables, collusion=1)
    for name, outcome in outcomes.items():
        assert_top(flagged({name: outcome}), scores({name: outcome}), 10)


@EVERY
def test_the_private_cutoff_flags_about_k_of_the_highest(algorithm):
    table = measurements(20_000)
    outcomes = run(numeric_job(table, algorithm, cutoff="private", top=200, epsilon=2.0), table)
    found, every = flagged(outcomes), scores(outcomes)
    assert 80 < len(found) < 320
    assert min(every[id] for id in found) >= sorted(every.values())[-800]


def test_the_private_cutoff_still_flags_when_all_rows_tie():
    table = {"id": ids(9000), "a": ["same"] * 9000}
    outcomes = run(avf_job(table, epsilon=2.0, cutoff="private", top=200), table)
    assert 80 < len(flagged(outcomes)) < 320
    assert "Ties decided" in notes(outcomes)


def test_the_private_cutoff_holds_at_the_least_epsilon_that_it_accepts():
    job, table = mixed("hbos", rows=5000, epsilon=math.inf)
    outcomes = run(job, table, 1)
    model = rebuild(load_job(job), {}, outcomes["north"].kept.histograms)
    rows = coding.read(MemoryTable(table, load_job(job), 5000), load_job(job).columns)
    own = np.sort(model.scores(coding.codes_of(next(iter(rows)))))
    random, top, sizes = np.random.default_rng(0), 100, []
    scale = float(cutoffs.HISTOGRAMS / Fraction(cutoffs.LEAST, top))

    def release(edges):
        exact = np.diff(np.searchsorted(own, edges), prepend=0, append=len(own))
        return exact, exact + random.laplace(0, scale, len(exact)).round().astype(int)

    for _ in range(2000):
        coarse = cutoffs.coarse_edges(model)
        fine = cutoffs.fine_edges(model, coarse, release(coarse)[1], top)
        sizes.append(cutoffs.flagged(*release(fine), top))
    assert min(sizes) > 0
    assert np.mean(np.abs(np.array(sizes) - top) < top / 2) > 0.9


def test_a_swamped_private_cutoff_is_refused_with_settings_that_work():
    def plan(**settings):
        job = avf_job(categories(9), **{"cutoff": "private", "epsilon": 0.7, "top": 11, **settings})
        return make_plan(load_job(job), ("a", "b"))

    with pytest.raises(InputError, match="swamp a top of 11") as refusal:
        plan()
    top, epsilon = re.findall(r"= ([\d.]+)`", refusal.value.hint)
    assert plan(top=int(top)) and plan(epsilon=float(epsilon))
    with pytest.raises(InputError):
        plan(top=int(top) - 1)


@NUMERIC
def test_several_releases_still_take_at_most_100_rounds(algorithm):
    job, table = mixed(algorithm)
    tables = dealt(table, 2)
    networks = MemoryNetworks(tables)
    run_job(job, tables, networks=networks)
    assert max(networks[name].traffic.rounds for name in tables) <= 100
