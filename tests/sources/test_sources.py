"""One table gives the same encodings from every source."""

import gzip
import json

import openpyxl
import pyarrow as pa
import pytest
from pyarrow import csv, parquet

from oddfellows.mpc.errors import TableError
from oddfellows.party.config import Dataset
from oddfellows.party.sources import Source, anchored, check_dataset, open_table, spool
from support.disks import disk_full_at
from support.postgres import PASSWORD, running_postgres
from support.reading import (
    VISIT_COLUMNS,
    VISITS,
    encoder,
    expected,
    job_of,
    read,
    rows_of,
    write_excel,
    write_sqlite,
)

JOB = job_of(VISIT_COLUMNS, id="id")
CLEAN = expected(VISITS, JOB)
HOSTILE = 'x"; DROP TABLE "visits"; --'


def json_lines(rows):
    return "".join(json.dumps(row, default=str) + "\n" for row in rows).encode()


def write_sheet(path, sheets):
    # openpyxl takes text that starts with = for a formula.
    plain = {
        name: [["+1" if c == "=1+1" else c for c in row] for row in rows]
        for name, rows in sheets.items()
    }
    write_excel(path, plain)


def write_gzipped(path):
    with pa.output_stream(path, compression="gzip") as file:
        csv.write_csv(VISITS, file, csv.WriteOptions(delimiter="\t"))


def write_retyped(path):
    kinds = {
        "id": pa.float64(),
        "grade": pa.float32(),
        "cost": pa.float32(),
        "postcode": pa.int16(),
    }
    kinds |= {"day": pa.timestamp("ns"), "seen": pa.timestamp("ms", "Asia/Tokyo")}
    columns = {
        name: VISITS[name].cast(kinds.get(name, VISITS[name].type), safe=False)
        for name in VISITS.column_names
    }
    parquet.write_table(pa.table({**columns, "ward": VISITS["ward"].dictionary_encode()}), path)


def write_mixed_json(path):
    rows = [
        {k: str(v) if n % 2 else v for k, v in row.items() if v is not None}
        for n, row in enumerate(VISITS.to_pylist())
    ]
    path.write_bytes(json_lines(rows).decode().encode("utf-16"))


WRITERS = {
    "a.csv": lambda path: csv.write_csv(VISITS, path),
    "a.data": lambda path: csv.write_csv(VISITS, path),
    "a [1]*?.TXT": lambda path: csv.write_csv(VISITS, path),
    "a.TSV.GZ": write_gzipped,
    "a.parquet": lambda path: parquet.write_table(VISITS, path, row_group_size=7),
    "retyped.parquet": write_retyped,
    "a.xlsx": lambda path: write_sheet(
        path, {"notes": [["id"]], "empty": [], "visits": [["Visits"], [], *rows_of(VISITS)]}
    ),
    "offset.xlsx": lambda path: write_sheet(
        path, {"a": [[], *([None, *row] for row in rows_of(VISITS))]}
    ),
    "a.jsonl": lambda path: path.write_bytes(json_lines(VISITS.to_pylist())),
    "a.ndjson.gz": lambda path: path.write_bytes(gzip.compress(json_lines(VISITS.to_pylist()))),
    "mixed.jsonl": write_mixed_json,
    "a?#%.sqlite": lambda path: write_sqlite(path, VISITS),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_file_format_gives_the_same_encodings(name, tmp_path):
    WRITERS[name](tmp_path / name)
    assert read(name, JOB, folder=tmp_path) == CLEAN


@pytest.mark.parametrize("name", ["a.TSV.GZ", "a.parquet", "a.xlsx", "a.ndjson.gz", "a?#%.sqlite"])
def test_a_file_cut_short_is_named(name, tmp_path):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(TableError, match="cannot read"):
        read(path, JOB)


@pytest.mark.parametrize("pattern", ["part-*", "", "**/part-?.*"])
def test_a_glob_joins_files_by_their_columns_names(pattern, tmp_path):
    (folder := tmp_path / "export [2023]").mkdir()
    csv.write_csv(VISITS[:20], folder / "part-1.csv")
    parquet.write_table(VISITS[20:].select(VISITS.column_names[::-1]), folder / "part-2.parquet")
    (folder / "_SUCCESS").touch()
    assert read(anchored(pattern, folder), JOB) == CLEAN


def test_an_id_repeated_across_files_names_both(tmp_path):
    csv.write_csv(VISITS[:20].drop(["ward"]), tmp_path / "1.csv")
    parquet.write_table(VISITS[19:], tmp_path / "2.parquet")
    with pytest.raises(TableError, match=r"'120'.* line 21 of .*1\.csv and row 1 of .*2\.parquet"):
        read(tmp_path, job_of({"grade": {"values": [1, 2, 3]}}, id="id"))


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        ("absent.csv", {}, "no such file: .*absent.csv"),
        ("absent/*.csv", {}, "no file matches"),
        ("sqlite:///absent.db", {}, "no such file"),
        ("a.csv", {"sheet": "x"}, "`sheet` does not apply"),
        ("a.arff", {}, "ARFF format is not supported"),
        ("a.json", {}, "JSON array"),
        ("a.jsonl", {}, "line 2: not a JSON object"),
        ("mysql://owner:hunter2@host/db", {}, "a mysql: source cannot"),
    ],
)
def test_a_source_that_cannot_serve(source, options, cause, tmp_path):
    for name, content in {
        "a.csv": "",
        "a.arff": "",
        "a.json": " [{}]",
        "a.jsonl": '{"id": 1}\n{',
    }.items():
        (tmp_path / name).write_text(content)
    with pytest.raises(TableError, match=cause):
        read(source, JOB, folder=tmp_path, **options)


