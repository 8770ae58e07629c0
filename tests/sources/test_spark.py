"""Real Spark in local-cluster mode, where the executor is a process of its own."""

import os
import shutil
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import csv, parquet

from oddfellows.algorithms.job import load_job
from oddfellows.algorithms.plan import make_plan
from oddfellows.algorithms.protocols import horizontal
from oddfellows.algorithms.seat import Seat
from oddfellows.mpc.errors import TableError
from oddfellows.party.sources import Source, check_table, open_table
from support.horizontal import avf_job, categories
from support.members import run_members
from support.reading import VISIT_COLUMNS, VISITS, expected, job_of, read

pytestmark = pytest.mark.skipif(not shutil.which("java"), reason="Spark needs Java")

JOB = job_of(VISIT_COLUMNS, id="id")
QUICK_JAVA = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


@pytest.fixture(scope="module")
def on_spark(tmp_path_factory):
    """Makes sources on one cluster, which ends with the module."""
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

    home = tmp_path_factory.mktemp("spark")
    settings = {
        "spark.master": "local-cluster[1,1,1024]",
        "spark.default.parallelism": 2,
        "spark.sql.shuffle.partitions": 1,
        "spark.sql.codegen.wholeStage": False,
        "spark.sql.warehouse.dir": str(home),
        "spark.driver.extraJavaOptions": QUICK_JAVA,
        "spark.executor.extraJavaOptions": QUICK_JAVA,
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_LOCAL_HOSTNAME", "localhost")
        yield lambda target, **options: Source(source=f"spark:{target}", spark=settings, **options)
    if session := SparkSession.getActiveSession():
        session.stop()
        SparkContext._gateway.proc.stdin.close()
        SparkContext._gateway.proc.wait()


def outcome_of(job, source):
    async def commit(cost):
        pass

    with open_table(source, job, folder=Path(), scratch=None) as table:
        plan = make_plan(job, ("north",))
        return run_members(
            ["north"],
            lambda net: horizontal.run(Seat(plan, net, table, lambda phase: None, commit)),
        )["north"]


def test_a_job_gives_the_same_answer_and_fetches_only_counts_and_candidates(
    on_spark, tmp_path, monkeypatch
):
    from oddfellows.party.sources import spark

    table = categories(6000, columns=6)
    for part in range(2):
        parquet.write_table(table[3000 * part : 3000 * (part + 1)], tmp_path / f"{part}.parquet")
    job = load_job(avf_job(table, top=5))
    fetched, fetch = [], spark._SparkRows.map

    def watched(rows, step, schema):
        for batch in fetch(rows, step, schema):
            fetched.append(len(batch))
            yield batch

    monkeypatch.setattr(spark._SparkRows, "map", watched)
    there, here = (
        outcome_of(job, source) for source in (on_spark(tmp_path), Source(source=str(tmp_path)))
    )
    assert there.published == here.published
    assert [row.score for row in there.kept.outliers] == [row.score for row in here.kept.outliers]
    assert there.scores is None
    assert 0 < sum(fetched) < 100


def test_the_executor_encodes_as_a_node_would(on_spark, tmp_path):
    days = pa.array([day.strftime("%d/%m/%Y") for day in VISITS["day"].to_pylist()])
    table = VISITS.drop(["day"]).append_column("`Da.y", days)
    csv.write_csv(table, path := tmp_path / "visits.csv")
    assert read(on_spark(path, rename={"`da.y": "day"}), JOB) == expected(VISITS, JOB)


def test_rows_are_numbered_across_partitions_on_the_executor(on_spark, tmp_path):
    from pyspark.sql import SparkSession

    with pytest.raises(TableError, match=r"Spark cannot read spark:visits.*NOT_FOUND"):
        read(on_spark("visits"), JOB)
    SparkSession.active().range(0, 9, numPartitions=2).toDF("x").createTempView("visits")
    job = job_of({"x": {"range": [0, 9]}})
    with open_table(on_spark("visits"), job, folder=tmp_path, scratch=None) as table:
        rows = table.read(lambda b: b.append_column("pid", pa.repeat(os.getpid(), len(b))))
        ids, values, pids = pa.Table.from_batches(rows).to_pydict().values()
    assert ids == [str(value + 1) for value in values] == list("123456789")
    assert os.getpid() not in pids


def test_the_checks_run_on_the_cluster(on_spark, tmp_path):
    parquet.write_table(
        pa.table({"id": [1, 2, 1], "x": [5, 50, 70]}), path := tmp_path / "a.parquet"
    )
    for high, cause in ((9, "2 of 3 values are not numbers"), (99, "the id '1' is repeated")):
        with pytest.raises(TableError, match=cause):
            check_table(
                on_spark(path), job_of({"x": {"range": [0, high]}}, id="id"), folder=tmp_path
            )
