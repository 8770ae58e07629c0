"""All that one member knows of a finished job."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from oddfellows.algorithms.job import Job
from oddfellows.algorithms.outcome import Finding, Histogram, Neighbour
from oddfellows.algorithms.plan import Cost

Outliers = Sequence[tuple[str | None, Finding]]
"""Each with its owner, or None where the columns are split and the row is everybody's."""


@dataclass(frozen=True)
class View:
    """What the viewer may not know is None, or empty."""

    viewer: str
    job_id: str
    job: Job
    costs: Mapping[str, Cost]
    disclosed: Mapping[str, Sequence[str]]
    seconds_by_phase: Mapping[str, float]
    bytes_by_phase: Mapping[str, int]
    histograms: Sequence[Histogram] = ()
    cluster_models: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()
    outliers: Outliers | None = None
    outlier_counts: Mapping[str, int] = field(default_factory=dict)
    neighbours: Mapping[str, Sequence[Neighbour]] | None = None
    unusual: Sequence[str] | None = None
