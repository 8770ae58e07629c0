"""`job init` drafts a job that fits its samples and shows little of them."""

import datetime as dt
import tomllib
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import csv, parquet

from oddfellows.algorithms.job import load_job
from oddfellows.drafting import draft_job
from oddfellows.mpc.errors import InputError, TableError
from oddfellows.party.sources import Source, check_table, sampling
from support.data import shared_file
from support.reading import VISITS, job_of, read


def drafted(*paths, **options):
    """Return the draft's text and settings, once each sample has passed the checks of it."""
    sources = [Source(source=str(path), **options) for path in paths]
    text = draft_job(sources)
    settings = tomllib.loads(text)
    assert all(check_table(source, load_job(settings), folder=Path()) for source in sources)
    return text, settings


def saved(folder, *tables):
    paths = [folder / f"{number}.csv" for number in range(len(tables))]
    for table, path in zip(tables, paths, strict=True):
        csv.write_csv(pa.table(table), path)
    return paths


def test_each_kind_of_column_is_declared_alike_from_any_source(tmp_path):
    text, settings = drafted(*saved(tmp_path, VISITS))
    assert text.startswith("# This job is public")
    assert (settings["id"], settings["algorithm"]) == ("id", "hbos")
    assert settings["columns"] == {
        "ward": {"values": ["=1+1", 'a "quoted", two\nline ward', "cardiac", "rénal"]},
        "grade": {"values": [1, 2, 3]},
        "urgent": {"values": [False, True]},
        "cost": {"range": [0, 4000]},
        "day": {"range": [dt.date(2023, 1, 1), dt.date(2023, 12, 31)]},
        "seen": {"range": [dt.datetime(2023, 1, 1), dt.datetime(2023, 12, 31, 23, 59, 59)]},
        "postcode": {"values": list(range(1000, 1007))},
    }
    parquet.write_table(VISITS, tmp_path / "a.parquet")
    assert drafted(tmp_path / "a.parquet")[0] == text


def test_rare_values_extremes_and_free_text_stay_out(tmp_path):
    table = {
        "illness": ["flu"] * 996 + ["SECRET"] * 4,
        "pay": [row + 0.5 for row in range(999)] + [731_913],
        "tiny": [f"{row % 50 + 13}e-9" if row % 3 else "NA" for row in range(1000)],
        "name\n[evil]": [f"SECRET {row}" for row in range(1000)],
        "label": [0] * 1000,
    }
    text, settings = drafted(*saved(tmp_path, table))
    assert "SECRET" not in text
    assert (settings["algorithm"], settings.get("id")) == ("subspace", None)
    assert settings["columns"] == {
        "illness": {"values": ["flu"]},
        "pay": {"range": [0, 800_000], "scale": "log"},
        "tiny": {"range": [1e-8, 7e-8], "other": True},
    }


def test_the_samples_shapes_choose_the_partition_and_detector(tmp_path):
    _, settings = drafted(
        *saved(tmp_path, VISITS.select(["id", "ward"]), VISITS.select(["grade", "id"]))
    )
    assert (settings["partition"], settings["algorithm"]) == ("vertical", "avf")
    _, settings = drafted(*saved(tmp_path, {"v": ["[0.5, -0.93]", "[0.1, 0.84]"]}))
    assert settings["algorithm"] == "knn"
    assert settings["columns"] == {"v": {"vector": 2, "range": [-1, 1]}}


def test_a_large_sorted_sample_is_seen_to_its_end(tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "_MOST_ROWS", 500)
    table = {"ward": ["a"] * 9000 + ["z"] * 1000, "side": ["left", "right"] * 5000}
    assert drafted(*saved(tmp_path, table))[1]["columns"] == {
        "ward": {"values": ["a", "z"]},
        "side": {"values": ["left", "right"]},
    }


def test_a_title_and_semicolons_do_not_change_the_draft(tmp_path):
    (clean,) = saved(tmp_path, {"x": [1.5, 2.5, 7.25], "w": ["a", "a", "a"]})
    (other := tmp_path / "other.csv").write_text("Visits, 2023\n\nx;w;\n1,5;a;\n2,5;a;\n7,25;a;\n")
    assert drafted(other) == drafted(clean)


@pytest.mark.parametrize(("content", "cause"), [("a,b\n", "no rows"), ("a\nx\ny\n", "no column")])
def test_samples_that_make_no_job(content, cause, tmp_path):
    (path := tmp_path / "a.csv").write_text(content)
    with pytest.raises(InputError, match=cause):
        drafted(path)


def test_public_files_as_they_were_saved():
    clean = shared_file("categorical/adult.csv.gz")
    job = job_of({k: v for k, v in drafted(clean)[1]["columns"].items() if k != "income"})
    headless = shared_file("as-saved/adult-test-head.csv")
    for path in (headless, shared_file("as-saved/breast-cancer-wisconsin.data")):
        with pytest.raises(TableError, match="no header"):
            drafted(path)
    found = read(headless, job, header=[*job.columns, "income"])
    assert found == {name: cells[:300] for name, cells in read(clean, job).items()}

    _, lymph = drafted(shared_file("as-saved/lymphography.data"))
    assert lymph["columns"]["changes_in_lym"] == {"values": [1, 2, 3]}
    decisions = job_of({"decision": {"values": ["A", "I", "S"]}})
    found = read(shared_file("as-saved/post-operative.data"), decisions)["decision"]
    assert [found.count(value) for value in "AIS"] == [64, 2, 24]
    with pytest.raises(TableError, match="ARFF"):
        drafted(shared_file("as-saved/lymph.arff"))
