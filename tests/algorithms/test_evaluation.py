"""Accuracy against a column of known outliers."""

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

from oddfellows import evaluation
from oddfellows.algorithms.job import load_job
from oddfellows.mpc.errors import InputError
from oddfellows.party.sources import Source

JOB = {"id": "id", "top": 1, "epsilon": 1.0, "columns": {"ward": {"values": ["a", "b", "c"]}}}


def source(folder, name, rows):
    (folder / name).write_text("id,ward,Label\n" + "".join(f"{row}\n" for row in rows))
    return Source(source=str(folder / name))


def test_auc_agrees_with_scikit_learn_on_tied_scores():
    random = np.random.default_rng(0)
    scores, known = random.integers(0, 9, 500), random.random(500) < 0.2
    assert evaluation.auc(scores, known) == pytest.approx(roc_auc_score(known, scores))


def test_joint_scores_are_judged_beside_each_site_alone(tmp_path):
    north = ["1,a,0", "2,a,no", "3,a,0", "4,b,FALSE", "5,c,1", "6,c,Yes"]
    sources = {
        "north": source(tmp_path, "north.csv", north),
        "south": source(tmp_path, "south.csv", ["1,b,0", "2,b,0.0"]),
    }
    scores = {
        "north": pa.table({"id": list("654321"), "score": [-2.0, -2, -3, -3, -3, -3]}),
        "south": pa.table({"id": list("12"), "score": [-3.0, -3]}),
    }
    found = evaluation.evaluate(load_job(JOB), sources, "label", scores, {("north", "5")})
    assert found.sites["north"].model_dump() == {
        "rows": 6,
        "outliers": 2,
        "joint": {"auc": 1, "precision": 1},
        "alone": {"auc": 0.75, "precision": 0},
    }
    assert found.sites["south"].joint.auc is None
    assert (found.overall.rows, found.overall.joint.precision) == (8, 1)


@pytest.mark.parametrize(
    ("label", "rows", "cause"),
    [
        ("WARD", ["1,a,0"], "would see the answers"),
        ("truth", ["1,a,0"], "truth"),
        ("label", ["1,a,1", "2,a,-1"], "unclear in 1 rows.*'2'"),
    ],
)
def test_a_bad_label_is_refused_before_the_job(tmp_path, label, rows, cause):
    with pytest.raises(InputError, match=cause):
        evaluation.check(load_job(JOB), {"north": source(tmp_path, "north.csv", rows)}, label)
