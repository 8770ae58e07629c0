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
from oddfellows.algorithms.encoding.cells import (
    as_text,
    decoded,
    each_distinct,
    ids,
    is_text,
    text_bytes,
)
from oddfellows.algorithms.encoding.dates import read_moments
from oddfellows.algorithms.moments import DAY, Unit
from oddfellows.algorithms.spelling import fold

_PLAIN = r"^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]{1,2})?$"
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([ '’])\d{3}(\1\d{3})*(\.\d*)?")
_TAGGED_NAN = re.compile(r"nan\(\w*\)$")
_WORDS = {"": math.nan, "true": 1.0, "false": 0.0}
_ISO = r"^[1-9]\d{3}-\d\d-\d\d"
_ISO_CLOCK = r"[ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?"
# Arrow reads these quickly, and just as `read_moments` would.
_ISO_FORMS = {
    rf"{_ISO}({_ISO_CLOCK})?$": pa.timestamp("us"),
    rf"{_ISO}{_ISO_CLOCK}(Z|[-+]\d\d(:?\d\d)?)$": pa.timestamp("us", "UTC"),
}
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
        return _moments(cells, column)
    kind = cells.type
    if kind == pa.float64() or pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return _parsed(cells.cast(pa.float64(), safe=False))
    # A float32 or a decimal goes through its text, to land in the bin that its text would.
    text = cells.cast(pa.string()) if pa.types.is_floating(kind) else as_text(cells)
    if (floats := try_cast(text, pa.float64())) is not None:
        return _parsed(floats)
    # Most often a few marks such as NA are in the way, and those end in no digit.
    bounds, data = text_bytes(text)
    last = data[bounds[1:] - 1] if len(data) else np.zeros(len(text))
    plain = pa.array((last >= ord("0")) & (last <= ord("9")) & (np.diff(bounds) > 0))
    if (floats := try_cast(text.filter(plain), pa.float64())) is None:
        text = pc.ascii_trim_whitespace(text)
        plain = pc.match_substring_regex(text, _PLAIN).fill_null(False)
        floats = text.filter(plain).cast(pa.float64())
    mask = np.asarray(plain)
    values, other = np.empty(len(text)), np.zeros(len(text), np.bool_)
    values[mask] = floats.to_numpy(zero_copy_only=False)
    rest = each_distinct(text.filter(pc.invert(plain)), _read_number, np.float64)
    values[~mask], other[~mask] = rest.reshape(-1, 2).T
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


def try_cast(cells: pa.Array, kind: pa.DataType) -> pa.Array | None:
    """Convert every cell, or return None."""
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        _ = cells[:64].cast(kind)  # a cast that fails is slow, so try a few cells first
        return cells.cast(kind)
    return None


def try_iso(texts: pa.Array) -> pa.Array | None:
    """Convert every cell to a timestamp, if all are in one ISO form."""
    for pattern, kind in _ISO_FORMS.items():
        if all(
            not pc.match_substring_regex(part, pattern).false_count for part in (texts[:64], texts)
        ):
            return try_cast(texts, kind)
    return None


def _parsed(floats: pa.Array) -> Numbers:
    return Numbers(floats.to_numpy(zero_copy_only=False), np.zeros(len(floats), np.bool_))


def _moments(cells: pa.Array, column: Ranged) -> Numbers:
    if pa.types.is_dictionary(cells.type) and is_text(cells.type.value_type):
        spellings = pa.concat_arrays([as_text(cells.dictionary), pa.nulls(1, pa.string())])
        found = _moments(spellings, column)
        rows = cells.indices.cast(pa.int32()).fill_null(len(spellings) - 1).to_numpy()
        return Numbers(found.values.take(rows), found.other.take(rows))
    cells = decoded(cells)
    if isinstance(cells, pa.TimestampArray | pa.Date32Array | pa.Date64Array):
        return Numbers(_measure_stamps(cells, column.unit), np.zeros(len(cells), np.bool_))
    texts = ids(cells)
    values, unread = np.full(len(texts), np.nan), np.asarray(pc.not_equal(texts, "")).copy()
    filled = unread.copy()
    for pattern, kind in _ISO_FORMS.items():
        iso = pc.match_substring_regex(texts, pattern)
        if iso.true_count and (stamps := try_cast(texts.filter(iso), kind)) is not None:
            rows = np.asarray(iso)
            values[rows], unread[rows] = _measure_stamps(stamps, column.unit), False
        if not unread.any():
            break
    else:
        values[unread] = read_moments(texts.filter(unread), column.unit, sum(column.range) / 2)
    return Numbers(values, np.isnan(values) & filled)


def _measure_stamps(stamps: pa.Array, unit: Unit) -> NDArray[np.float64]:
    if pa.types.is_date(stamps.type):
        stamps = stamps.cast(pa.timestamp("s"), safe=False)
    per_second = _TICKS[stamps.type.unit]
    whole, part = np.divmod(stamps.cast(pa.int64()).fill_null(0).to_numpy(), per_second)
    if unit == "date":
        values = (whole // DAY).astype(np.float64)
    else:
        values = (whole % DAY if unit == "time" else whole) + part / per_second
    return np.asarray(np.where(np.asarray(stamps.is_null()), np.nan, values))


def _read_number(text: str) -> tuple[float, bool]:
    """Return a cell's number, and whether it does not parse."""
    folded = fold(text).replace("\N{MINUS SIGN}", "-")
    if folded in _WORDS:
        return _WORDS[folded], False
    if grouped := _GROUPED.fullmatch(folded):
        folded = folded.replace(grouped[1], "")
    folded = _TAGGED_NAN.sub("nan", folded)
    if "_" not in folded:  # only Python writes numbers so
        with suppress(ValueError):
            return float(folded), False
    return math.nan, True
