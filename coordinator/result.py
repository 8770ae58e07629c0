"""What a job gives back to whoever launched it."""

import json
from dataclasses import dataclass, field
from typing import TypedDict

from oddfellows.algorithms.outcome import Histogram, Kept
from oddfellows.algorithms.plan import Plan


class Row(TypedDict):
    party: str | None
    """None in a vertical job, where every party holds a part of the row."""
    id: str


@dataclass(frozen=True, kw_only=True)
class Result:
    """What the coordinator may know. A simulation holds every table, and adds the rest."""

    job: str
    """The job's id."""
    algorithm: str
    epsilon: float | None
    outliers: list[Row]
    """As far as `reveal` allows. A simulation lists them all, the most unusual first."""
    outlier_counts: dict[str, int] | None = None
    neighbours: dict[str, list[Row]] | None = None
    unusual: list[str] | None = None
    notes: list[str] = field(default_factory=list)
    disclosed: dict[str, list[str]]
    seconds: float
    phases: dict[str, float]
    bytes: int | None
    """None, like `rounds`, where it would show the size of a site's table."""
    rounds: int | None

    plan: Plan = field(repr=False)
    histograms: list[Histogram] = field(repr=False)
    cluster_models: dict[str, str] = field(repr=False)
    bytes_by_phase: dict[str, int] | None = field(repr=False)
    kept: dict[str, Kept] = field(default_factory=dict, repr=False)
    """In a simulation, what stays at each site: its outliers' scores and reasons."""

    def to_dict(self) -> dict[str, object]:
        """The object that `--json` prints."""
        is_query = self.algorithm == "knn-query"
        fields = {
            "outliers": None if is_query else self.outliers,
            "outlier_counts": self.outlier_counts,
            "neighbours": self.neighbours,
            "unusual": self.unusual,
            "cutoff": None if is_query else self.plan.job.cutoff,
            "notes": self.notes,
            "disclosed": self.disclosed,
            "seconds": self.seconds,
            "phases": self.phases,
            "bytes": self.bytes,
            "rounds": self.rounds,
        }
        known = {name: value for name, value in fields.items() if value is not None}
        return {"job": self.job, "algorithm": self.algorithm, "epsilon": self.epsilon, **known}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2)