def test_several_sheets_that_fit_need_a_choice(tmp_path):
    write_sheet(path := tmp_path / "a.xlsx", {"2022": rows_of(VISITS[:5]), "2023": rows_of(VISITS)})
    with pytest.raises(TableError, match=r"several sheets that fit: '2022', '2023'\n.*sheet"):
        read(path, JOB)
    assert read(path, JOB, sheet="2023") == CLEAN


def test_a_job_cannot_steer_a_node_to_another_sheet(tmp_path):
    sheets = {"staff": [["grade", "pay"], [3, 1]], "visits": [["grade", "ward"], [1, "x"]]}
    write_excel(path := tmp_path / "a.xlsx", sheets)
    offered = Dataset(source=str(path), columns=("grade", "ward"), algorithms=("knn",))
    assert read(offered, job_of({"grade": {"values": [1, 3]}}))["grade"] == ["1"]


def test_a_sqlite_table_is_named_by_the_site(tmp_path):
    write_sqlite(path := tmp_path / "a.bin", VISITS.rename_columns({"cost": HOSTILE}), HOSTILE)
    write_sqlite(path, VISITS)
    with pytest.raises(TableError, match="does not have just one table"):
        read(f"sqlite:///{path}", JOB)
    assert read(f"sqlite:///{path}", JOB, table=HOSTILE, rename={HOSTILE: "cost"}) == CLEAN
    assert read("sqlite:///a.bin?table=VISITS", JOB, folder=tmp_path) == CLEAN


def test_a_vertical_job_takes_the_columns_that_a_site_holds(tmp_path):
    csv.write_csv(VISITS.select(["cost", "id"]), path := tmp_path / "a.csv")
    job = job_of(VISIT_COLUMNS, id="id", partition="vertical")
    assert read(path, job) == {"id": CLEAN["id"], "cost": CLEAN["cost"]}


def test_vectors_are_alike_as_lists_and_as_text(tmp_path):
    rows = [{"v": [0.5, -1]}, {"v": None}, {"v": [0.5]}, {"v": [0, 0.25]}]
    parquet.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    (tmp_path / "a.jsonl").write_bytes(json_lines(rows))
    (tmp_path / "a.csv").write_text('v,w\n"[0.5, -1]",1\n,1\n[0.5],1\n[0. 0.25],1\n')
    for path in tmp_path.iterdir():
        job = job_of({"v": {"vector": 2, "range": [-1, 1]}})
        with pytest.raises(TableError, match=r"1 of 3 .* lists of 2 numbers .*1 entries"):
            read(path, job)
        found = read(path, job, strict=False)
        assert found["v"] == ["[0.5, -1.0]", "(missing)", "(other)", "[0.0, 0.25]"]


def test_a_lone_query_may_be_unusual_but_not_malformed(tmp_path):
    columns = {"ward": {"values": ["renal"]}, "age": {"range": [0, 120]}}
    job = job_of(columns, algorithm="knn-query", asker="north")
    (path := tmp_path / "a.csv").write_text("ward,age\nburns,300\n")
    assert read(path, job) == {"id": ["1"], "ward": ["(other)"], "age": ["300.0"]}
    path.write_text("ward,age\nburns,old\n")
    with pytest.raises(TableError, match="column 'age'"):
        read(path, job)


def test_spooled_rows_outlive_their_source_and_leave_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "MEMORY_BYTES", 4000)
    for part in range(3):
        csv.write_csv(VISITS[20 * part : 20 * part + 20], tmp_path / f"{part}.csv")
    with open_table(Source(source="*.csv"), JOB, folder=tmp_path, scratch=tmp_path) as table:
        rows = table.read(encoder(JOB))
        for path in tmp_path.glob("*.csv"):
            path.unlink()
        assert not list(tmp_path.iterdir())
        for _ in range(2):
            assert pa.Table.from_batches(rows).to_pydict() == CLEAN


def test_a_full_disk_under_the_spool_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "MEMORY_BYTES", 0)
    csv.write_csv(VISITS, path := tmp_path / "a.csv")
    with pytest.raises(TableError, match="disk has room"), disk_full_at(0):
        read(path, JOB)


