import copy
import json
import math
import random

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

from oddfellows import DPDBSCAN, DPM, InputError
from oddfellows.algorithms.clustering import models

TABLE = make_blobs(3000, centers=[[2, 2], [8, 8]], cluster_std=0.4, random_state=0)[0]


@pytest.fixture(params=[DPM(), DPDBSCAN(radius=0.4)], ids=["dpm", "dbscan"])
def estimator(request):
    return clone(request.param).set_params(bounds=(0, 10))


@pytest.fixture
def exact(estimator):
    return estimator.set_params(epsilon=math.inf)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [DPM(), DPDBSCAN(radius=1.0)], ids=["dpm", "dbscan"])
def test_scikit_learns_own_checks(estimator):
    estimator.set_params(epsilon=math.inf, bounds=(-5, 5))
    failed = {
        result["check_name"]: result["exception"]
        for result in check_estimator(estimator, on_fail=None)
        if result["status"] == "failed" and "at most 5 columns" not in str(result["exception"])
    }
    # This check wants an error, which would show that the table is empty.
    assert set(failed) == {"check_estimators_empty_data_messages"}, failed


def test_arrays_frames_and_pipelines_agree(exact):
    expected = exact.fit_predict(TABLE).tolist()
    frame = pd.DataFrame(TABLE, columns=["x", "y"])
    for table in (TABLE.tolist(), np.asfortranarray(TABLE), frame, pl.DataFrame(TABLE, ["x", "y"])):
        assert exact.fit(table).predict(table).tolist() == expected
    exact.set_params(bounds={"y": (0, 10), "x": (0, 10)})
    pipeline = clone(make_pipeline(FunctionTransformer(lambda table: table / 2), exact))
    assert pipeline.fit(frame * 2).predict(frame * 2).tolist() == expected
    with pytest.raises(ValueError, match="same order"):
        pipeline.predict(frame[["y", "x"]])


def test_predict_needs_a_fit(estimator):
    with pytest.raises(NotFittedError):
        estimator.predict(TABLE)


def test_no_seed_fixes_the_noise(estimator):
    def fit():
        random.seed(0)
        np.random.seed(0)
        return estimator.fit(TABLE).to_json()

    assert len({fit() for _ in range(6)}) > 1


def test_a_saved_estimator_holds_the_model_and_nothing_of_the_rows(estimator):
    saved = copy.deepcopy(estimator.fit(TABLE))
    assert set(vars(saved)) - set(saved.get_params()) == {"model_", "n_clusters_", "n_features_in_"}
    assert (saved.predict(TABLE) == estimator.labels_).all()


@pytest.mark.filterwarnings("ignore:most rows lie outside")
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("epsilon", [1e-6, 1, 1e300, math.inf])
@pytest.mark.parametrize(
    "table",
    [np.empty((0, 2)), [[1, 2]], np.full((500, 2), 3), [[np.inf, -1e308]] * 9, [[np.nan, 1]] * 9],
    ids=["empty", "one row", "constant", "outside", "missing"],
)
def test_any_table_gives_a_model(estimator, table, epsilon):
    labels = estimator.set_params(epsilon=epsilon).fit_predict(table)
    assert labels.shape == (len(table),)
    assert (models.from_json(estimator.to_json()).predict(np.array(table)) == labels).all()


def test_a_column_may_have_equal_bounds(exact):
    table = np.c_[TABLE, np.full(len(TABLE), 7)]
    exact.set_params(bounds=([0, 0, 7], [10, 10, 7])).fit(table)
    near, far = exact.predict([[2, 2, 7], [8, 8, 7]])
    assert near != far
    assert min(near, far) >= 0


def test_points_outside_are_moved_onto_the_bounds(exact):
    exact.set_params(bounds=(1.5, 8.5))
    assert exact.fit(TABLE).to_json() == exact.fit(TABLE.clip(1.5, 8.5)).to_json()
    outside, on_the_edge = exact.predict([[8, np.inf], [8, 8.5]])
    assert outside == on_the_edge >= 0


def test_rows_with_a_missing_value_are_left_out_and_labelled_noise(exact):
    frame = pd.DataFrame(np.r_[TABLE, [[5, np.nan]] * 500]).astype("Float64")
    assert exact.fit(TABLE).to_json() == exact.fit(frame).to_json()
    assert set(exact.labels_[-500:]) == {-1}


def test_bounds_given_by_column_instead_of_by_end_draw_a_warning(estimator):
    with pytest.warns(UserWarning, match="outside the bounds"):
        estimator.set_params(bounds=[(0, 10), (0, 20)]).fit(TABLE)


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [
        (DPM(), "bounds are required"),
        (DPM(bounds=(1, 0)), "lower one first"),
        (DPM(bounds=(0, np.inf)), "finite"),
        (DPM(bounds=(np.nan, 1)), "finite"),
        (DPM(bounds=([0, 0, 0], 1)), "2 columns"),
        (DPM(bounds=5), "2 columns"),
        (DPM(bounds={"x0": (0, 1)}), "'x1' has no bounds"),
        (DPM(bounds=(0, 1), epsilon=0), "epsilon"),
        (DPM(bounds=(0, 1), epsilon=np.nan), "epsilon"),
        (DPM(bounds=(0, 1), epsilon="1"), "epsilon"),
        (DPM(bounds=(0, 1), delta=0), "delta"),
        (DPDBSCAN(radius=1), "bounds are required"),
        (DPDBSCAN(bounds=(0, 1)), "radius"),
        (DPDBSCAN(bounds=(0, 1), radius=0), "radius"),
        (DPDBSCAN(bounds=(0, 1), radius=1e-10), "2\\^62 cells"),
        (DPDBSCAN(bounds=(0, 1), radius=5e-324), "2\\^62 cells"),
        (DPDBSCAN(bounds=(0, 1), radius=1, min_samples=0), "min_samples"),
        (DPDBSCAN(bounds=(0, 1), radius=1, min_samples=2.5), "min_samples"),
    ],
)
def test_a_bad_setting_is_named(estimator, cause):
    with pytest.raises(ValueError, match=cause) as raised:
        estimator.fit(TABLE)
    assert isinstance(raised.value, InputError)


@pytest.mark.parametrize("columns", [6, 1000])
def test_dbscan_refuses_many_columns(columns):
    with pytest.raises(ValueError, match=f"at most 5 columns, found {columns}"):
        DPDBSCAN(radius=1, bounds=(0, 1)).fit(np.zeros((1, columns)))


def test_a_damaged_model_is_refused(exact):
    stored = json.loads(exact.fit(TABLE).to_json())
    lists = [key for key, value in stored.items() if isinstance(value, list)]
    changes = [{key: stored[key][1:]} for key in lists] + [{key: None} for key in lists]
    for change in [*changes, {"method": "other"}, {"columns": {"x": [0, 1]}}, {"rows": 3}]:
        with pytest.raises(InputError, match="not a valid cluster model"):
            models.from_json(json.dumps(stored | change))
    with pytest.raises(InputError, match="format 2"):
        models.from_json(json.dumps(stored | {"format": 2}))
