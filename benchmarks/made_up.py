"""Made-up tables for the benchmarks of count-based jobs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

COLUMNS = 20


def categories(rows: int, values: int = 10) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Return a table of skewed categories, and its declarations."""
    random = np.random.default_rng(rows)
    labels = pl.Series([f"v{value}" for value in range(values)])
    weights = 1 / np.arange(1, values + 1) ** 1.5
    codes = random.choice(values, (COLUMNS, rows), p=weights / weights.sum())
    table = pl.DataFrame({f"c{at}": labels.gather(column) for at, column in enumerate(codes)})
    return _with_ids(table), {name: {"values": labels.to_list()} for name in table.columns}


def numbers(rows: int) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Return a table of correlated measurements, and its declarations."""
    random = np.random.default_rng(rows)
    shared = random.normal(size=(COLUMNS, 3)) @ random.normal(size=(3, rows))
    values = (50 + 4 * (shared + random.normal(size=(COLUMNS, rows)))).round(3)
    table = pl.DataFrame({f"x{at}": column for at, column in enumerate(values)})
    return _with_ids(table), {name: {"range": [0, 100]} for name in table.columns}


def deal(table: pl.DataFrame, parties: int, folder: Path) -> Mapping[str, Path]:
    """Write each site's rows to a CSV file."""
    files = {f"site{at}": folder / f"site{at}-of-{parties}.csv" for at in range(parties)}
    for at, file in enumerate(files.values()):
        table.gather_every(parties, at).write_csv(file)
    return files


def _with_ids(table: pl.DataFrame) -> pl.DataFrame:
    return table.select(pl.format("r{}", pl.int_range(pl.len())).alias("id"), pl.all())
