"""Each kind of source against its fastest plain read, then large and wide tables.

python benchmarks/sources.py [--long] [formats] [size] [width] [spellings]

--long adds Excel at full size, and a site of 10,000,000 rows.
"""

import gzip
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from adbc_driver_sqlite import dbapi as sqlite
from measuring import peak_memory, print_table, seconds
from python_calamine import CalamineWorkbook

import oddfellows
from oddfellows.algorithms.job import load_job
from oddfellows.party.sources import Source, check_table

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.postgres import PASSWORD, running_postgres
from support.reading import rows_of, write_excel

VALUES = [f"value{code}" for code in range(10)]
LONG = "--long" in sys.argv


def make_table(rows: int, width: int = 20, first: int = 0) -> pl.DataFrame:
    random = np.random.default_rng(first)
    ids = "r" + pl.int_range(first, first + rows, eager=True).cast(pl.String)
    codes = np.minimum(random.geometric(0.4, (width, rows)) - 1, len(VALUES) - 1)
    return pl.DataFrame(
        {"id": ids} | {f"c{at}": pl.Series(VALUES)[codes[at]] for at in range(width)}
    )


def make_job(width: int = 20) -> dict:
    columns = {f"c{at}": {"values": VALUES} for at in range(width)}
    return {"id": "id", "top": 10, "epsilon": 1.0, "columns": columns}


def plain_avf(table: pl.DataFrame) -> pl.DataFrame:
    score = pl.sum_horizontal(pl.len().over(name) for name in table.columns[1:])
    return table.select("id", score=score).bottom_k(10, by="score")


def read_sql(connection, name: str) -> pl.DataFrame:
    with connection, connection.cursor() as cursor:
        cursor.execute(f"SELECT * FROM {name}")
        return pl.from_arrow(cursor.fetch_arrow_table())


def read_excel(path: Path) -> pl.DataFrame:
    header, *rows = (
        CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
    )
    return pl.DataFrame(rows, header, orient="row")


def formats(folder: Path):
    """Yield a name, a number of rows, the source, and its plain read."""
    table = make_table(1_000_000)
    table.write_csv(path := folder / "table.csv")
    yield "CSV", len(table), path, lambda: pl.read_csv(path)
    with path.open("rb") as plain, gzip.open(packed := folder / "table.csv.gz", "wb", 1) as file:
        shutil.copyfileobj(plain, file)
    yield "CSV, gzipped", len(table), packed, lambda: pl.read_csv(packed)
    table.write_parquet(path := folder / "table.parquet")
    yield "Parquet", len(table), path, lambda: pl.read_parquet(path)
    table = table.head(1_000_000 if LONG else 300_000)
    table.write_ndjson(path := folder / "table.jsonl")
    yield "JSON Lines", len(table), path, lambda: pl.read_ndjson(path)
    with sqlite.connect(str(path := folder / "table.db"), autocommit=False) as connection:
        with connection.cursor() as cursor:
            cursor.adbc_ingest("visits", table.to_arrow())
        connection.commit()
    yield "SQLite", len(table), path, lambda: read_sql(sqlite.connect(str(path)), "visits")
    with running_postgres() as server:
        server.store("visits", table.to_arrow())
        os.environ["PGPASSWORD"] = PASSWORD
        url = f"{server.url}?table=visits"
        yield "PostgreSQL", len(table), url, lambda: read_sql(server.connect(), "visits")
    table = table.head(200_000 if LONG else 20_000)
    write_excel(path := folder / "table.xlsx", {"visits": rows_of(table.to_arrow())})
    yield "Excel", len(table), path, lambda: read_excel(path)


def against_plain(name, rows, source, read, width=20):
    plain = seconds(lambda: plain_avf(read()), 2)
    job = oddfellows.simulate(make_job(width), {"north": source}).seconds
    return name, f"{rows:,}", f"{plain:.2f}", f"{job:.2f}", f"{job / plain:.2f}"


def compare_formats(folder: Path) -> None:
    header = ["source", "rows", "plain read and AVF, s", "job, s", "ratio"]
    print_table(header, (against_plain(*case) for case in formats(folder)))


def commands(path: Path, width: int) -> list[str]:
    """Time the job, `job init` and what `party check` does, with the node's peak memory."""
    with peak_memory() as peaks:
        job = oddfellows.simulate(make_job(width), {"north": path}).seconds
    command = [Path(sys.executable).with_name("oddfellows"), "job", "init", path]
    draft = seconds(lambda: subprocess.run(command, check=True, capture_output=True))
    declared = load_job(make_job(width))
    check = seconds(lambda: check_table(Source(source=str(path)), declared, folder=Path()))
    return [f"{job:.2f}", f"{max(peaks.values()) >> 20}", f"{draft:.2f}", f"{check:.2f}"]


COMMANDS = ["job, s", "node, MiB", "job init, s", "party check, s"]


def compare_sizes(folder: Path) -> None:
    def grown():
        with (path := folder / "large.csv").open("wb") as file:
            for millions in range(1, 11 if LONG else 2):
                make_table(10**6, first=millions * 10**6).write_csv(
                    file, include_header=millions == 1
                )
                file.flush()
                if millions in (1, 10):
                    yield f"{millions * 10**6:,}", *commands(path, 20)

    print_table(["CSV rows of 20 columns", *COMMANDS], grown())


def compare_width(folder: Path) -> None:
    make_table(20_000, 1000).write_csv(path := folder / "wide.csv")
    plain = seconds(lambda: plain_avf(pl.read_csv(path)))
    row = "20,000", f"{plain:.2f}", *commands(path, 1000)
    print_table(["CSV rows of 1,000 columns", "plain read and AVF, s", *COMMANDS], [row])


def compare_spellings(folder: Path) -> None:
    random = np.random.default_rng(0)
    numbers = pl.Series(random.uniform(0, 5000, 10**6).round(2)).cast(pl.String)
    moments = pl.Series(random.integers(1.6e9, 1.7e9, 10**6) * 1000).cast(pl.Datetime("ms"))
    amount, period = {"range": [0, 5000]}, {"range": ["2020-01-01 00:00", "2024-01-01 00:00"]}
    cases = {
        "1234.56": (numbers, amount),
        "1234,56": (numbers.str.replace(".", ",", literal=True), amount),
        "1234.56, and some NA": (numbers.clone().scatter(range(0, 10**6, 20), "NA"), amount),
        "2021-03-25 14:30:05": (moments.dt.strftime("%F %T"), period),
        "25/03/2021": (moments.dt.strftime("%d/%m/%Y"), period),
        "03/25/2021 02:30:05 PM": (moments.dt.strftime("%m/%d/%Y %I:%M:%S %p"), period),
        "500,000 different, hashed": (numbers, {"buckets": 1024}),
    }

    def timed(cells, column):
        pl.DataFrame({"x": cells}).write_csv(path := folder / "one.csv", separator=";")
        job = {"algorithm": "hbos", "epsilon": 1.0, "columns": {"x": column}}
        return f"{oddfellows.simulate(job, {'north': path}).seconds:.2f}"

    print_table(
        ["1,000,000 cells", "job, s"], ((name, timed(*case)) for name, case in cases.items())
    )


if __name__ == "__main__":
    parts = {
        "formats": compare_formats,
        "size": compare_sizes,
        "width": compare_width,
        "spellings": compare_spellings,
    }
    for part in [name for name in parts if name in sys.argv] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](Path(scratch))
