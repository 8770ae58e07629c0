"""Pictures of a model."""

from typing import TYPE_CHECKING

import numpy as np

from oddfellows.algorithms.clustering.centres import Centres
from oddfellows.algorithms.clustering.models import Model
from oddfellows.algorithms.clustering.regions import Regions
from oddfellows.algorithms.clustering.space import NOISE
from oddfellows.mpc.network import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PIXELS = 400
_MOST_NUMBERED = 24
_PALETTE = np.array(
    [0x1F77B4, 0xFF7F0E, 0x2CA02C, 0x9467BD, 0x17BECF, 0xD62728, 0xBCBD22, 0xE377C2, 0x8C564B]
)

Window = tuple[float, float, float, float]
"""The left, right, bottom and top of a picture."""


def draw(model: Model, axes: Axes) -> None:
    """Draw the clusters over two of their columns, from the model alone and so as privately."""
    shown = _shown_columns(model)
    if isinstance(model, Centres):
        _draw_centres(model, axes)
    else:
        _draw_regions(model, axes)
    names = model.space.names
    seen_through = f"  (2 of {len(names)} columns)" if len(names) > 2 else ""
    axes.set_xlabel(names[shown[0]] + seen_through, parse_math=False)
    if len(shown) == 2:
        axes.set_ylabel(names[shown[1]], parse_math=False)
    else:
        axes.set_yticks([])


def add_points(model: Model, table: Array, axes: Axes) -> None:
    """Add real rows to a drawn model. The picture is then as sensitive as they are."""
    clusters = model.predict(table)
    x, y = _flattened(model, table.clip(*np.transpose(model.space.bounds)))
    shades = np.where(clusters == NOISE, NOISE, clusters % len(_PALETTE))
    for shade in np.unique(shades):
        rows, style = shades == shade, "x" if shade == NOISE else "."
        axes.plot(x[rows], y[rows], style, color=_colours(shade), markersize=3, markeredgewidth=0.6)


def _shown_columns(model: Model) -> list[int]:
    """Return the one or two columns of a picture: for centres, those that spread them most."""
    if isinstance(model, Centres):
        return sorted(np.argsort(-model.scaled.var(axis=0), kind="stable")[:2].tolist())
    return list(range(min(len(model.space), 2)))


def _flattened(model: Model, table: Array) -> Array:
    """Return where rows fall in the model's picture, as a row of x and a row of y."""
    shown = _shown_columns(model)
    places = np.full((2, len(table)), 0.5)
    places[: len(shown)] = table[:, shown].T
    return places


def _colours(clusters: Array, opacity: float = 1) -> Array:
    """Return red, green, blue and opacity for each label. Noise is black."""
    packed = np.where(clusters == NOISE, 0, _PALETTE[clusters % len(_PALETTE)])[..., None]
    return np.concatenate([(packed >> [16, 8, 0] & 255) / 255, np.full(packed.shape, opacity)], -1)


def _draw_centres(model: Centres, axes: Axes) -> None:
    space = model.space
    bounds = [space.bounds[column] for column in _shown_columns(model)] + [(0, 1)]
    (left, right), (bottom, top) = ((low, high + (low == high)) for low, high in bounds[:2])
    if len(space) <= 2:
        across, up = np.meshgrid(
            np.linspace(left, right, _PIXELS), np.linspace(bottom, top, _PIXELS)
        )
        mesh = np.stack([across.ravel(), up.ravel()][: len(space)], axis=1)
        _paint(axes, model.predict(mesh).reshape(across.shape), (left, right, bottom, top))
    places, clusters = _flattened(model, model.positions), np.arange(model.cluster_count)
    areas = 20 + 130 * model.counts / model.counts.max()
    axes.scatter(places[0], places[1], s=areas, c=_colours(clusters), edgecolors="white", zorder=3)
    axes.set(xlim=(left, right), ylim=(bottom, top))
    _number(axes, places)


def _draw_regions(model: Regions, axes: Axes) -> None:
    grid, shown = model.grid, _shown_columns(model)
    firsts, lasts = np.zeros((2, 2, len(model.starts)), np.int64)
    firsts[shown] = np.unravel_index(model.starts, grid.shape)[:2]
    lasts[shown] = np.unravel_index(model.starts + model.lengths - 1, grid.shape)[:2]
    low, high = np.zeros(2, np.int64), np.array([*grid.shape, 1][:2])
    if high.max() > _PIXELS and model.cluster_count:  # Wide bounds would hide the clusters.
        near, far = firsts.min(axis=1), lasts.max(axis=1) + 1
        margin = (far - near) // 8 + 1
        low, high = np.maximum(near - margin, low), np.minimum(far + margin, high)
    cells_a_pixel = -(-(high - low) // _PIXELS)
    firsts, lasts = ((ends - low[:, None]) // cells_a_pixel[:, None] for ends in (firsts, lasts))
    image = np.full(tuple(-(-(high - low) // cells_a_pixel)), NOISE)
    # A run lies along one axis at most.
    lengths = (lasts - firsts).max(axis=0) + 1
    runs = np.repeat(np.arange(len(lengths)), lengths)
    steps = np.arange(len(runs)) - (np.cumsum(lengths) - lengths)[runs]
    pixels = np.minimum(firsts[:, runs] + steps, lasts[:, runs])
    image[tuple(pixels)] = model.clusters[runs]

    corner, size = np.zeros(2), np.ones(2)
    corner[shown] = (model.space.low[:2] + low[shown] * grid.width)[shown]
    size[shown] = cells_a_pixel[shown] * grid.width
    (left, bottom), (right, top) = corner, corner + size * image.shape
    _paint(axes, image.T, (left, right, bottom, top))
    axes.set(xlim=(left, right), ylim=(bottom, top))
    if model.cluster_count <= _MOST_NUMBERED:
        middles = [
            _middle(pixels[:, model.clusters[runs] == n]) for n in range(model.cluster_count)
        ]
        _number(axes, (corner + size * (np.reshape(middles, (-1, 2)) + 0.5)).T)


def _middle(pixels: Array) -> Array:
    """Return the pixel nearest to the mean, which may itself lie outside a curved cluster."""
    distances = np.abs(pixels - pixels.mean(axis=1, keepdims=True)).sum(axis=0)
    return pixels[:, distances.argmin()]


def _paint(axes: Axes, clusters: Array, window: Window) -> None:
    image = _colours(clusters, 0.35)
    image[clusters == NOISE] = 0
    axes.imshow(image, extent=window, origin="lower", aspect="auto", interpolation="none")


def _number(axes: Axes, places: Array) -> None:
    if places.shape[1] <= _MOST_NUMBERED:
        for number, (x, y) in enumerate(places.T):
            box = {"boxstyle": "round,pad=0.15", "color": "white", "alpha": 0.8}
            axes.annotate(
                str(number), (x, y), (5, 5), textcoords="offset points", bbox=box, zorder=4
            )
