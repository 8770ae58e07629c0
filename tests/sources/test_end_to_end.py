"""Real nodes, each with another kind of source."""

import csv
import json

import pyarrow as pa
import tomli_w
from pyarrow import csv as arrow_csv
from pyarrow import parquet

from support.commands import oddfellows
from support.reading import VISIT_COLUMNS, VISITS, rows_of, write_excel, write_sqlite

HOSTILE = ["=1+1", "<script>alert(1)</script>"]


def results(folder, parties, *options):
    named = [f"--party={name}={source}" for name, source in parties.items()]
    oddfellows(
        "simulate",
        "job.toml",
        *named,
        *options,
        "--out",
        out := folder / next(iter(parties)),
        cwd=folder,
    )
    scores = {}
    for path in out.glob("*/scores.csv"):
        scores |= dict(csv.reader(path.read_text("utf-8-sig").splitlines()))
    assert "<script>alert" not in (out / "report.html").read_text()
    return (out / "counts.csv").read_text(), scores


def test_sites_with_different_sources_give_the_pooled_counts_and_scores(tmp_path):
    job = {
        "id": "id",
        "epsilon": float("inf"),
        "top": 60,
        "reveal": "ids",
        "columns": VISIT_COLUMNS,
    }
    (tmp_path / "job.toml").write_text(tomli_w.dumps(job))
    table = VISITS.set_column(0, "id", pa.array([*HOSTILE, *map(str, range(3, 61))]))
    parquet.write_table(table, tmp_path / "all.parquet")

    arrow_csv.write_csv(
        table[:30], path := tmp_path / "a [1].csv", arrow_csv.WriteOptions(delimiter=";")
    )
    path.write_bytes(("Visits\n\n" + path.read_text()).encode("cp1252"))
    write_excel(tmp_path / "b.xlsx", {"visits": rows_of(table[30:34])})
    write_sqlite(tmp_path / "c.db", table[34:50], "o'neil's \"visits\"")
    lines = (json.dumps(row, default=str) for row in table[50:].to_pylist())
    (tmp_path / "d.jsonl").write_text("\n".join(lines))

    sources = {"a": path.name, "b": "b.xlsx", "c": "sqlite:///c.db", "d": "*.jsonl"}
    counts, scores = results(tmp_path, sources, "--read", "a.encoding=cp1252", "--collusion", 1)
    assert (counts, scores) == results(tmp_path, {"pooled": "all.parquet"})
    assert len(scores) == 1 + 60
    assert "=1+1" not in scores  # a spreadsheet would run it
