"""Vertical jobs on real nodes: through the command line, and under site policy."""

import csv
import json

import pytest
import tomli_w
from pyarrow.csv import write_csv

from oddfellows import OddfellowsError, RefusedError
from support.cluster import Cluster
from support.commands import oddfellows
from support.vertical import assert_top, avf_scores, job_for, joined, made_up, split

TABLE = made_up(200)
TABLES = split(TABLE, 3, overlap=0.6)
SCORES = avf_scores(joined(TABLES))
JOB = job_for(TABLE, dataset="admissions").model_dump(mode="json", exclude_defaults=True)
POLICY = {"algorithms": ["avf"], "exact_jobs": 100, "reveal": "ids", "columns": ["id"]}


def simulate(folder, tables, *options, status=0):
    (folder / "job.toml").write_text(tomli_w.dumps(JOB))
    for name, table in tables.items():
        write_csv(table, folder / f"{name}.csv")
    parties = [f"--party={name}={name}.csv" for name in tables]
    return oddfellows("simulate", "job.toml", *parties, *options, cwd=folder, status=status)


def with_ids(table, planted):
    ids = [planted.get(row, key) for row, key in enumerate(table["id"].to_pylist())]
    return table.set_column(0, "id", [ids])


def test_simulate_gives_the_joins_answer_and_each_site_its_part_of_the_scores(tmp_path):
    done = simulate(tmp_path, TABLES, "--helper=hub", "--collusion=1", "--json", "--out=out")
    result = json.loads(done.stdout)
    ids = [row["id"] for row in result["outliers"]]
    assert_top(ids, SCORES, 10)
    assert {row["party"] for row in result["outliers"]} == {None}
    assert result["epsilon"] is None
    totals = dict.fromkeys(ids, 0)
    for name in TABLES:
        for row in csv.DictReader(
            (tmp_path / "out" / name / "outliers.csv").read_text().split("\n")
        ):
            totals[row["id"]] += float(row["score"])
    assert totals == {key: SCORES[key] for key in ids}
    assert not (tmp_path / "out" / "counts.csv").exists()


def test_no_common_id_is_a_plain_outcome(tmp_path):
    done = simulate(tmp_path, split(TABLE, 2, overlap=0), "--out=out")
    assert "No id is common to all parties" in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda table: with_ids(table, {4: " "}), "line 6: the id 'id' is blank"),
        (lambda table: with_ids(table, {4: "x", 9: "x "}), "repeated, in line 6 and line 11"),
        (lambda table: table.drop_columns("c1"), "no party holds the column 'c1'"),
        (lambda table: table.append_column("c0", table["c1"]), "'c0' is held by north and south"),
    ],
    ids=["blank id", "repeated id", "no holder", "two holders"],
)
def test_tables_that_cannot_be_joined_exit_2_with_the_cause(tmp_path, spoil, cause):
    tables = split(TABLE, 2)
    done = simulate(tmp_path, {**tables, "south": spoil(tables["south"])}, status=2)
    assert cause in " ".join(done.stderr.split())


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    root = tmp_path_factory.mktemp("vertical")
    for name, table in TABLES.items():
        write_csv(table, root / f"{name}.csv")
    with Cluster(root, {name: root / f"{name}.csv" for name in TABLES}, POLICY) as cluster:
        yield cluster


@pytest.fixture
def sites(running):
    for name, table in TABLES.items():
        running.allow(name, columns=table.column_names)
    return running


def exact_jobs(sites):
    return [sites.site(name).ledger.spent("admissions").exact_jobs for name in TABLES]


def test_run_leaves_the_answer_at_the_sites_and_spends_one_exact_job(sites):
    before = exact_jobs(sites)
    result = sites.run(JOB)
    assert (result.outliers, result.outlier_counts, result.bytes) == ([], None, None)
    assert exact_jobs(sites) == [spent + 1 for spent in before]
    told = [row["id"] for row in sites.run({**JOB, "reveal": "ids"}).outliers]
    assert_top(told, SCORES, 10)
    for name in TABLES:
        assert [
            found.id for found in sites.site(name).results.load(result.job).kept.outliers
        ] == told


def test_a_site_that_allows_no_more_exact_jobs_refuses_at_no_cost(sites):
    before = exact_jobs(sites)
    sites.allow("east", columns=TABLES["east"].column_names, exact_jobs=before[2])
    with pytest.raises(RefusedError, match="exact_jobs"):
        sites.run(JOB)
    assert exact_jobs(sites) == before


def test_a_column_that_its_site_does_not_offer_is_never_read(sites):
    sites.allow("south", columns=["id", "c1"])
    with pytest.raises(OddfellowsError, match="c4"):
        sites.run(JOB)


def test_the_others_hear_only_which_site_stopped_over_a_repeated_id(sites, tmp_path):
    spoilt, before = tmp_path / "south.csv", exact_jobs(sites)
    write_csv(with_ids(TABLES["south"], {4: "MARKER", 9: "MARKER"}), spoilt)
    sites.allow("south", columns=TABLES["south"].column_names, source=str(spoilt))
    with pytest.raises(OddfellowsError, match="south stopped the job") as failure:
        sites.run(JOB)
    assert "same id" in sites.log("south")
    assert "same id" not in str(failure.value) + sites.log("north") + sites.log("east")
    assert "MARKER" not in sites.log("south")
    assert exact_jobs(sites) == before
    (tmp_path / "job.toml").write_text(tomli_w.dumps(JOB))
    check = oddfellows("party", "check", sites.root / "south", "job.toml", cwd=tmp_path, status=2)
    assert "line 6 and line 11" in check.stderr
