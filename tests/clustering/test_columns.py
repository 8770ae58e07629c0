import math
import runpy
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.datasets import make_blobs

from oddfellows import DPDBSCAN, InputError, RefusedError
from oddfellows.algorithms.clustering import columns, models, sampling
from oddfellows.algorithms.counting import pooling
from oddfellows.algorithms.job import load_job
from oddfellows.algorithms.plan import make_plan
from oddfellows.cli import main
from oddfellows.mpc.memory import MemoryNetworks
from support.cluster import Cluster
from support.data import ROOT
from support.horizontal import dealt, flagged, ids, run_job, scores
from support.openings import recorded_openings

OF = {"x": [0, 10], "y": [0, 10]}
LOCAL = {"cluster": "dbscan", "of": OF, "radius": 0.6, "min_samples": 20}
JOINT = {**LOCAL, "scope": "joint"}
SPARSE = {**LOCAL, "of": {"x": [-1e4, 1e4], "y": [-1e4, 1e4]}}
DPM = {"cluster": "dpm", "of": OF}
KINDS = {"local": LOCAL, "joint": JOINT, "sparse": SPARSE, "dpm": DPM}
STRAYS = [[1.5, 8.5], [8.5, 1.5], [1, 9]]


def job(column, epsilon=math.inf, **settings):
    own = {} if math.isinf(epsilon) else {"epsilon": epsilon / 2}
    return {
        "id": "id",
        "top": 3,
        "epsilon": epsilon,
        "columns": {"place": own | column},
        **settings,
    }


def table(rows=6000):
    """Two squares on a diagonal. The first rows lie off it."""
    random = np.random.default_rng(0)
    points = random.uniform(1, 3, (rows, 2)) + 6 * random.integers(2, size=(rows, 1))
    points[:3] = STRAYS
    return pd.DataFrame({"id": ids(rows).to_pylist(), "x": points[:, 0], "y": points[:, 1]})


def one_map(outcomes):
    (text,) = {o.kept.cluster_models["place"] for name, o in outcomes.items() if name != "hub"}
    return text


@pytest.mark.parametrize("kind", ["local", "joint", "sparse"])
@pytest.mark.parametrize("sites", [1, 4])
def test_without_noise_dbscan_equals_the_fit_on_the_pooled_table(kind, sites):
    points = make_blobs(2000, centers=4, cluster_std=0.5, center_box=(1, 9), random_state=0)[0]
    frame = pd.DataFrame({"id": ids(2000).to_pylist(), "x": points[:, 0], "y": points[:, 1]})
    pooled = DPDBSCAN(epsilon=math.inf, radius=0.6, min_samples=20, bounds=KINDS[kind]["of"])
    labels = pooled.fit_predict(frame[["x", "y"]])
    outcomes = run_job(job(KINDS[kind], cutoff="site"), dealt(frame, sites))
    assert one_map(outcomes) == pooled.to_json()
    assert scores(outcomes) == dict(
        zip(frame["id"], -np.bincount(labels + 1)[labels + 1], strict=True)
    )


@pytest.mark.parametrize("kind", KINDS)
def test_with_noise_every_site_has_one_map_and_the_strays_are_found(kind):
    tables = dealt(table(), 3) | {"west": pa.table(table())[:0]}
    outcomes = run_job(job(KINDS[kind], 8.0), tables, helpers=["hub"], collusion=1)
    assert outcomes["north"].published.cluster_models == {"place": one_map(outcomes)}
    assert not outcomes["hub"].kept.cluster_models
    if kind != "dpm":  # Whose smallest clusters may by chance be rarer still.
        assert flagged(outcomes) == {"r0", "r1", "r2"}


def test_dpm_marks_rows_far_from_every_sites_centres():
    outcomes = run_job(job(DPM), dealt(table(), 3))
    assert models.from_json(one_map(outcomes)).predict(np.array(STRAYS)).tolist() == [-1] * 3
    assert flagged(outcomes) == {"r0", "r1", "r2"}


@pytest.mark.parametrize("algorithm", ["hbos", "ecod", "subspace"])
def test_other_detectors_take_a_cluster_column_beside_plain_ones(algorithm):
    settings = job(LOCAL, algorithm=algorithm)
    settings["columns"]["x"] = {"range": [0, 10]}
    assert flagged(run_job(settings, dealt(table(), 2))) >= {"r0", "r1"}


def test_a_joint_grid_is_opened_once_with_one_sample_of_noise(monkeypatch):
    monkeypatch.delattr(sampling, "laplace")
    scales, release = [], pooling.release

    def recorded(engine, parties, counting, cells, scale):
        scales.extend([scale] * (engine.me == "north"))
        return release(engine, parties, counting, cells, scale)

    monkeypatch.setattr(pooling, "release", recorded)
    settings = job({**JOINT, "radius": 0.2, "epsilon": 0.25}, 1.0, cutoff="site")
    with recorded_openings() as log:
        run_job(settings, dealt(pa.table(table())[:0], 3), collusion=1)
    grid, _counts = (opening.value for opening in log if opening.member == "north")
    assert scales == [4, Fraction(4, 3)]
    assert grid.view(np.int64).var() == pytest.approx(31.8, rel=0.3)


