import json
import math
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddfellows.algorithms import limits
from oddfellows.algorithms.job import Job, load_job, parse_job
from oddfellows.mpc.errors import InputError

JOB = {"epsilon": 0.1, "columns": {"ward": {"values": ["a", "b"]}}}
KNN = {"algorithm": "knn", "epsilon": None}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"algorithm": "hbso"}, "did you mean 'hbos'"),
        ({"Top": 3}, "did you mean 'top'"),
        ({"top": 0}, "from 1 to"),
        ({"top": True}, "`top`"),
        ({"top": limits.TOP + 1}, "limit of 10,000"),
        ({"epsilon": None}, "`epsilon` is missing"),
        *(({"epsilon": epsilon}, "above 0") for epsilon in (0, -1.0, math.nan, -math.inf)),
        ({"epsilon": "1"}, "`epsilon`"),
        ({"algorithm": "knn"}, "`epsilon` does not apply"),
        ({"partition": "vertical", "epsilon": None}, "needs `id`"),
        ({"cutoff": "private", "reveal": "ids"}, "`cutoff` does not apply"),
        ({"neighbours": 5}, "`neighbours` does not apply"),
        (KNN | {"algorithm": "knn-query"}, "needs `asker`"),
        ({"partition": "outsourced", "servers": ["a", "a"]}, "two different"),
        ({"id": "ward"}, "both the `id` and a column"),
        ({"columns": {}}, "no columns"),
        ({"columns": {"top": 3}}, "move `top` above"),
        ({"columns": {"a": {"rnage": [0, 1]}}}, "did you mean 'range'"),
        ({"columns": {"a": {"range": [0, 1], "bin": 3}}}, "did you mean 'bins'"),
        ({"columns": {"a": {"range": [1, 0]}}}, "column 'a'.*low to high"),
        ({"columns": {"a": {"buckets": 2}, " A": {"buckets": 2}}}, "same column"),
        (KNN | {"columns": {"a": {"range": [0, 1], "bins": 3}}}, "`bins` does not apply"),
        ({"columns": dict.fromkeys(map(str, range(1001)), 0)}, "limit is 1,000"),
    ],
)
def test_a_bad_job_gets_its_cause_and_a_next_step(settings, message):
    with pytest.raises(InputError, match=message) as error:
        load_job(JOB | settings)
    assert error.value.hint


def test_a_job_reaches_a_node_unchanged_with_its_taxonomy(tmp_path):
    (tmp_path / "tree.csv").write_text("Child,Parent\r\n\r\nflu, viral\r\n", encoding="utf-8-sig")
    text = 'epsilon = inf\n[columns]\nd = { taxonomy = "tree.csv" }\n'
    (tmp_path / "job.toml").write_text(text + "day = { range = [2020-01-01, 2021-01-01] }")
    job = load_job(tmp_path / "job.toml")
    assert job.columns["d"].taxonomy == (("flu", "viral"),)
    assert parse_job(job.model_dump_json()).digest == job.digest
    assert job.exact_epsilon is None
    assert load_job(JOB).exact_epsilon == Fraction(1, 10)


def test_a_job_from_a_coordinator_cannot_name_a_file(tmp_path):
    (tmp_path / "tree.csv").write_text("flu,viral\n")
    columns = {"d": {"taxonomy": str(tmp_path / "tree.csv")}}
    with pytest.raises(InputError, match="cannot name a file"):
        parse_job(json.dumps(JOB | {"columns": columns}))


@pytest.mark.parametrize(
    "text",
    [
        "flu,viral\ncold, viral\n",
        "flu;viral;;\r\n;;\r\ncold;viral;;\r\n",
        "\ufeffChild\tParent\nflu\tviral\ncold\tviral",
        "Diagnoses, 2024\n\nparent;note;child\nviral;a, b;flu\nviral;;cold\n",
    ],
)
def test_a_taxonomy_reads_alike_however_it_was_saved(tmp_path, text):
    (tmp_path / "tree.csv").write_bytes(text.encode())
    job = load_job({**JOB, "columns": {"d": {"taxonomy": tmp_path / "tree.csv"}}})
    assert job.columns["d"].taxonomy == (("flu", "viral"), ("cold", "viral"))


@pytest.mark.parametrize("text", ["Diagnoses\nflu,viral\n", "flu,viral,infection\n"])
def test_a_taxonomy_that_is_not_pairs_is_refused(tmp_path, text):
    (tmp_path / "tree.csv").write_text(text)
    with pytest.raises(InputError, match="line 1: expected 2 values"):
        load_job({**JOB, "columns": {"d": {"taxonomy": tmp_path / "tree.csv"}}})


KEYS = st.sampled_from(["values", "range", "buckets", "taxonomy", "cluster", "of", "vector", "a"])
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
)


@given(st.dictionaries(st.sampled_from(list(Job.model_fields)), ANYTHING, max_size=2), ANYTHING)
def test_any_json_is_a_job_or_an_input_error(settings, declaration):
    for changes in (settings, {"columns": {"a": declaration}}):
        try:
            job = parse_job(json.dumps(JOB | changes))
        except InputError:
            continue
        assert parse_job(job.model_dump_json()) == job
