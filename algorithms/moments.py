"""Dates and times as numbers, and back."""

import datetime as dt
from collections.abc import Sequence
from typing import Literal

Unit = Literal["number", "date", "datetime", "time"]
Moment = dt.date | dt.time

DAY = 86_400
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_FIRST, _LAST = -62_135_596_800, 253_402_300_799  # the years 1 and 9999, in seconds


def measure(moment: Moment, unit: Unit) -> float:
    """Return days since 1970 for a date, and seconds since 1970 or midnight for the others.

    A moment without a time zone is taken as UTC, so that it is the same at every site.
    """
    if isinstance(moment, dt.time):
        if unit != "time":
            raise ValueError("a time of day has no date")
        return moment.hour * 3600 + moment.minute * 60 + moment.second + moment.microsecond / 1e6
    if not isinstance(moment, dt.datetime):
        if unit == "time":
            raise ValueError("a date has no time of day")
        moment = dt.datetime.combine(moment, dt.time())
    since = (moment if moment.tzinfo else moment.replace(tzinfo=dt.UTC)) - _EPOCH
    if unit == "time":
        return since.seconds + since.microseconds / 1e6
    return float(since.days) if unit == "date" else since.total_seconds()


def read_iso(ends: Sequence[Moment | str]) -> tuple[Unit, list[Moment]]:
    """Read the ends of a range, and tell what they measure."""
    moments = [_from_iso(end) if isinstance(end, str) else end for end in ends]
    if any(isinstance(moment, dt.time) for moment in moments):
        return "time", moments
    timed = any(isinstance(moment, dt.datetime) for moment in moments)
    return "datetime" if timed else "date", moments


def _from_iso(text: str) -> Moment:
    if text[2:3] == ":":
        return dt.time.fromisoformat(text)
    if text[4:5] != "-":
        raise ValueError("not a date")
    return dt.datetime.fromisoformat(text) if ":" in text else dt.date.fromisoformat(text)


def show(number: float, unit: Unit) -> str:
    """Write a measured number for a person."""
    if unit == "number":
        return f"{number:.6g}"
    seconds = min(max(number * DAY if unit == "date" else number, _FIRST), _LAST)
    moment = (_EPOCH + dt.timedelta(seconds=round(seconds))).replace(tzinfo=None)
    return str({"date": moment.date(), "time": moment.time(), "datetime": moment}[unit])
