"""Where a site's table is, and how to read it."""

import codecs
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from oddfellows.algorithms.spelling import Value


class Source(BaseModel):
    """The reading options of a dataset in `party.toml`. `docs/data.md` describes each."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    source: Annotated[str, Field(min_length=1, repr=False)]
    table: str | None = None
    password_env: str | None = None
    password_file: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    delimiter: Annotated[str, Field(pattern=r"^[\t -!#-~]$")] | None = None
    header: tuple[str, ...] | None = None
    """The columns' names, for a file that has none."""
    decimal: Literal[".", ","] | None = None
    dates: Literal["day-first", "month-first"] | None = None
    totals: bool | None = None
    """Whether the last row holds totals, and so is left out."""
    rename: dict[str, str] = {}
    """The site's name for a column, and the job's."""
    recode: dict[str, dict[str, Value]] = {}
    """For a column, under the job's name: the site's value, and the job's."""
    spark: dict[str, Value] = {}
    """Settings for the Spark session."""

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, encoding: str | None) -> str | None:
        try:
            "".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError('not a known encoding; try "windows-1252" or "utf-16"') from None
        return encoding and codecs.lookup(encoding).name
