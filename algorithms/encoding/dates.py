"""Dates and times in the spellings that people use."""

import datetime as dt
import math
import re
from contextlib import suppress
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from oddfellows.algorithms.encoding.cells import each_distinct, ids, text_bytes
from oddfellows.algorithms.moments import DAY, Unit, measure
from oddfellows.algorithms.spelling import fold

_MONTHS = "january february march april may june july august september october november december"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_NAME = r"(?P<month>[a-z]{3,9})\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DATES = (
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
    rf"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?{_YEAR}",
    rf"(?P<day>\d\d?)[-/](?P<month>\d\d?)[-/]{_YEAR}(?P<unordered>)",
    rf"{_WEEKDAY}{_DAY}\.?[-/ ]?{_NAME},?[-/ ]?{_YEAR}",
    rf"{_WEEKDAY}{_NAME}[-/ ]{_DAY},?[-/ ]{_YEAR}",
    rf"(?P<year>\d{{4}})[-/ ]{_NAME}[-/ ]{_DAY}",
)
_CLOCK = re.compile(
    r"(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?"
    r" ?(?:(?P<half>[ap])\.?m\.?)? ?(?:z|utc|gmt)?"
    r"(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?",
    re.ASCII,
)


def read_moments(cells: pa.Array, unit: Unit, around: float) -> NDArray[np.float64]:
    """Measure each cell in `unit`; NaN where it cannot be.

    A year of two digits is the one nearest to `around`, which is in `unit` too. A spelling such
    as 03/04/2020 is not read: only its site can say which number is the day.
    """
    year = 1970 + round(around / (1 if unit == "date" else DAY) / 365.25)
    dates, clocks = split_clock(ids(cells))
    days = each_distinct(dates, lambda text: _days(text, year), np.float64)
    seconds = each_distinct(clocks, _seconds, np.float64)
    if unit != "time":
        return np.asarray(
            days + np.floor(seconds / DAY) if unit == "date" else days * DAY + seconds
        )
    clock_alone = pc.and_(pc.equal(dates, ""), pc.not_equal(clocks, ""))
    return np.asarray(np.where(np.isnan(days) & ~np.asarray(clock_alone), np.nan, seconds % DAY))


def split_clock(texts: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Cut each text where its time of day starts. The halves repeat far more than wholes do."""
    colons = pc.find_substring(texts, ":").to_numpy()
    if not np.any(colons > 0):
        return texts, pa.repeat("", len(texts))
    bounds, data = text_bytes(texts)
    cuts = np.where(colons > 0, bounds[:-1] + colons, bounds[1:])
    for digits in (1, 2):
        before = data[cuts - 1]
        cuts -= (colons >= digits) & (before >= ord("0")) & (before <= ord("9"))
    both = np.append(np.column_stack([bounds[:-1], cuts]), bounds[-1:])
    halves = pa.StringArray.from_buffers(2 * len(texts), pa.py_buffer(both), pa.py_buffer(data))
    firsts = np.arange(0, len(halves), 2)
    return halves.take(firsts), halves.take(firsts + 1)


@lru_cache(1 << 16)
def _days(text: str, around: int) -> float:
    folded = re.sub(r",$|(?<=\d)[t:]$", "", fold(text[:60]))
    for pattern in _DATES:
        if parts := re.fullmatch(pattern, folded, re.ASCII):
            year, month, day = int(parts["year"]), _month(parts["month"]), int(parts["day"])
            if len(parts["year"]) == 2:
                year = around - 50 + (year - around + 50) % 100
            if "unordered" in parts.groupdict() and day != month:
                break
            with suppress(ValueError):
                return measure(dt.date(year, month, day), "date")
    return math.nan


def _month(text: str) -> int:
    names = enumerate(_MONTHS.split(), 1)
    return (
        int(text) if text.isdigit() else next((n for n, name in names if name.startswith(text)), 0)
    )


@lru_cache(1 << 17)
def _seconds(text: str) -> float:
    """Return seconds since midnight UTC, which a time zone may push into another day."""
    clock = _CLOCK.fullmatch(fold(text[:60]) or "0:00")
    if clock is None or (hour := int(clock["hour"])) > (12 if clock["half"] else 23):
        return math.nan
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"] == "p")
    ahead = 60 * int(clock["hours"] or 0) + int(clock["minutes"] or 0)
    minutes = 60 * hour + int(clock["minute"]) + (ahead if clock["sign"] == "-" else -ahead)
    return 60 * minutes + float((clock["second"] or "0").replace(",", "."))
