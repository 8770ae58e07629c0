"""The kinds of column that a job can declare. Declarations are public."""

import datetime as dt
import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    field_validator,
    model_validator,
)

from oddfellows.algorithms import limits
from oddfellows.algorithms.moments import Unit, measure, read_iso, show
from oddfellows.algorithms.spelling import Value, Vocabulary, fold, identity, spell

OTHER = "(other)"
MISSING = "(missing)"


def _ordered(bounds: tuple[float, float]) -> tuple[float, float]:
    low, high = bounds
    if not math.isfinite(high - low):
        raise ValueError("a range needs two finite ends, such as [0, 120]")
    if low >= high:
        raise ValueError("a range goes from low to high, and its ends differ, such as [0, 120]")
    return bounds


Number = Annotated[float, Field(strict=True)]
Bounds = Annotated[tuple[Number, Number], AfterValidator(_ordered)]
Positive = Annotated[float, Field(strict=True, gt=0, allow_inf_nan=False)]
Count = Annotated[int, Field(strict=True, ge=1, le=limits.CELLS)]


class Declaration(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    weight: Positive | None = None
    other: bool = False


class Listed(Declaration):
    """Categories that the job lists."""

    values: Annotated[tuple[Value, ...], Field(min_length=1, max_length=limits.CELLS)]

    @field_validator("values", mode="before")
    @classmethod
    def _plain_values(cls, values: Any) -> Any:
        if not isinstance(values, list | tuple):
            raise ValueError('expected a list, such as ["cardiac", "renal"]')
        values = [str(value) if isinstance(value, dt.date | dt.time) else value for value in values]
        for value in values:
            if not (math.isfinite(value) if isinstance(value, float) else isinstance(value, Value)):
                raise ValueError(f"{value!r} is not text, a finite number, true or false")
        _check_distinct(values)
        return values

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.values)

    @property
    def labels(self) -> list[str]:
        """The name of each code."""
        return [*map(spell, self.values), OTHER, MISSING]

    @property
    def size(self) -> int:
        """The number of codes. The last two are (other) and (missing)."""
        return len(self.values) + 2


class Hashed(Declaration):
    """Categories that cannot be listed, hashed into buckets."""

    buckets: Count

    @property
    def labels(self) -> list[str]:
        return [*(f"bucket {number}" for number in range(self.buckets)), OTHER, MISSING]

    @property
    def size(self) -> int:
        return self.buckets + 2


class Taxonomy(Declaration):
    """Categories in a tree, as (child, parent) pairs. A root's parent is blank, or has no pair."""

    taxonomy: Annotated[tuple[tuple[str, str], ...], Field(min_length=1, max_length=limits.CELLS)]

    @field_validator("taxonomy", mode="before")
    @classmethod
    def _no_path(cls, pairs: Any) -> Any:
        if isinstance(pairs, str):
            raise ValueError("expected (child, parent) pairs; a node never opens a job's file")
        return pairs

    @model_validator(mode="after")
    def _is_a_forest(self) -> Self:
        _check_distinct(self.nodes)
        parents = self.parents
        reached_from = [-1] * len(parents)
        for start in range(len(parents)):
            node = start
            while node >= 0 and reached_from[node] < 0:
                reached_from[node], node = start, parents[node]
            if node >= 0 and reached_from[node] == start:
                raise ValueError(f"the taxonomy has a cycle through {self.nodes[node]!r}")
        return self

    @cached_property
    def nodes(self) -> list[str]:
        """Every value, inner nodes too, in the order of their codes."""
        first: dict[str, str] = {}
        for child, parent in self.taxonomy:
            first.setdefault(fold(child), child.strip())
            if parent.strip():
                first.setdefault(fold(parent), parent.strip())
        return list(first.values())

    @cached_property
    def parents(self) -> list[int]:
        """The code of each node's parent, or -1 for a root. There may be several roots."""
        code = {fold(node): number for number, node in enumerate(self.nodes)}
        parents = [-1] * len(code)
        for child, parent in self.taxonomy:
            below, above = code[fold(child)], code.get(fold(parent), -1)
            if above < 0:
                continue
            if parents[below] not in (-1, above):
                raise ValueError(
                    f"{child!r} has two parents in the taxonomy, "
                    f"{self.nodes[parents[below]]!r} and {parent!r}; keep one"
                )
            parents[below] = above
        return parents

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.nodes)

    @property
    def labels(self) -> list[str]:
        return [*self.nodes, OTHER, MISSING]

    @property
    def size(self) -> int:
        return len(self.nodes) + 2


