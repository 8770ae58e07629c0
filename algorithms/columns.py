"""The kinds of column that a job can declare. Declarations are public."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

OTHER = "(other)"
MISSING = "(missing)"


class Declaration(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    weight: float | None = None
    other: bool = False


class Listed(Declaration):
    """Categories that the job lists."""

    values: tuple[str | bool | int | float, ...]

    @property
    def labels(self) -> list[str]:
        """The name of each code."""
        return [*map(str, self.values), OTHER, MISSING]


class Hashed(Declaration):
    """Categories that cannot be listed, hashed into buckets."""

    buckets: int

    @property
    def labels(self) -> list[str]:
        return [*(f"bucket {number}" for number in range(self.buckets)), OTHER, MISSING]


class Taxonomy(Declaration):
    """Categories in a tree, as (child, parent) pairs."""

    taxonomy: tuple[tuple[str, str], ...]


class Ranged(Declaration):
    """A number, date or time within public bounds."""

    range: tuple[float, float]
    scale: Literal["linear", "log"] = "linear"
    bins: int | None = None
    step: float | None = None


class Vector(Declaration):
    """A list of numbers, such as an embedding."""

    vector: int
    range: tuple[float, float]
    step: float | None = None


class Clustered(Declaration):
    """The cluster in which several numeric columns place a row."""

    cluster: Literal["dbscan", "dpm"]
    of: dict[str, tuple[float, float]]
    epsilon: float | None = None
    delta: float | None = None
    radius: float | None = None
    min_samples: int | None = None
    scope: Literal["local", "joint"] = "local"


Column = Listed | Hashed | Taxonomy | Ranged | Vector | Clustered
