"""Private models as JSON. What is read may come from a peer, so all of it is checked."""

import math
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from oddfellows.algorithms import limits
from oddfellows.algorithms.clustering.centres import Centres
from oddfellows.algorithms.clustering.dpm import MOST_LEAVES
from oddfellows.algorithms.clustering.grid import MOST_CELLS, Grid
from oddfellows.algorithms.clustering.regions import Regions
from oddfellows.algorithms.clustering.space import Space
from oddfellows.mpc.errors import InputError

Model = Centres | Regions

FORMAT = 1
MOST_BYTES = 1 << 27
_MOST_CENTRES = MOST_LEAVES * limits.PARTIES

_Cell = Annotated[int, Field(ge=0, lt=MOST_CELLS)]


class _Stored(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    format: int = FORMAT
    columns: dict[str, tuple[float, float]]
    epsilon: float | None = Field(gt=0)
    """None where there is no noise, and so no privacy."""

    @property
    def space(self) -> Space:
        return Space(tuple(self.columns), tuple(self.columns.values()))


class _StoredCentres(_Stored):
    method: Literal["dpm"] = "dpm"
    delta: float = Field(gt=0, lt=1)
    marks_noise: bool
    centres: list[list[float]] = Field(min_length=1, max_length=_MOST_CENTRES)
    counts: list[Annotated[int, Field(ge=1, le=1 << 48)]]
    errors: list[Annotated[float, Field(ge=0, le=1e12)]]

    def model(self) -> Centres:
        space = self.space
        _require(len(self.centres) == len(self.counts) == len(self.errors), "its lists differ")
        _require(all(len(c) == len(space) for c in self.centres), "a centre has the wrong length")
        centres, counts, errors = map(np.array, (self.centres, self.counts, self.errors))
        epsilon = self.epsilon or math.inf
        return Centres(space, epsilon, self.delta, centres, counts, errors, self.marks_noise)


class _StoredRegions(_Stored):
    method: Literal["dbscan"] = "dbscan"
    cell_width: float = Field(gt=0)
    starts: list[_Cell]
    lengths: list[_Cell]
    clusters: list[_Cell]

    def model(self) -> Regions:
        grid = Grid(self.space, self.cell_width)
        _require(len(self.starts) == len(self.lengths) == len(self.clusters), "its lists differ")
        starts, lengths, clusters = np.array([self.starts, self.lengths, self.clusters], np.int64)
        line = grid.shape[-1]
        inside = (starts < grid.size) & (lengths > 0) & (starts % line + lengths <= line)
        _require(inside.all(), "a run of cells leaves the grid")
        _require((np.diff(starts) >= lengths[:-1]).all(), "its runs of cells overlap")
        _require((clusters < len(np.unique(clusters))).all(), "a cluster has no cells")
        return Regions(grid, self.epsilon or math.inf, starts, lengths, clusters)


class _Version(BaseModel):
    format: int


def to_json(model: Model) -> str:
    columns = dict(zip(model.space.names, model.space.bounds, strict=True))
    epsilon = None if math.isinf(model.epsilon) else model.epsilon
    if isinstance(model, Centres):
        return _StoredCentres(
            columns=columns,
            epsilon=epsilon,
            delta=model.delta,
            marks_noise=model.marks_noise,
            centres=model.positions.tolist(),
            counts=model.counts.tolist(),
            errors=model.errors.tolist(),
        ).model_dump_json()
    return _StoredRegions(
        columns=columns,
        epsilon=epsilon,
        cell_width=model.grid.width,
        starts=model.starts.tolist(),
        lengths=model.lengths.tolist(),
        clusters=model.clusters.tolist(),
    ).model_dump_json()


def from_json(text: str | bytes) -> Model:
    _require(len(text) <= MOST_BYTES, "it is too large")
    either: TypeAdapter[_StoredCentres | _StoredRegions] = TypeAdapter(
        Annotated[_StoredCentres | _StoredRegions, Field(discriminator="method")]
    )
    try:
        if (found := _Version.model_validate_json(text).format) != FORMAT:
            raise InputError(
                f"the cluster model has format {found}, and this Oddfellows reads format {FORMAT}",
                hint="use the version of Oddfellows that wrote it",
            )
        return either.validate_json(text).model()
    except ValidationError as error:
        raise _damaged(error.errors(include_input=False)[0]["type"].replace("_", " ")) from None


def _require(holds: bool | np.bool, otherwise: str) -> None:
    if not holds:
        raise _damaged(otherwise)


def _damaged(cause: str) -> InputError:
    return InputError(f"not a valid cluster model: {cause}")
