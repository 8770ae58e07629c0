"""Numbers, dates and vectors as floats."""

import math
import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from oddfellows.algorithms.columns import Ranged, Vector
from oddfellows.algorithms.encoding.cells import as_text, decoded, each_distinct, is_text
from oddfellows.algorithms.encoding.dates import read_moment
from oddfellows.algorithms.moments import DAY, Unit, measure
from oddfellows.algorithms.spelling import fold

_PLAIN = r"^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]{1,2})?$"
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([ ,'’])\d{3}(\1\d{3})*(\.\d*)?")
_WORDS = {"": math.nan, "true": 1.0, "false": 0.0}
_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


class Numbers(NamedTuple):
    values: NDArray[np.float64]
    """NaN where a cell is missing or does not parse. May be infinite, and may be read-only."""
    other: NDArray[np.bool_]
    """The rows that do not parse."""

    @property
    def missing(self) -> NDArray[np.bool_]:
        """The rows that are blank."""
        unknown = np.isnan(self.values if self.values.ndim == 1 else self.values[:, 0])
        return np.logical_and(unknown, ~self.other)


def numbers(cells: pa.Array, column: Ranged | None = None) -> Numbers:
    """Return a number for each cell. `column` says whether they are dates or times."""
    if column is not None and column.unit != "number":
        return _moments(cells, column.unit)
    kind = cells.type
    if kind == pa.float64() or pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return _parsed(cells.cast(pa.float64(), safe=False))
    # A float32 or a decimal goes through its text, to land in the bin that its text would.
    text = cells.cast(pa.string()) if pa.types.is_floating(kind) else as_text(cells)
    with suppress(pa.ArrowInvalid):
        _ = text[:64].cast(pa.float64())  # a cast that fails is slow, so try a few cells first
        return _parsed(text.cast(pa.float64()))
    text = pc.ascii_trim_whitespace(text)
    plain = pc.match_substring_regex(text, _PLAIN).fill_null(False)
    mask = plain.to_numpy(zero_copy_only=False)
    values, other = np.empty(len(text)), np.zeros(len(text), np.bool_)
    values[mask] = text.filter(plain).cast(pa.float64()).to_numpy()
    values[~mask], other[~mask] = _one_by_one(text.filter(pc.invert(plain)), "number")
    return Numbers(values, other)


def vectors(cells: pa.Array, column: Vector) -> Numbers:
    """Return a row of numbers for each cell: a list, or text such as `[0.1, 0.2]`.

    A list of another length, or with anything but numbers in it, does not parse.
    """
    lists = as_lists(cells)
    blank = lists.is_null().to_numpy(zero_copy_only=False)
    fits = pc.equal(pc.list_value_length(lists), column.vector).fill_null(False)
    entries = lists.filter(fits).flatten()
    if pa.types.is_floating(entries.type):
        entries = entries.cast(pa.float64())
    found = numbers(entries).values.reshape(-1, column.vector)
    values = np.full((len(lists), column.vector), np.nan)
    values[fits.to_numpy(zero_copy_only=False)] = found
    unknown = np.isnan(values).any(axis=1)
    values[unknown] = np.nan
    return Numbers(values, unknown & ~blank)


def as_lists(cells: pa.Array) -> pa.Array:
    """Return list cells as they are, and split the text of any others."""
    cells = decoded(cells)
    if isinstance(cells, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
        return cells
    text = pc.utf8_trim(as_text(cells), "[]{}() \t\r\n")
    text = pc.if_else(pc.equal(text, ""), None, text)
    spaced = pc.replace_substring(pc.replace_substring(text, ",", " "), ";", " ")
    return pc.ascii_split_whitespace(spaced)


def _parsed(floats: pa.Array) -> Numbers:
    return Numbers(floats.to_numpy(zero_copy_only=False), np.zeros(len(floats), np.bool_))


def _moments(cells: pa.Array, unit: Unit) -> Numbers:
    if is_text(cells.type) and unit != "time":
        with suppress(pa.ArrowInvalid):
            _ = cells[:64].cast(pa.timestamp("us"))
            cells = cells.cast(pa.timestamp("us"))
    if not pa.types.is_timestamp(cells.type):
        return _one_by_one(cells, unit)
    per_second = _TICKS[cells.type.unit]
    ticks = cells.cast(pa.int64()).fill_null(0).to_numpy()
    if unit == "date":
        values = (ticks // (per_second * DAY)).astype(np.float64)
    else:
        values = (ticks % (per_second * DAY) if unit == "time" else ticks) / per_second
    values[cells.is_null().to_numpy(zero_copy_only=False)] = np.nan
    return Numbers(values, np.zeros(len(cells), np.bool_))


def _one_by_one(cells: pa.Array, unit: Unit) -> Numbers:
    def read(text: str) -> tuple[float, bool]:
        try:
            return read_number(text, unit), False
        except ValueError:
            return math.nan, True

    found = each_distinct(cells, read, np.float64).reshape(-1, 2)
    return Numbers(found[:, 0].copy(), found[:, 1].astype(np.bool_))


def read_number(text: str, unit: Unit = "number") -> float:
    """Read one cell: NaN if it is blank, and `ValueError` if it does not parse."""
    folded = fold(text)
    if unit != "number" and folded:
        moment = read_moment(folded)
        if moment is None:
            raise ValueError("not a date or time")
        return measure(moment, unit)
    if folded in _WORDS:
        return _WORDS[folded]
    folded = folded.replace("\N{MINUS SIGN}", "-")
    if grouped := _GROUPED.fullmatch(folded):
        folded = folded.replace(grouped[1], "")
    if "_" in folded:
        raise ValueError("only Python writes numbers so")
    return float(folded)