class Ranged(Declaration):
    """A number, date or time within public bounds.

    A range of dates or times sets `unit`, and becomes numbers: days since 1970 for dates, and
    seconds since 1970 or since midnight for the others.
    """

    range: Bounds
    unit: Unit = "number"
    scale: Literal["linear", "log"] = "linear"
    bins: Count | None = None
    step: Positive | None = None

    @model_validator(mode="before")
    @classmethod
    def _measure_moments(cls, fields: Any) -> Any:
        ends = fields.get("range") if isinstance(fields, dict) else None
        if not isinstance(ends, list | tuple) or all(isinstance(end, int | float) for end in ends):
            return fields
        with suppress(TypeError, ValueError):
            unit, moments = read_iso(ends)
            return {**fields, "unit": unit, "range": [measure(end, unit) for end in moments]}
        raise ValueError(
            "a range is two numbers, dates or times, such as [0, 120] or [2020-01-01, 2024-12-31]"
        )

    @model_validator(mode="after")
    def _settings_apply(self) -> Self:
        if self.scale == "log" and self.unit != "number":
            raise ValueError('scale = "log" is for numbers, not for dates or times')
        _check_step(self.step, self.range)
        return self

    def scaled(self, numbers: NDArray[np.float64]) -> NDArray[np.float64]:
        """Map the range onto [0, 1], by its scale, in a new array.

        What lies outside the range stays outside, and may be infinite. NaN stays NaN.
        """
        with np.errstate(divide="ignore", over="ignore"):
            low, high = self._stretched(np.array(self.range))
            positions: NDArray[np.float64] = self._stretched(numbers) - low
            positions /= high - low
        return positions

    def unscaled(self, positions: NDArray[np.float64]) -> NDArray[np.float64]:
        """Undo `scaled`, to find the edges of bins."""
        low, high = self._stretched(np.array(self.range))
        stretched: NDArray[np.float64] = low + positions * (high - low)
        if self.scale == "linear":
            return stretched
        if self.range[0] > 0:
            return np.exp(stretched)
        return np.copysign(np.expm1(np.abs(stretched)) * self._knee, stretched)

    def show(self, number: float) -> str:
        """Write a number of this column for a person: as a date, if it is one."""
        return show(number, self.unit)

    def _stretched(self, numbers: NDArray[np.float64]) -> NDArray[np.float64]:
        if self.scale == "linear":
            return numbers
        if self.range[0] > 0:
            return np.log(np.maximum(numbers, 0))
        return np.copysign(np.log1p(np.abs(numbers) / self._knee), numbers)

    @property
    def _knee(self) -> float:
        """A log scale that reaches zero is nearly linear below this size."""
        return min(1.0, (self.range[1] - self.range[0]) / 1000)


class Vector(Declaration):
    """A list of numbers, such as an embedding."""

    vector: Count
    range: Bounds
    step: Positive | None = None

    @model_validator(mode="after")
    def _step_fits(self) -> Self:
        _check_step(self.step, self.range)
        return self

    def scaled(self, numbers: NDArray[np.float64]) -> NDArray[np.float64]:
        """Map the range onto [0, 1], as `Ranged.scaled` does."""
        return Ranged(range=self.range).scaled(numbers)


class Clustered(Declaration):
    """The cluster in which several numeric columns place a row."""

    cluster: Literal["dbscan", "dpm"]
    of: Annotated[dict[str, Bounds], Field(min_length=1)]
    epsilon: Positive | None = None
    delta: Annotated[Positive, Field(lt=1)] | None = None
    radius: Positive | None = None
    min_samples: Annotated[int, Field(strict=True, ge=1)] | None = None
    scope: Literal["local", "joint"] = "local"

    @model_validator(mode="after")
    def _settings_apply(self) -> Self:
        _check_distinct(self.of)
        if self.cluster == "dbscan":
            if self.radius is None or self.min_samples is None:
                raise ValueError("dbscan needs radius and min_samples")
            if self.delta is not None:
                raise ValueError("delta is for dpm; dbscan has none, so remove it")
        elif self.radius is not None or self.min_samples is not None:
            raise ValueError("radius and min_samples are for dbscan; remove them")
        elif self.scope == "joint":
            raise ValueError('scope = "joint" is for dbscan; dpm is fitted at each site')
        return self


def _check_distinct(values: Iterable[Value]) -> None:
    seen: dict[str, Value] = {}
    for value in values:
        key = identity(value)
        if key in ("", OTHER, MISSING):
            raise ValueError(
                f"{value!r} cannot be listed: blank cells count as {MISSING}, "
                f"and unlisted ones as {OTHER}"
            )
        if key in seen:
            raise ValueError(
                f"{seen[key]!r} and {value!r} are the same, since letter case, spaces and a "
                "number's spelling do not count; keep one"
            )
        seen[key] = value


def _check_step(step: float | None, bounds: tuple[float, float]) -> None:
    if step is not None and step > bounds[1] - bounds[0]:
        raise ValueError("step is wider than the whole range; make it smaller")


# Each kind is named by a key of its own. `vector` comes before `range`, as it has both.
KINDS: dict[str, type[Declaration]] = {
    "values": Listed,
    "buckets": Hashed,
    "taxonomy": Taxonomy,
    "cluster": Clustered,
    "vector": Vector,
    "range": Ranged,
}


def kind_of(column: object) -> str | None:
    keys = column if isinstance(column, Mapping) else getattr(type(column), "model_fields", ())
    return next((kind for kind in KINDS if kind in keys), None)


Categorical = Listed | Hashed | Taxonomy
Column = Annotated[
    Annotated[Listed, Tag("values")]
    | Annotated[Hashed, Tag("buckets")]
    | Annotated[Taxonomy, Tag("taxonomy")]
    | Annotated[Ranged, Tag("range")]
    | Annotated[Vector, Tag("vector")]
    | Annotated[Clustered, Tag("cluster")],
    Discriminator(kind_of),
]
