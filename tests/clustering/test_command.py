import json
import math
import stat
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.datasets import make_blobs

from oddfellows import DPDBSCAN, DPM
from oddfellows.algorithms.clustering import drawing
from oddfellows.cli import main

POINTS = make_blobs(3000, centers=[[2, 2], [8, 8]], cluster_std=0.4, random_state=0)[0].round(3)
FRAME = pd.DataFrame(
    {"id": [f"r{row}" for row in range(3000)], "x": POINTS[:, 0], "y": POINTS[:, 1]}
)
DPM_OPTIONS = "--method dpm --bounds x,y=0:10"
DBSCAN_OPTIONS = "--method dbscan --bounds x=0:10 --bounds y=0:10 --radius 0.4"


@pytest.fixture
def cluster(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda number, handler: None)
    FRAME.to_csv("table.csv", index=False)

    def run(options, source="table.csv", status=0):
        assert main(["cluster", source, *options.split()]) == status
        return capsys.readouterr()

    return run


def labels(folder="clusters"):
    return pd.read_csv(Path(folder, "labels.csv"))


def test_it_says_which_files_may_be_shared(cluster):
    shareable, private = cluster(f"{DBSCAN_OPTIONS} --id id").out.split("May not be shared")
    assert "ε = 1" in shareable
    assert all(name in shareable and name not in private for name in ("model.json", "model.png"))
    for name in ("labels.csv", "points.png"):
        assert name in private
        assert stat.S_IMODE(Path("clusters", name).stat().st_mode) == 0o600
    assert labels()["id"].tolist() == FRAME["id"].tolist()


@pytest.mark.parametrize(
    ("options", "estimator"), [(DPM_OPTIONS, DPM()), (DBSCAN_OPTIONS, DPDBSCAN(radius=0.4))]
)
def test_without_noise_it_equals_the_estimator_and_shares_nothing(cluster, options, estimator):
    summary = json.loads(cluster(f"{options} --epsilon inf --json").out)
    estimator.set_params(epsilon=math.inf, bounds=(0, 10)).fit(FRAME[["x", "y"]])
    assert labels()["cluster"].tolist() == estimator.labels_.tolist()
    assert Path("clusters/model.json").read_text().strip() == estimator.to_json()
    assert (summary["epsilon"], summary["shareable"], len(summary["private"])) == (None, [], 4)


def test_a_shared_model_labels_other_rows_and_its_picture_shows_none_of_them(cluster):
    cluster(DPM_OPTIONS)
    FRAME[:50].rename(columns=str.upper).to_csv("few.csv", sep=";", decimal=",", index=False)
    cluster("--model clusters/model.json --out few", "few.csv")
    assert labels("few").equals(labels()[:50])
    assert Path("few/model.png").read_bytes() == Path("clusters/model.png").read_bytes()


@pytest.mark.parametrize("options", [DPM_OPTIONS, DBSCAN_OPTIONS])
@pytest.mark.parametrize(
    ("lines", "rows", "missing", "outside"),
    [([], 0, 0, 0), (["1,"], 1, 1, 0), (["-5,3"], 1, 0, 1), (["3,3"] * 50 + ["3,what"], 51, 1, 0)],
    ids=["empty", "missing", "outside", "constant"],
)
def test_any_table_gives_a_model(cluster, options, lines, rows, missing, outside):
    Path("odd.csv").write_text("\n".join(["x,y", *lines, ""]))
    summary = json.loads(cluster(f"{options} --json", "odd.csv").out)
    assert (summary["rows"], summary["missing"], summary["outside"]) == (rows, missing, outside)
    assert len(labels()) == rows
    assert all(Path(name).stat().st_size for name in summary["shareable"] + summary["private"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--method dpm", "--bounds is missing"),
        ("--bounds x=0:1", "--method is missing"),
        ("--method dpm --bounds 0:1", "NAME=LOW:HIGH"),
        ("--method dpm --bounds x=0", "NAME=LOW:HIGH"),
        ("--method dpm --bounds x=1:0", "lower one first"),
        ("--method dpm --bounds x,X=0:1", "named twice"),
        (f"{DPM_OPTIONS} --radius 1", "--radius does not apply"),
        (f"{DPM_OPTIONS} --epsilon nan", "epsilon"),
        (f"{DBSCAN_OPTIONS} --delta 0.1", "--delta does not apply"),
        ("--method dbscan --bounds x=0:1", "needs --radius"),
        ("--method dbscan --bounds x=0:1 --radius 0", "radius must be a positive"),
        ("--method dbscan --bounds a,b,c,d,e,f=0:1 --radius 1", "at most 5 columns, found 6"),
        ("--method dbscan --bounds x,y=0:1e12 --radius 1", "more than 2^62 cells"),
        ("--model table.csv --epsilon 1", "--epsilon does not apply"),
        ("--model table.csv", "not a valid cluster model"),
    ],
)
def test_a_bad_option_is_refused_before_the_table_is_read(cluster, options, cause):
    assert cause in cluster(options, "absent.csv", status=2).err
    assert not Path("clusters").exists()


@pytest.mark.parametrize("column", ["id", "z"])
def test_a_column_of_text_or_an_absent_one_is_named(cluster, column):
    assert f"'{column}'" in cluster(f"--method dpm --bounds x,{column}=0:1", status=2).err


@pytest.mark.parametrize("columns", [1, 2, 3])
@pytest.mark.parametrize("side", [10, 1e4])
def test_a_picture_puts_clusters_where_they_are(columns, side):
    table = make_blobs(5000, centers=[[3, 7, 5][:columns]], cluster_std=0.3, random_state=0)[0]
    fit = DPDBSCAN(epsilon=math.inf, radius=0.3, bounds=(0, side)).fit(table)
    axes = Figure().subplots()
    drawing.draw(fit.model_, axes)
    (image,) = axes.images
    left, right, bottom, top = image.get_extent()
    painted = image.get_array()[..., 3] > 0
    up, across = (np.argwhere(painted).mean(axis=0) + 0.5) / painted.shape
    middle = [left + across * (right - left), bottom + up * (top - bottom)]
    assert middle == pytest.approx([3, 7 if columns > 1 else 0.5], abs=0.2)
