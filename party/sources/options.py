"""Where a site's table is, and how to read it."""

import codecs
import re
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import unquote

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from oddfellows.algorithms.spelling import Value

_SCHEME = re.compile(r"([a-z][a-z0-9]+)(?:\+\w+)?://|(spark):", re.IGNORECASE)
_SQLITE = "sqlite:///"


class Source(BaseModel):
    """The reading options of a dataset in `party.toml`. `docs/data.md` describes each."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    source: Annotated[str, Field(min_length=1, repr=False)]
    table: str | None = None
    password_env: str | None = None
    password_file: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    header: tuple[str, ...] | None = None
    """The columns' names, for a file that has none."""
    footer: Annotated[int, Field(ge=0, le=1000)] | None = None
    """How many rows at the end are totals or notes."""
    decimal: Literal[".", ","] | None = None
    dates: Literal["day-first", "month-first"] | None = None
    rename: dict[str, str] = {}
    """The site's name for a column, and the job's."""
    recode: dict[str, dict[str, Value]] = {}
    """For a column, under the job's name: the site's value, and the job's."""
    spark: dict[str, Value] = {}
    """Settings for the Spark session."""

    @model_validator(mode="before")
    @classmethod
    def _take_table_from_url(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and isinstance(fields.get("source"), str):
            return {**fields, **_split_table(fields["source"])}
        return fields

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, encoding: str | None) -> str | None:
        try:
            "".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError('not a known encoding; try "windows-1252" or "utf-16"') from None
        return encoding and codecs.lookup(encoding).name

    @field_validator("delimiter")
    @classmethod
    def _is_one_character(cls, delimiter: str | None) -> str | None:
        delimiter = "\t" if delimiter in ("\\t", "tab") else delimiter  # as typed in a shell
        if delimiter and (len(delimiter) > 1 or delimiter in '"\r\n' or not delimiter.isascii()):
            raise ValueError('expected one character, such as ";" or "\\t"')
        return delimiter

    @property
    def scheme(self) -> str | None:
        return _scheme(self.source)

    @property
    def path(self) -> str:
        """The file or pattern, for a source that is on disk."""
        return self.source[len(_SQLITE) :] if self.scheme == "sqlite" else self.source


def anchored(source: str, folder: Path) -> str:
    """Return a source that means, from anywhere, what this one means from `folder`."""
    scheme = _scheme(source)
    if scheme == "sqlite":
        return _SQLITE + anchored(source[len(_SQLITE) :], folder)
    if scheme == "spark" and source.startswith("spark:."):
        return "spark:" + anchored(source.removeprefix("spark:"), folder)
    if scheme or source.startswith(("/", "~/")):
        return source
    return f"{folder.absolute()}/{source}"


def _scheme(source: str) -> str | None:
    found = _SCHEME.match(source)
    return (found[1] or found[2]).lower() if found else None


def _split_table(url: str) -> dict[str, str]:
    """Take `table=` out of a database's URL. Its other parameters are the database's own."""
    place, _, query = url.rpartition("?")
    tables = [pair for pair in query.split("&") if pair.startswith("table=")]
    if not place or not tables:
        return {}
    rest = "&".join(pair for pair in query.split("&") if pair not in tables)
    table = unquote(tables[-1].removeprefix("table="))
    return {"source": f"{place}?{rest}" if rest else place, "table": table}
