"""Released counts and cluster models as pictures.

Matplotlib draws the marks. Labels are left to the page, which sets them many times faster, and in
any script.
"""

import base64
import io
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from matplotlib import rc_context
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from numpy.typing import NDArray

from oddfellows.algorithms.columns import MISSING, OTHER, Column, Ranged
from oddfellows.algorithms.outcome import Histogram
lazy from oddfellows.algorithms.clustering.drawing import draw
lazy from oddfellows.algorithms.clustering.models import from_json

INK, BAND = "#4878a8", "#e8913a"
MOST_BARS = 14
MOST_STEPS = 300
NINETY_FIVE = math.log(20)
"""Laplace noise stays within this many scales 19 times in 20."""

Numbers = NDArray[np.float64]


@dataclass(frozen=True)
class Chart:
    kind: Literal["bars", "profile", "grid", "clusters"]
    title: str
    image: str
    """A data URL."""
    caption: str
    labels: Sequence[str] = ()
    """Beside each bar, or along the bottom."""
    figures: Sequence[str] = ()
    """Each bar's count, or the marks down the left side."""


class Easel:
    """One figure, wiped between charts, since making a figure takes longer than drawing on it."""

    def __init__(self) -> None:
        self._figure = Figure(figsize=(3, 1.5))
        self._axes = self._figure.add_axes((0, 0, 1, 1))
        self._axes.set_axis_off()

    def chart(self, histogram: Histogram, column: Column | None) -> Chart:
        if len(histogram.shape or ()) > 1:
            return self._grid(histogram)
        if isinstance(column, Ranged):
            return self._profile(histogram)
        return self._bars(histogram)

    def _bars(self, histogram: Histogram) -> Chart:
        counts, labels = np.array(histogram.counts, float), histogram.labels
        band = NINETY_FIVE * histogram.noise_scale
        shown = [
            place
            for place, label in enumerate(labels)
            if label not in (OTHER, MISSING) or counts[place] > band or len(labels) < 3
        ]
        caption = _noise(band)
        if len(shown) > MOST_BARS:
            caption = f"The commonest {MOST_BARS} of {len(shown):,}. {caption}"
            shown = sorted(shown, key=lambda place: -counts[place])[:MOST_BARS]
        counts, tops = counts[shown], np.arange(len(shown), dtype=float)
        self._boxes(np.zeros_like(counts), counts, tops + 0.15, tops + 0.85, INK, 1)
        self._boxes(counts - band, counts + band, tops + 0.35, tops + 0.65, BAND, 0.9)
        image = self._picture((0, max(counts.max() + band, 1)), (len(shown), 0))
        figures = [f"{count:,.0f}" for count in counts]
        return Chart("bars", histogram.column, image, caption, [labels[i] for i in shown], figures)

    def _profile(self, histogram: Histogram) -> Chart:
        """The bins of a range, which lie between one cell below it and three cells after it."""
        labels, counts = histogram.labels[1:-3], np.array(histogram.counts[1:-3], float)
        band = NINETY_FIVE * histogram.noise_scale
        outside = [
            f"{histogram.labels[place]}: {histogram.counts[place]:,}."
            for place in (0, -3, -2, -1)
            if histogram.counts[place] > band
        ]
        # Bins too narrow to see are drawn as the largest among their neighbours.
        starts = np.arange(0, len(counts), -(-len(counts) // MOST_STEPS))
        counts = np.maximum.reduceat(counts, starts)
        lefts = np.arange(len(counts), dtype=float)
        self._boxes(lefts + 0.04, lefts + 0.96, np.zeros_like(counts), counts, INK, 1)
        self._boxes(lefts, lefts + 1, counts - band, counts + band, BAND, 0.55)
        top = max(counts.max() + band, 1)
        image = self._picture((0, len(counts)), (0, top))
        caption = " ".join([f"{len(labels):,} bins.", _noise(band), *outside])
        return Chart(
            "profile", histogram.column, image, caption, _marks(labels), [f"{top:,.0f}", "0"]
        )

    def _grid(self, histogram: Histogram) -> Chart:
        rows, columns, *others = histogram.shape or [0, 0]
        counts = np.array(histogram.counts, float).reshape(rows, columns, -1).sum(axis=2).clip(0)
        shade = PowerNorm(0.5, 0, max(counts.max(), 1))
        self._axes.imshow(counts, "Blues", shade, aspect="auto", interpolation="none")
        image = self._picture((-0.5, columns - 0.5), (-0.5, rows - 0.5))
        band = _noise(NINETY_FIVE * histogram.noise_scale * math.sqrt(math.prod(others)))
        sides = "First column up, second across" + (", the rest added up" if others else "")
        caption = f"{sides}. Darkest: {counts.max():,.0f}. {band}"
        return Chart("grid", histogram.column, image, caption)

    def _boxes(
        self, left: Numbers, right: Numbers, low: Numbers, high: Numbers, colour: str, alpha: float
    ) -> None:
        corners = np.array([[left, low], [right, low], [right, high], [left, high]])
        outline = Path.make_compound_path_from_polys(corners.transpose(2, 0, 1))
        self._axes.add_artist(PathPatch(outline, color=colour, alpha=alpha, linewidth=0))

    def _picture(self, across: tuple[float, float], up: tuple[float, float]) -> str:
        self._axes.set(xlim=across, ylim=up)
        # The page stretches the picture to fit its labels.
        drawing = _svg(self._figure).replace(b"<svg ", b'<svg preserveAspectRatio="none" ', 1)
        for artist in [*self._axes.patches, *self._axes.images]:
            artist.remove()
        return _data_url(drawing)


def cluster_chart(name: str, stored: str) -> Chart:
    """Draw a private model. No row has a part in the picture."""
    model = from_json(stored)
    figure = Figure(figsize=(6.4, 2.8))
    draw(model, figure.add_axes((0.11, 0.17, 0.86, 0.8)))
    with rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The browser has more fonts.
        image = _data_url(_svg(figure))
    return Chart("clusters", f"Clusters of {name}", image, "Drawn from the model, not from rows.")


def _marks(labels: Sequence[str]) -> list[str]:
    """Where the first bin starts, where the middle one does, and where the last ends."""
    middle = [labels[len(labels) // 2].partition(" to ")[0]] if len(labels) % 2 == 0 else []
    return [labels[0].partition(" to ")[0], *middle, labels[-1].rpartition(" to ")[2]]


def _noise(band: float) -> str:
    return f"Noise: ±{band:,.0f}." if band else "No noise."


def _svg(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    unsigned = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    figure.savefig(buffer, format="svg", metadata=unsigned, transparent=True)
    return buffer.getvalue()


def _data_url(content: bytes) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(content).decode()}"
