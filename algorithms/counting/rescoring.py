"""Scoring new rows by a past job's released counts. That needs no one else, and costs nothing."""

import numpy as np

from oddfellows.algorithms.clustering import models
from oddfellows.algorithms.counting import coding, passes
from oddfellows.algorithms.counting.budget import start_fitting
from oddfellows.algorithms.counting.model import Model
from oddfellows.algorithms.job import Job
from oddfellows.algorithms.outcome import Histogram, Kept
from oddfellows.algorithms.table import Batches, Table
from oddfellows.mpc.errors import InputError


def rescore(job: Job, kept: Kept, table: Table) -> Batches:
    """Yield each row's `id` and `score`: the score that it would have had in the job."""
    if not kept.histograms or job.partition == "vertical":
        raise InputError(
            "this job released no pooled counts to score new rows by",
            hint="name a horizontal job of a count-based detector, such as avf or hbos",
        )
    clusters = {name: models.from_json(text) for name, text in kept.cluster_models.items()}
    model = rebuild(job, clusters, kept.histograms)
    rows = coding.with_clusters(coding.read(table, job.columns), clusters)
    return passes.all_scores(rows, model)


def rebuild(job: Job, clusters: coding.ClusterModels, histograms: list[Histogram]) -> Model:
    """Replay a job's releases from their stored counts."""
    fitting = start_fitting(job, clusters)
    while release := fitting.next_release():
        stored, histograms = histograms[: len(release.grids)], histograms[len(release.grids) :]
        found = [(one.column, one.labels, len(one.counts)) for one in stored]
        if found != [(grid.name, grid.labels, grid.size) for grid in release.grids]:
            raise InputError(
                f"the job's stored counts are not those that {job.algorithm} asks for",
                hint="use the release of Oddfellows that ran the job, or run the job again",
            )
        fitting.record(release, np.concatenate([one.counts for one in stored]))
    return fitting.model()
