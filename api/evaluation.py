"""Accuracy against known outliers: a joint job beside each site on its own."""

import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddfellows.algorithms import detectors
from oddfellows.algorithms.clustering import columns as clusters
from oddfellows.algorithms.columns import Listed
from oddfellows.algorithms.counting import coding, passes
from oddfellows.algorithms.counting.detector import Setting
from oddfellows.algorithms.job import Job
from oddfellows.algorithms.outcome import Record
from oddfellows.algorithms.spelling import fold
from oddfellows.algorithms.table import ID, Rows
from oddfellows.mpc.errors import InputError
from oddfellows.mpc.network import Array
from oddfellows.party.sources import Source, open_table

OUTLIER = (1, "true", "yes", "outlier", "anomaly")
NORMAL = (0, "false", "no", "inlier", "normal")


class Accuracy(Record):
    auc: float | None
    """The chance that an outlier scores above a normal row. None unless there are both."""
    precision: float | None
    """The share of known outliers in the top k. None without rows."""


class Comparison(Record):
    rows: int
    outliers: int
    joint: Accuracy
    alone: Accuracy


class Evaluation(Record):
    label: str
    top: int
    sites: dict[str, Comparison]
    overall: Comparison
    """Its joint precision is that of the rows flagged. Alone, rows rank by their place at home."""


class _Scored(NamedTuple):
    known: Array
    flagged: Array
    joint: Array
    alone: Array


def check(job: Job, sources: Mapping[str, Source], label: str) -> None:
    """Raise `InputError` if this job cannot be judged by this column."""
    if not job.counts_values or job.partition != "horizontal":
        raise InputError(
            "--label is for horizontal count-based jobs, where each site scores whole rows",
            hint="leave it out",
        )
    if fold(label) in map(fold, job.named_columns):
        raise InputError(
            f"the job reads {label!r}, so the detector would see the answers",
            hint="remove it from the job",
        )
    for site, source in sources.items():
        _labels(job, site, source, label)


def evaluate(
    job: Job,
    sources: Mapping[str, Source],
    label: str,
    scores: Mapping[str, pa.Table],
    flagged: Collection[tuple[str, str]],
) -> Evaluation:
    """Judge each site's `id` and `score` from a job, and the (site, id) pairs that it flagged.

    Alone, a site runs the same detector on its own rows, where it needs no noise.
    """
    sites = {}
    for site, source in sources.items():
        ids, known = _labels(job, site, source, label)
        own = pa.array([id for owner, id in flagged if owner == site], pa.string())
        joint, alone = (_by_id(ids, table) for table in (scores[site], _alone(job, source)))
        sites[site] = _Scored(known, np.array(pc.is_in(ids, own), bool), joint, alone)
    return Evaluation(
        label=label,
        top=job.top,
        sites={site: _compare(scored, job.top) for site, scored in sites.items()},
        overall=_overall(list(sites.values()), job.top),
    )


def auc(scores: Array, known: Array) -> float | None:
    """Return the area under the ROC curve. A tie counts as half."""
    if known.all() or not known.any():
        return None
    return float(_places(scores[known], among=scores[~known]).mean())


def _overall(sites: Sequence[_Scored], top: int) -> Comparison:
    # Sites that work alone have no common scale for their scores.
    placed = [site._replace(alone=_places(site.alone, among=site.alone)) for site in sites]
    pooled = _Scored(*map(np.concatenate, zip(*placed, strict=True)))
    joint = Accuracy(
        auc=auc(pooled.joint, pooled.known), precision=_share(pooled.known[pooled.flagged])
    )
    return _compare(pooled, top).model_copy(update={"joint": joint})


def _compare(scored: _Scored, top: int) -> Comparison:
    def accuracy(scores: Array) -> Accuracy:
        best = np.argsort(-scores, kind="stable")[:top]
        return Accuracy(auc=auc(scores, scored.known), precision=_share(scored.known[best]))

    return Comparison(
        rows=len(scored.known),
        outliers=int(scored.known.sum()),
        joint=accuracy(scored.joint),
        alone=accuracy(scored.alone),
    )


def _share(known: Array) -> float | None:
    return float(known.mean()) if len(known) else None


def _places(scores: Array, among: Array) -> Array:
    """Return the share of `among` that each score beats."""
    rising = np.sort(among)
    beaten = np.searchsorted(rising, scores, "left") + np.searchsorted(rising, scores, "right")
    return beaten / max(2 * len(rising), 1)


def _by_id(ids: pa.ChunkedArray, scores: pa.Table) -> Array:
    return np.array(scores["score"].take(pc.index_in(ids, scores["id"])), float)


def _labels(job: Job, site: str, source: Source, label: str) -> tuple[pa.ChunkedArray, Array]:
    """Return a site's ids, and whether each is a known outlier."""
    column = Listed(values=(*OUTLIER, *NORMAL), other=True)
    with _rows(job.model_copy(update={"columns": {label: column}}), source) as rows:
        batches = list(rows)
    ids = pa.chunked_array([batch[ID].cast(pa.string()) for batch in batches], pa.string())
    codes = np.concatenate([batch[label].to_numpy() for batch in batches])
    if len(unclear := np.flatnonzero(codes >= len(column.values))):
        raise InputError(
            f"{site}: {label!r} is blank or unclear in {len(unclear):,} rows, "
            f"such as the one with id {ids[int(unclear[0])].as_py()!r}",
            hint="write 1 for a known outlier and 0 for every other row",
        )
    return ids, codes < len(OUTLIER)


def _alone(job: Job, source: Source) -> pa.Table:
    with _rows(job, source) as rows:
        maps = {
            name: clusters.fit_alone(rows, name, column.model_copy(update={"epsilon": None}))
            for name, column in clusters.declared(job).items()
        }
        coded = coding.with_clusters(rows, maps)
        setting = Setting(coding.axes_of(job.columns, maps), None, job.seed, len(job.columns))
        model = passes.fit_exactly(coded, detectors.find(job.algorithm), setting)
        return pa.Table.from_batches(passes.all_scores(coded, model), passes.SCORES)


@contextmanager
def _rows(job: Job, source: Source) -> Iterator[Rows]:
    with (
        tempfile.TemporaryDirectory(prefix="oddfellows-") as scratch,
        open_table(source, job, folder=Path(), scratch=Path(scratch), strict=True) as table,
    ):
        yield coding.read(table, job.columns)
