"""What a protocol hands back, split by who may see it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from pydantic import BaseModel, ConfigDict

from oddfellows.algorithms.table import Batches


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Histogram(Record):
    """Counts as they were opened, negative ones too."""

    column: str
    labels: list[str]
    counts: list[int]
    noise_scale: float
    """The Laplace scale b of each count's noise, or 0."""
    shape: list[int] | None = None
    """The bins along each side, in row-major order: two for a grid, none for a row count."""


class ListShare(Record):
    """One server's share of an outlier list: see `outsourcing.lists`."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    columns: int
    words: bytes


class Published(Record):
    """All that the coordinator hears from one node."""

    histograms: list[Histogram] = []
    cluster_models: dict[str, str] = {}
    """Each cluster column's private model, as JSON."""
    outlier_count: int | None = None
    outlier_ids: list[str] | None = None
    owners: list[str] = []
    """From a server: whose data took part, and its share of what `reveal` lets through."""
    outlier_share: ListShare | None = None
    notes: list[str] = []


class Reason(Record):
    """A rare value of a row, with its frequency among all sites' rows."""

    column: str
    value: str
    frequency: float


class Finding(Record):
    """One outlier, as its owner sees it. What the owner may not know is None."""

    id: str
    score: float | None = None
    reasons: list[Reason] = []
    rank_alone: int | None = None
    borderline: bool | None = None


class Neighbour(Record):
    party: str | None
    id: str


class Kept(Record):
    """What stays at the site."""

    outliers: list[Finding] | None = None
    neighbours: dict[str, list[Neighbour]] | None = None
    unusual: list[str] | None = None
    histograms: list[Histogram] = []
    """All the counts that it learned: `party score` rebuilds the detector from these."""
    cluster_models: dict[str, str] = {}
    notes: list[str] = []


@dataclass(frozen=True)
class Outcome:
    published: Published = field(default_factory=Published)
    kept: Kept = field(default_factory=Kept)
    scores: Callable[[], Batches] | None = None
    """Yields `id` and `score` for each of the site's rows."""
    lists: Mapping[str, ListShare] = field(default_factory=dict)
    """What a server keeps for each owner."""
