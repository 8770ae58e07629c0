"""One table's clusters, as files: the model, a label for each row, and a picture of each."""

import math
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
lazy from matplotlib.figure import Figure

from oddfellows.algorithms.clustering import columns, drawing, models
from oddfellows.algorithms.clustering.dbscan import Dbscan
from oddfellows.algorithms.clustering.dpm import Dpm
from oddfellows.algorithms.clustering.models import Model
from oddfellows.algorithms.clustering.space import NOISE
from oddfellows.algorithms.columns import Clustered
from oddfellows.algorithms.documents import build
from oddfellows.algorithms.job import Job
from oddfellows.algorithms.spelling import fold
from oddfellows.algorithms.table import ID, Batches
from oddfellows.mpc.errors import InputError
from oddfellows.mpc.network import Array
from oddfellows.party.sources import Source, open_table
from oddfellows.spreadsheets import write_csv

_POINT = "point"
_MOST_PLOTTED = 20_000
_ANY_NUMBER = (-1e300, 1e300)


@dataclass
class Labelled:
    """A model, and what it made of a table's rows. Only the model is private."""

    model: Model
    rows: int = 0
    noise: int = 0
    missing: int = 0
    outside: int = 0
    shareable: list[Path] = field(default_factory=list)
    private: list[Path] = field(default_factory=list)


def label_table(
    source: Source,
    id_column: str | None,
    how: Dbscan | Dpm | Model,
    out: Path,
    step: Callable[[str], None],
) -> Labelled:
    """Fit a model, unless given one, and write it and the rows' labels to `out`."""
    names = Counter(map(fold, [*how.space.names, *filter(None, [id_column])]))
    for name in (name for name, count in names.items() if count > 1):
        raise InputError(f"column {name!r} is named twice", hint="name it once")
    # This declaration only says what to read: no number is at fault for being out of bounds.
    reading = {"cluster": "dpm", "of": dict.fromkeys(how.space.names, _ANY_NUMBER)}
    column = build(Clustered, reading, "the columns")
    job = build(Job, {"id": id_column, "columns": {_POINT: column}}, "the columns")

    def encode(batch: pa.RecordBatch) -> pa.RecordBatch:
        return pa.record_batch([batch[ID], columns.encode(batch, column)], [ID, _POINT])

    with (
        tempfile.TemporaryDirectory() as scratch,
        open_table(source, job, folder=Path(), scratch=Path(scratch), strict=True) as table,
    ):
        rows = table.read(encode)
        if isinstance(how, Dbscan | Dpm):
            step("Clustering")
            labelled = Labelled(how.fit(columns.points(rows, _POINT, column)))
        else:
            labelled = Labelled(how)
        step("Writing")
        out.mkdir(parents=True, exist_ok=True)
        sample = _Sample(len(how.space))
        schema = pa.schema({ID: pa.string(), _POINT: pa.list_(pa.float64())})
        batches = _labels(rows.map(lambda batches: batches, schema), labelled, sample)
        write_csv(_private(out / "labels.csv", labelled), batches)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # A name in a script that the font lacks.
        _write_model(labelled, sample.table, out)
    return labelled


class _Sample:
    """Evenly spaced rows of a table of any length, few enough to plot."""

    def __init__(self, width: int) -> None:
        self.table = np.empty((0, width))
        self._stride, self._seen = 1, 0

    def add(self, table: Array) -> None:
        self.table = np.concatenate([self.table, table[-self._seen % self._stride :: self._stride]])
        self._seen += len(table)
        while len(self.table) > _MOST_PLOTTED:
            self.table, self._stride = self.table[::2], 2 * self._stride


def _labels(batches: Batches, labelled: Labelled, sample: _Sample) -> Batches:
    model = labelled.model
    for batch in batches:
        table = columns.decode(batch[_POINT], len(model.space))
        labels, missing = model.predict(table), np.isnan(table).any(axis=1)
        labelled.rows += len(table)
        labelled.noise += int((labels == NOISE).sum())
        labelled.missing += int(missing.sum())
        labelled.outside += int((model.space.outside(table).any(axis=1) & ~missing).sum())
        sample.add(table[~missing] if missing.any() else table)
        yield pa.record_batch([batch[ID], labels], ["id", "cluster"])


def _write_model(labelled: Labelled, sample: Array, out: Path) -> None:
    model = labelled.model
    text, picture = out / "model.json", out / "model.png"
    if math.isinf(model.epsilon):
        title = "Clusters without noise: do not share"
        text, picture = _private(text, labelled), _private(picture, labelled)
    else:
        title = f"Private model at ε = {model.epsilon:g}: may be shared"
        labelled.shareable += [text, picture]
    text.write_text(models.to_json(model) + "\n", encoding="utf-8")
    figure = Figure(figsize=(9, 6.5), dpi=110)
    figure.subplots_adjust(left=0.1, right=0.97, bottom=0.09, top=0.94)
    axes = figure.subplots()
    drawing.draw(model, axes)
    axes.set_title(title)
    figure.savefig(picture, pil_kwargs={"compress_level": 1})
    drawing.add_points(model, sample, axes)
    some = f", {len(sample):,} of them" * (len(sample) < labelled.rows - labelled.missing)
    axes.set_title(f"Real rows{some}: do not share")
    figure.savefig(_private(out / "points.png", labelled), pil_kwargs={"compress_level": 1})


def _private(path: Path, labelled: Labelled) -> Path:
    """Make a file that only its owner can read."""
    path.touch(0o600)
    path.chmod(0o600)
    labelled.private.append(path)
    return path
