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

from oddfellows.algorithms.encoding.cells import as_text, each_distinct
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
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d))? ?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?:z|utc|gmt)?(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?"
)
# The pieces repeat far more than whole cells do, so each is read once.
_PIECES = (
    r"^(?:(?P<date>[^:]*?),?[ Tt]+)??(?P<clock>\d\d?:\d\d(?::\d\d)?)"
    r"(?:[.,](?P<fraction>\d{1,9}))?(?P<rest>[^\d].*)?$"
)


def read_moments(cells: pa.Array, unit: Unit, around: float) -> NDArray[np.float64]:
    """Measure each cell in `unit`; NaN where it cannot be.

    A year of two digits is the one nearest to `around`, which is in `unit` too. A spelling such
    as 03/04/2020 is not read: only its site can say which number is the day.
    """
    year = 1970 + round(around / (1 if unit == "date" else DAY) / 365.25)
    texts = pc.utf8_trim_whitespace(as_text(cells))
    pieces = pc.extract_regex(texts, _PIECES)
    dates, clocks, fractions, rests = pieces.flatten()
    days = each_distinct(pc.coalesce(dates, texts), lambda text: _days(text, year), np.float64)
    timed = pieces.is_valid().to_numpy(zero_copy_only=False)
    seconds = each_distinct(pc.binary_join_element_wise(clocks, rests, ""), _seconds, np.float64)
    fraction = pc.binary_join_element_wise("0.", fractions, "0", "").cast(pa.float64())
    seconds += fraction.to_numpy(zero_copy_only=False)
    if unit == "time":
        dated = pc.not_equal(dates, "").fill_null(True).to_numpy(zero_copy_only=False)
        # A moment at midnight may be written as its date alone.
        return np.where(dated & np.isnan(days), np.nan, np.where(timed, seconds % DAY, 0.0))
    seconds[~timed] = 0
    return np.asarray(days + np.floor(seconds / DAY) if unit == "date" else days * DAY + seconds)


@lru_cache(1 << 16)
def _days(text: str, around: int) -> float:
    folded = fold(text[:60])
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
    clock = re.fullmatch(_CLOCK, fold(text[:60]), re.ASCII)
    if clock is None or (hour := int(clock["hour"])) > (12 if clock["half"] else 23):
        return math.nan
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"] == "p")
    ahead = 60 * int(clock["hours"] or 0) + int(clock["minutes"] or 0)
    minutes = 60 * hour + int(clock["minute"]) + (ahead if clock["sign"] == "-" else -ahead)
    return 60 * minutes + int(clock["second"] or 0)