@pytest.mark.parametrize("kind", ["local", "joint"])
def test_the_sizes_of_a_sites_messages_hide_its_rows(kind):
    def sizes(rows):
        networks = MemoryNetworks(["north", "south"], record=True)
        run_job(job(KINDS[kind], cutoff="site"), dealt(table(rows), 2), networks=networks)
        return [
            len(message.payload) for message in networks.transcript if message.sender == "south"
        ]

    assert sizes(2000) == sizes(6000)


def test_blank_and_unreadable_cells_have_codes_of_their_own():
    frame = table().astype(str)
    frame.loc[3:4, "x"], frame.loc[5, "y"] = "", "what"
    (counts,) = run_job(job(LOCAL), dealt(frame, 2))["north"].kept.histograms
    assert counts.labels == ["cluster 0", "cluster 1", "(no cluster)", "(other)", "(missing)"]
    assert counts.counts[2:] == [3, 1, 2]


def test_a_column_keeps_its_largest_clusters():
    spots = np.repeat(np.r_[np.arange(300) * 10.0, 2991], 9)
    column = {"cluster": "dbscan", "of": {"x": [0, 3000]}, "radius": 1, "min_samples": 3}
    outcomes = run_job(job(column), dealt({"id": ids(len(spots)), "x": spots}, 1))
    model = models.from_json(one_map(outcomes))
    assert len(columns.labels(model)) == columns.MOST_CODES
    assert model.predict(np.array([[2990.0], [2980]])).tolist() == [252, -1]


def test_the_plan_states_the_cost_and_who_learns_what():
    declared = {"a": {**DPM, "epsilon": 0.1}, "b": {**DPM, "epsilon": 0.2, "delta": 2e-7}}
    settings = {"epsilon": 1.0, "columns": declared | {"c": {**JOINT, "epsilon": 0.3}}}
    terms = make_plan(load_job(settings), ("north", "south"), ("hub",)).terms
    assert (terms.costs["south"].epsilon, terms.costs["south"].delta) == (1, Fraction(12, 10**7))
    learns = {member: "\n".join(facts) for member, facts in terms.disclosed.items()}
    assert (
        "each site's centres for 'a', and so its row count, with noise (ε = 0.1, δ = 1e-06)"
        in learns["north"]
    )
    assert "each cell in the grid of 'c', with noise (ε = 0.3)" in learns["south"]
    assert "the clusters of 'b'" in learns["coordinator"]
    assert "each site's" not in learns["south"] + learns["coordinator"] + learns["hub"]


@pytest.mark.parametrize(
    ("column", "settings", "cause"),
    [
        (LOCAL, {"epsilon": 1.0}, "needs a finite `epsilon`"),
        ({**LOCAL, "epsilon": 1.0}, {"epsilon": 1.0}, "leaves nothing"),
        ({**JOINT, "radius": 0.01}, {"epsilon": math.inf}, "at most 262,144 cells"),
        ({**LOCAL, "radius": 1e-12}, {"epsilon": math.inf}, "'place': the grid would have more"),
        ({**LOCAL, "of": {name: [0, 1] for name in "abcdef"}}, {"epsilon": math.inf}, "at most 5"),
        ({**DPM, "epsilon": 1.0}, {"partition": "vertical"}, "`epsilon` does not apply"),
        (JOINT, {"partition": "vertical"}, "`scope` does not apply"),
    ],
)
def test_a_column_that_does_not_fit_is_refused_by_the_plan(column, settings, cause):
    with pytest.raises(InputError, match=cause):
        make_plan(load_job({"id": "id", "columns": {"place": column}, **settings}), ("a", "b"))


def test_real_nodes_charge_the_ledger_score_new_rows_and_draw_the_clusters(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr("signal.signal", lambda number, handler: None)
    paths = {name: tmp_path / f"{name}.csv" for name in ("north", "south")}
    for name, rows in dealt(table(), 2).items():
        rows.to_pandas().to_csv(paths[name], index=False)
    settings = job(DPM, 4.0, dataset="admissions")
    settings["columns"]["spot"] = {**JOINT, "epsilon": 1.0}
    policy = {"columns": ["id", "x", "y"], "algorithms": ["avf"], "budget": 10.0, "exact_jobs": 9}
    with Cluster(tmp_path, paths, policy | {"delta_budget": 1.5e-6}) as cluster:
        job_id = cluster.run(settings).job
        with pytest.raises(RefusedError, match="delta_budget"):
            cluster.run(settings)
        spent = cluster.site("south").ledger.spent("admissions")
    assert (spent.epsilon, spent.delta) == (4, Fraction(1, 10**6))

    site, out = str(tmp_path / "south"), tmp_path / "out"
    assert main(["party", "results", site, job_id, "--out", str(out)]) == 0
    assert (out / "report.html").read_text().count('<figure class="clusters">') == 2
    capsys.readouterr()
    assert main(["party", "score", site, job_id, str(paths["south"])]) == 0
    assert capsys.readouterr().out == (out / "scores.csv").read_text()


def test_the_example_finds_with_a_cluster_column_what_plain_columns_miss():
    example = runpy.run_path(str(ROOT / "examples" / "cluster_column.py"))
    tables = {name: example["hospital"](name) for name in example["MIX_UPS"]}

    def found(declared):
        settings = {**example["JOB"], "columns": {"ward": {"values": example["WARDS"]}, **declared}}
        return sum("mix-up" in id for id in flagged(run_job(settings, tables, collusion=1)))

    assert found(example["PLAIN"]) == 0
    assert found(example["CLUSTERED"]) >= 4
