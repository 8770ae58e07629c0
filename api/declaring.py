"""A declaration that suits a sample of one column, and shows little of any one row."""

import datetime as dt
import math
from collections import Counter
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from oddfellows.algorithms.columns import MISSING, OTHER, Ranged, Vector
from oddfellows.algorithms.encoding import ids, numbers, vectors
from oddfellows.algorithms.encoding.numeric import as_lists
from oddfellows.algorithms.moments import DAY, show
from oddfellows.algorithms.spelling import Value, fold, plain_number

Declaration = dict[str, object]

_RARE = 5
"""A value is listed only if this many rows hold it, or fewer in a very small sample."""
_MOST_VALUES = 200
_MOST_CODES = 12
"""Whole numbers with no more different values than this are taken for codes."""
_MOSTLY = 0.8
_BUCKETS = 256
_SCATTERED = np.arange(200) * math.sqrt(2) % 1
"""Where the cells that decide a column's kind are taken from, in no regular step."""
_ANY_MOMENT = Ranged(range=(0, 2e9), unit="datetime")
_ANY_TIME = Ranged(range=(0, DAY), unit="time")


def declare(cells: pa.Array) -> Declaration | str:
    """Return the declaration, or why the column is better left out."""
    texts = ids(cells)
    texts = texts.filter(pc.not_equal(texts, ""))
    if not len(texts):
        return "it is blank"
    few = texts.take((_SCATTERED * len(texts)).astype(int)) if len(texts) > 200 else texts
    if _most(pc.match_substring_regex(few, r"^[\[{] *[-+.\d]").true_count, few):
        return _vector(texts)
    has_figures = pc.match_substring_regex(few, r"^[^a-zA-Z]*\d|\d.*\d.*\d").true_count
    if not has_figures or pc.match_substring_regex(few, r"^0\d+$").true_count:  # codes, like 007
        return _categories(texts)
    if _parses(few, None):
        values = _finite(numbers(texts).values)
        if np.any(values % 1) or len(np.unique(values)) > _MOST_CODES:
            return _numbers(values) | _allowing_others(len(values), texts)
        return _categories(texts)
    if _parses(few, _ANY_MOMENT):
        seconds = _finite(numbers(texts, _ANY_MOMENT).values)
        return _moments(seconds) | _allowing_others(len(seconds), texts)
    if _parses(few, _ANY_TIME):
        return {"range": [dt.time(0), dt.time(23, 59, 59)]}
    return _categories(texts)


def _most(count: int, cells: pa.Array) -> bool:
    return count >= _MOSTLY * len(cells)


def _parses(texts: pa.Array, column: Ranged | None) -> bool:
    """Marks such as `?` and `NA` may fill many rows, so different values count too."""
    return any(
        _most(len(_finite(numbers(cells, column).values)), cells)
        for cells in (texts, texts.unique())
    )


def _finite(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return values[np.abs(values) < 1e300]


def _categories(texts: pa.Array) -> Declaration | str:
    counts: Counter[str] = Counter()
    spellings: dict[str, str] = {}
    found, times = texts.value_counts().flatten()
    if len(found) > max(_MOST_VALUES, 0.9 * len(texts)):
        return "nearly every row has a value of its own"
    for count, text in sorted(zip(times.to_pylist(), found.to_pylist(), strict=True), reverse=True):
        key = plain_number(fold(text))
        counts[key] += count
        spellings.setdefault(key, text)
    rare = min(_RARE, max(2, len(texts) // 40))
    common = [key for key, count in counts.items() if count >= rare]
    common = [key for key in common if key not in ("", OTHER, MISSING)]
    if not common:
        return "nearly every row has a value of its own"
    if len(common) > _MOST_VALUES:
        return {"buckets": _BUCKETS}
    values = [_typed(key, spellings[key]) for key in common]
    values.sort(key=lambda value: (1, fold(value)) if isinstance(value, str) else (0, value))
    return {"values": values, **_allowing_others(sum(counts[key] for key in common), texts)}


def _allowing_others(fitting: int, texts: pa.Array) -> Declaration:
    return {} if _most(fitting, texts) else {"other": True}


def _typed(key: str, spelling: str) -> Value:
    if key in ("true", "false"):
        return key == "true"
    is_whole = key.isascii() and key.removeprefix("-").isdigit() and len(key) < 16
    return int(key) if is_whole and spelling.partition(".")[0] == key else spelling


def _numbers(values: NDArray[np.float64]) -> Declaration:
    declaration: Declaration = {"range": _rounded(values.min(), values.max())}
    # On a linear scale, nine rows in ten would share the first bin.
    if values.min() >= 0 and 0 < 50 * np.quantile(values, 0.9) < values.max():
        declaration["scale"] = "log"
    return declaration


def _rounded(low: float, high: float) -> list[float]:
    """Widen a range to round ends, which say little about the rows that are at them."""
    span = high - low or abs(high) or 1.0
    step = Decimal(10) ** math.floor(math.log10(span))
    step /= 2 if span < 3 * step else 1
    ends = [
        (Decimal(str(end)) / step).to_integral_value(rounding) * step
        for end, rounding in ((low, ROUND_FLOOR), (high, ROUND_CEILING))
    ]
    ends[1] += step if ends[0] == ends[1] else 0
    return [int(end) if end == int(end) and abs(end) < 2**53 else float(end) for end in ends]


def _moments(seconds: NDArray[np.float64]) -> Declaration:
    first, last = (int(show(end, "datetime")[:4]) for end in (seconds.min(), seconds.max()))
    if np.any(seconds % DAY):
        return {"range": [dt.datetime(first, 1, 1), dt.datetime(last, 12, 31, 23, 59, 59)]}
    return {"range": [dt.date(first, 1, 1), dt.date(last, 12, 31)]}


def _vector(texts: pa.Array) -> Declaration | str:
    length = pc.mode(pc.list_value_length(as_lists(texts)))[0]["mode"].as_py()
    values = _finite(vectors(texts, Vector(vector=length, range=(0, 1))).values)
    if not _most(len(values) // length, texts):
        return "its lists are not all numbers, or differ in length"
    return {"vector": length, "range": _rounded(values.min(), values.max())}
