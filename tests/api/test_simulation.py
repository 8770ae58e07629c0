"""`oddfellows.simulate`, as a notebook or a script calls it."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import tempfile
from math import inf

import pandas as pd
import polars as pl
import psutil
import pyarrow as pa
import pytest
import tomli_w

import oddfellows
from support.cluster import JOB, wait_until, write_admissions

WARDS = {"columns": {"ward": {"values": ["cardiac", "renal", "trauma", 7]}}, "id": "id"}


@pytest.fixture(autouse=True)
def nothing_is_left(tmp_path, monkeypatch):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    before = set(psutil.Process().children())
    yield scratch
    assert not list(scratch.iterdir())
    assert set(psutil.Process().children()) <= before


def test_every_kind_of_table_inside_a_running_event_loop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "west.csv").write_text("id,ward\nw1,cardiac\nw2,renal\n")
    mixed = {"Ward": ["cardiac", 7, "cardiac"], "never read": [object(), {}, 1]}
    parties = {
        "north": pd.DataFrame(mixed, index=pd.RangeIndex(10, 13, name="id")),
        "south": pl.DataFrame({"id": ["s1", "s2"], "ward": ["cardiac", "renal"]}),
        "east": pa.table({"ward": ["cardiac"], "id": ["e1"]}),
        "west": "west.csv",
    }

    async def cell():
        return oddfellows.simulate({**WARDS, "top": 3, "epsilon": inf}, parties, out="out")

    result = asyncio.run(cell())
    assert result.outliers[0] == {"party": "north", "id": "11"}
    assert {row["id"] for row in result.outliers[1:]} == {"s2", "w2"}
    printed = json.loads(result.to_json())
    assert printed["epsilon"] is None
    assert list(printed["phases"]) == ["read", "align", "score", "select"]
    assert sum(result.phases.values()) <= result.seconds + 0.001
    assert result.bytes > 0 < result.rounds
    assert '"11",' in (tmp_path / "out" / "north" / "outliers.csv").read_text()


def test_a_vertical_job_from_a_file_with_a_helper(tmp_path):
    columns = {"a": {"values": [0, 1]}, "b": {"values": [0, 1]}}
    job = tmp_path / "job.toml"
    job.write_text(
        tomli_w.dumps({"partition": "vertical", "id": "id", "top": 1, "columns": columns})
    )
    parties = {
        "bank": pa.table({"id": list("pqrs"), "a": [0, 0, 1, 0]}),
        "shop": pa.table({"id": list("tsrqp"), "b": [1, 0, 1, 0, 0]}),
    }
    result = oddfellows.simulate(job, parties, helpers=["hub"], collusion=1)
    assert result.outliers == [{"party": None, "id": "r"}]


def test_a_query_gives_each_rows_neighbours():
    job = {"algorithm": "knn-query", "asker": "clinic", "neighbours": 1, "id": "id"}
    parties = {
        "clinic": pa.table({"id": ["young", "old"], "age": [20, 90]}),
        "registry": pa.table({"id": ["a", "b", "c"], "age": [25, 50, 80]}),
    }
    result = oddfellows.simulate({**job, "columns": {"age": {"range": [0, 100]}}}, parties)
    assert result.to_dict()["neighbours"] == {
        "young": [{"party": "registry", "id": "a"}],
        "old": [{"party": "registry", "id": "c"}],
    }
    assert "outliers" not in result.to_dict()


@pytest.mark.parametrize(
    ("parties", "cause"),
    [
        ({}, "no member is a party"),
        (["north.csv"], "maps names to tables"),
        ({"north": [1, 2]}, "it is a list"),
        ({"north": pd.Series([1, 2])}, "it is a Series"),
        ({"../north": "north.csv"}, "cannot be a member's name"),
        ({1: "north.csv"}, "cannot be a member's name"),
        ({"north": "a.csv", "North": "b.csv"}, "2 members are named"),
        ({"north": "absent.csv"}, r"north: .*absent\.csv"),
        ({"north": pa.table({"id": [1], "wing": ["a"]})}, "^north: the table has no column 'ward'"),
    ],
)
def test_bad_input_is_an_error_with_the_cause_and_the_next_step(parties, cause):
    with pytest.raises(oddfellows.InputError, match=cause) as error:
        oddfellows.simulate({**WARDS, "epsilon": 1}, parties)
    assert error.value.hint


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_node_outlives_an_interrupted_simulation(tmp_path, nothing_is_left, ending):
    tables = {name: str(path) for name, path in write_admissions(tmp_path, sites="ab").items()}
    script = f"""
import oddfellows, signal, time
signal.signal(signal.SIGINT, signal.default_int_handler)
oddfellows.simulate({JOB}, {tables}, progress=lambda phase: (print(flush=True), time.sleep(99)))
"""
    scratch = nothing_is_left if ending == signal.SIGINT else tmp_path
    with subprocess.Popen(
        [sys.executable, "-c", script],
        stdout=subprocess.PIPE,
        env={**os.environ, "TMPDIR": str(scratch)},
    ) as process:
        process.stdout.readline()
        nodes = psutil.Process(process.pid).children()
        process.send_signal(ending)

    def has_ended(node):
        try:
            return node.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert len(nodes) == 2
    wait_until(lambda: all(map(has_ended, nodes)))


def test_the_package_imports_nothing_heavy_until_it_is_used():
    script = "import oddfellows, sys; print({'grpc', 'numpy', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
    assert all(getattr(oddfellows, name) for name in oddfellows.__all__)