@pytest.mark.parametrize("column", ["id", "ward", "cost", "day"])
@pytest.mark.parametrize("rows", [3, 300])
def test_parquet_text_that_is_not_utf8_stops_only_a_check(column, rows, tmp_path):
    cells = pa.array([b"\xff", *[b"1"] * (rows - 1)]).view(pa.string())
    table = VISITS.take([0] * rows).drop([column]).append_column(column, cells)
    parquet.write_table(table, path := tmp_path / "a.parquet")
    with pytest.raises(TableError, match=f"column '{column}'.* is not UTF-8"):
        check_dataset(Source(source=str(path)), [column], folder=tmp_path)
    assert read(path, JOB, strict=False)[column][0] == ("\ufffd" if column == "id" else "(other)")


def test_a_parquet_page_that_fails_its_checksum_is_named(tmp_path):
    path = tmp_path / "a.parquet"
    parquet.write_table(VISITS, path, compression="none", write_page_checksum=True)
    path.write_bytes(path.read_bytes().replace(b"cardiac", b"cardiaq"))
    with pytest.raises(TableError, match="checksum"):
        read(path, JOB)


@pytest.mark.parametrize(("number", "shown"), [(1e12, "[h]:mm"), (-1e18, "yyyy-mm-dd hh:mm")])
def test_an_impossible_date_in_a_sheet_stops_only_a_check(number, shown, tmp_path, monkeypatch):
    monkeypatch.delenv("RUST_BACKTRACE", raising=False)
    book = openpyxl.Workbook()
    for row in [["x", "y"], [1, 1], [2, number], [3, 1]]:
        book.active.append(row)
    book.active["B3"].number_format = shown
    book.save(path := tmp_path / "a.xlsx")
    job = job_of({"x": {"range": [0, 9]}})
    with pytest.raises(TableError, match="row 3: a date or duration is out of range"):
        read(path, job)
    assert read(path, job, strict=False)["x"] == ["1.0", "3.0"]


@pytest.fixture(scope="module")
def server():
    with running_postgres() as running:
        running.store("visits", VISITS)
        yield running


@pytest.fixture
def login(monkeypatch):
    monkeypatch.setenv("VISITS_PASSWORD", PASSWORD)
    return {"password_env": "VISITS_PASSWORD"}


def test_postgres_gives_the_same_encodings(server, login, tmp_path):
    assert read(f"{server.url}?table=visits", JOB, **login) == CLEAN
    (tmp_path / "secret").write_text(PASSWORD + "\n")
    assert (
        read(server.url, JOB, folder=tmp_path, table="public.visits", password_file="secret")
        == CLEAN
    )


def test_postgres_types_and_hostile_names(server, login):
    name = '"' + HOSTILE.replace('"', '""') + '"'
    server.execute(
        "CREATE TYPE level AS ENUM ('1', '2', '3')",
        "CREATE SCHEMA hidden",
        f"""CREATE VIEW hidden.{name} AS SELECT id::numeric(9, 2) AS "ID", ward::char(40) AS {name},
            grade::text::level, urgent, cost::numeric, day, seen AT TIME ZONE 'UTC' AS seen,
            postcode::int FROM visits""",
        "CREATE TABLE odd AS SELECT 'infinity'::date AS day",
    )
    found = read(server.url, JOB, table=f"hidden.{HOSTILE}", rename={HOSTILE: "ward"}, **login)
    assert found == CLEAN
    odd = read(server.url, job_of({"day": VISIT_COLUMNS["day"]}), False, table="odd", **login)
    assert odd["day"] == ["(other)"]


def test_a_cell_that_postgres_quotes_stays_out_of_a_nodes_log(server, login):
    server.execute("CREATE VIEW broken AS SELECT ward::int AS x FROM visits")
    for strict in (True, False):
        with pytest.raises(TableError, match="cannot read the database") as refusal:
            read(server.url, job_of({"x": {"range": [0, 9]}}), strict, table="broken", **login)
        assert ("cardiac" in str(refusal.value)) == strict


def test_postgres_is_read_in_one_snapshot(server, login):
    server.execute(
        "CREATE TABLE busy AS SELECT 1 AS x, repeat('-', 99) AS y FROM generate_series(1, 200000)"
    )
    job, seen = job_of({"x": {"range": [0, 9]}, "y": {"buckets": 2}}), []

    def encode(batch):
        server.execute("DELETE FROM busy")
        seen.append(len(batch))
        return batch

    source = Source(source=server.url, table="busy", **login)
    with open_table(source, job, folder=None, scratch=None) as table:
        table.read(encode)
    assert len(seen) > 1
    assert sum(seen) == 200_000


@pytest.mark.parametrize("wrong", ["hunter2", "hunter2%zz", "hunter2 x"])
def test_a_password_is_never_printed(server, wrong, monkeypatch):
    monkeypatch.setenv("WRONG", wrong)
    for source in (
        Source(source=server.url, table="visits", password_env="WRONG"),
        Source(source=server.url.replace("owner", f"owner:{wrong}"), table="visits"),
        Source(source=f"{server.url}?password={wrong}&table=visits"),
    ):
        with pytest.raises(TableError, match="cannot read the database 127") as refusal:
            read(source, JOB)
        assert "hunter2" not in str(refusal.value) + repr(source)
