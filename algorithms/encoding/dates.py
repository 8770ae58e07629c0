"""Dates and times in the spellings that people use."""

import datetime as dt
import re
from contextlib import suppress

from oddfellows.algorithms.moments import Moment

_MONTHS = (
    "january february march april may june july august september october november december"
).split()
_YEAR = r"(?P<year>\d{4}|\d\d)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_NAME = r"(?P<month>[a-z]{3,9})\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_CLOCK = re.compile(
    r"(?:^|,? +|(?<=\d)[t:])(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r" ?(?:(?P<half>[ap])\.?m\.?)? ?(?:z|utc|gmt)?(?P<zone>[+-]\d\d(?::?\d\d)?)?$",
    re.ASCII,
)
_DATES = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
        rf"{_WEEKDAY}{_DAY}\.?[-/ ]?{_NAME},?[-/ ]?{_YEAR}",
        rf"{_WEEKDAY}{_NAME}[-/ ]{_DAY},?[-/ ]{_YEAR}",
    )
]


def read_moment(folded: str) -> Moment | None:
    """Read a date, a time of day or both, from lower-case text.

    A spelling such as 03/04/2020 is not read: only its site can say which number is the day.
    """
    with suppress(ValueError):
        clock = _CLOCK.search(folded) if len(folded) < 80 else None
        if clock is None:
            return _date(folded)
        if clock.start() == 0:
            return _time(clock)
        return dt.datetime.combine(_date(folded[: clock.start()]), _time(clock))
    return None


def full_year(digits: str) -> int:
    """Read two digits as POSIX does: 69 is 1969, and 68 is 2068."""
    year = int(digits)
    return year if len(digits) > 2 else year + (1900 if year >= 69 else 2000)


def _date(text: str) -> dt.date:
    for pattern in _DATES:
        if parts := pattern.fullmatch(text):
            return dt.date(full_year(parts["year"]), _month(parts["month"]), int(parts["day"]))
    raise ValueError("not a date")


def _month(text: str) -> int:
    for number, name in enumerate(_MONTHS, 1):
        if name.startswith(text):
            return number
    return int(text)


def _time(clock: re.Match[str]) -> dt.time:
    hour = int(clock["hour"])
    if clock["half"] and hour <= 12:
        hour = hour % 12 + 12 * (clock["half"] == "p")
    second = clock["second"] or "00"
    return dt.time.fromisoformat(f"{hour:02}:{clock['minute']}:{second}{clock['zone'] or ''}")
