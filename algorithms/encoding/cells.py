"""Cells of any Arrow type as text, and work done once for each distinct cell."""

import datetime as dt
import json
import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike, NDArray


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def decoded(cells: pa.Array) -> pa.Array:
    """Return the cells without dictionary encoding."""
    if not pa.types.is_dictionary(cells.type):
        return cells
    values = cells.dictionary
    return (as_text(values) if is_text(values.type) else values).take(cells.indices)


def as_text(cells: pa.Array) -> pa.Array:
    """Spell each cell as a CSV file would. NaN is null, and a whole number has no point."""
    if cells.type == pa.string():
        return cells
    cells = decoded(cells)
    if pa.types.is_floating(cells.type):
        return _float_text(cells)
    if pa.types.is_decimal(cells.type) or pa.types.is_time(cells.type):
        return pc.replace_substring_regex(cells.cast(pa.string()), r"\.0+$", "")
    if pa.types.is_timestamp(cells.type):
        # Spreadsheets and data frames keep a date as its midnight.
        text = cells.cast(pa.timestamp(cells.type.unit)).cast(pa.string())
        return pc.replace_substring_regex(text, r"( 00:00:00)?(\.0+)?$", "")
    if not isinstance(cells.type, pa.BaseExtensionType):
        with suppress(pa.ArrowException):
            return cells.cast(pa.string())
    return pa.array([_spell(cell) for cell in cells], pa.string())


def _float_text(cells: pa.Array) -> pa.Array:
    wide = cells.cast(pa.float64())
    whole = pc.and_(pc.equal(pc.floor(wide), wide), pc.less(pc.abs(wide), 2.0**63))
    digits = wide.cast(pa.int64(), safe=False).cast(pa.string())
    text = pc.if_else(whole, digits, cells.cast(pa.string()))
    return pc.if_else(pc.is_nan(wide), None, text)


def _spell(cell: pa.Scalar) -> str | None:
    try:
        value = cell.as_py()
    except ValueError, OverflowError:
        return "\N{REPLACEMENT CHARACTER}"
    return spell_cell(value)


def spell_cell(value: object) -> str | None:
    """Spell one Python value as `as_text` spells a column of them."""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer() and abs(value) < 2.0**63:
        return str(int(value))
    if isinstance(value, float) and math.isnan(value):
        return None
    if isinstance(value, dt.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, list | dict):
        return json.dumps(value, default=str)
    return None if value is None else str(value)


def text_bytes(texts: pa.Array) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """Return where each text starts and the last one ends, and the bytes that those index."""
    _, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int32)[texts.offset : texts.offset + len(texts) + 1]
    return bounds, np.frombuffer(data or b"", np.uint8)


def distinct(cells: pa.Array) -> tuple[list[str], NDArray[Any]]:
    """Return the text of the distinct cells, and each cell's index among them. Null is blank."""
    if pa.types.is_integer(cells.type) and len(cells) > 1000 and not cells.null_count:
        integers = cells.to_numpy()
        low, high = int(integers.min()), int(integers.max())
        if high - low < 100:  # codes, which index their own range faster than a hash table would
            return list(map(str, range(low, high + 1))), integers - integers.dtype.type(low)
    if not pa.types.is_dictionary(cells.type):
        try:
            cells = cells.dictionary_encode()
        except pa.ArrowNotImplementedError:
            cells = as_text(cells).dictionary_encode()
    values, indices = cells.dictionary, cells.indices
    if len(values) > 2 * len(cells) + 100:  # a slice of a column with many values
        return distinct(decoded(cells))
    texts = [text or "" for text in as_text(values).to_pylist()]
    if indices.null_count:
        indices = indices.cast(pa.int32()).fill_null(len(texts))
        texts.append("")
    return texts, indices.to_numpy()


def each_distinct(
    cells: pa.Array, convert: Callable[[str], object], dtype: DTypeLike
) -> NDArray[Any]:
    """Convert every cell's text, calling `convert` once for each distinct one."""
    texts, indices = distinct(cells)
    return np.asarray(np.array([convert(text) for text in texts], dtype).take(indices, axis=0))


def ids(cells: pa.Array) -> pa.Array:
    """Return ids as trimmed text, blank where there is none."""
    text = pc.utf8_trim_whitespace(as_text(cells))
    return text.fill_null("") if text.null_count else text
