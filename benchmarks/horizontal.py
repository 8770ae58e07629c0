"""Horizontal AVF through real nodes, beside plain AVF in Polars on the pooled file."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import made_up
import polars as pl
import tomli_w
from measuring import SHARED, print_table, seconds

import oddfellows


def plain_avf(file: Path, columns: Mapping[str, Any], top: int) -> list[str]:
    """Read the categories straight into codes, and sum their counts by look-up."""
    types = {name: pl.Enum(column["values"]) for name, column in columns.items()}
    table = pl.read_csv(file, schema_overrides=types)
    counts = []
    for name in columns:
        codes = table[name].to_physical()
        seen = dict(codes.value_counts().iter_rows())
        by_code = pl.Series([seen.get(code, 0) for code in range(max(seen) + 1)], dtype=pl.Int32)
        counts.append(pl.lit(by_code).gather(pl.col(name).to_physical()).alias(name))
    return table.select(pl.col("id").bottom_k_by(pl.sum_horizontal(counts), top))["id"].to_list()


def jobs(rows: int, repeats: int, folder: Path) -> Iterator[list[object]]:
    cases = [(3, None, 10, 10), (3, 1, 10, 10), (2, None, 10, 10), (5, None, 10, 10)]
    cases += [(7, None, 10, 10), (7, 1, 10, 10), (3, None, 1000, 10), (3, None, 10, 998)]
    for parties, collusion, top, values in cases:
        table, columns = made_up.categories(rows, values)
        table.write_csv(folder / "pooled.csv")
        files = made_up.deal(table, parties, folder)
        job = {"id": "id", "top": top, "epsilon": 1.0, "columns": columns}
        plain = seconds(lambda: plain_avf(folder / "pooled.csv", columns, top), 3)  # noqa: B023
        runs = [oddfellows.simulate(job, files, collusion=collusion) for _ in range(repeats)]
        run = sorted(runs, key=lambda run: run.seconds)[repeats // 2]
        yield [
            parties,
            collusion or parties - 1,
            f"{top:,}",
            f"{len(columns) * (values + 2):,}",
            f"{run.seconds:.2f}",
            f"{plain:.2f}",
            f"{run.seconds / plain:.1f}x",
            run.rounds,
            f"{(run.bytes or 0) / 1e6:.1f}",
        ]


def whole_command(file: Path, folder: Path) -> float:
    table = pl.read_csv(file).drop("label")
    columns = {name: {"values": table[name].unique().to_list()} for name in table.columns[1:]}
    (folder / "job.toml").write_text(
        tomli_w.dumps({"id": "id", "epsilon": 1.0, "columns": columns})
    )
    command = [Path(sys.executable).with_name("oddfellows"), "simulate", folder / "job.toml"]
    for name, path in made_up.deal(table, 3, folder).items():
        command += ["--party", f"{name}={path}"]
    return seconds(lambda: subprocess.run(command, check=True, capture_output=True), 3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        print(f"AVF on {options.rows:,} CSV rows of {made_up.COLUMNS} columns, ε = 1\n")
        header = ["Parties", "Collusion", "Top", "Cells", "Job (s)", "Polars (s)", "Ratio"]
        print_table([*header, "Rounds", "MB"], jobs(options.rows, options.repeats, Path(folder)))
        if (small := SHARED / "data" / "categorical" / "lymphography.csv").exists():
            taken = whole_command(small, Path(folder))
            print(f"The whole `simulate` command on lymphography, three parties: {taken:.2f} s")


if __name__ == "__main__":
    main()
