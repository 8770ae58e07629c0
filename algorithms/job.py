"""A job: the public question that the members agree to answer."""

import hashlib
import math
from fractions import Fraction
from typing import Literal

from pydantic import BaseModel, ConfigDict

from oddfellows.algorithms.columns import Clustered, Column

Reveal = Literal["owner", "counts", "ids"]


class Job(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, ser_json_inf_nan="strings")

    algorithm: str = "avf"
    partition: Literal["horizontal", "vertical", "outsourced"] = "horizontal"
    dataset: str | None = None
    id: str | None = None
    top: int = 10
    epsilon: float | None = None
    cutoff: Literal["exact", "private", "site"] = "exact"
    reveal: Reveal = "owner"
    shuffle: Literal["fast", "paillier"] = "fast"
    seed: int = 0
    neighbours: int = 5
    asker: str | None = None
    within: float | None = None
    servers: tuple[str, str] | None = None
    columns: dict[str, Column]

    @property
    def counts_values(self) -> bool:
        """Whether the algorithm is a count-based detector."""
        return self.algorithm not in ("knn", "knn-query")

    @property
    def exact_epsilon(self) -> Fraction | None:
        """Epsilon as it was written, or None where there is no noise."""
        if self.epsilon is None or math.isinf(self.epsilon):
            return None
        return Fraction(str(self.epsilon))

    @property
    def table_columns(self) -> list[str]:
        """The columns that are read from tables, without `id`."""
        names: list[str] = []
        for name, column in self.columns.items():
            names += column.of if isinstance(column, Clustered) else [name]
        return list(dict.fromkeys(names))

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()
