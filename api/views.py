"""What each member sees of a finished job."""

from dataclasses import replace
from typing import TYPE_CHECKING

from oddfellows.algorithms.outcome import Finding
from oddfellows.coordinator.report.view import View
from oddfellows.coordinator.result import Result

if TYPE_CHECKING:
    from oddfellows.party.results import SiteResult

THE_COORDINATOR = "the coordinator"
MOST_REASONS = 3


def site_view(result: SiteResult) -> View:
    kept = result.kept
    return View(
        viewer=result.site,
        job_id=result.job_id,
        job=result.job,
        costs={result.site: result.cost},
        disclosed=result.disclosed,
        seconds_by_phase=result.seconds_by_phase,
        bytes_by_phase=result.bytes_by_phase,
        histograms=kept.histograms,
        cluster_models=kept.cluster_models,
        notes=kept.notes,
        outliers=None if kept.outliers is None else [(None, row) for row in kept.outliers],
        neighbours=kept.neighbours,
        unusual=kept.unusual,
    )


def coordinator_view(result: Result) -> View:
    """Of the result of `run_job`, which holds only what the coordinator heard."""
    job = result.plan.job
    named = [(row["party"], Finding(id=row["id"])) for row in result.outliers]
    return View(
        viewer=THE_COORDINATOR,
        job_id=result.job,
        job=job,
        costs=result.plan.terms.costs,
        disclosed=result.disclosed,
        seconds_by_phase=result.phases,
        bytes_by_phase=result.bytes_by_phase or {},
        histograms=result.histograms,
        cluster_models=result.cluster_models,
        notes=result.notes,
        outliers=named if job.reveal == "ids" else None,
        outlier_counts=result.outlier_counts or {},
    )


def whole_view(result: Result) -> View:
    """Of a simulation's result, for its user, who holds every table."""
    job = result.plan.job.model_copy(update={"dataset": None})
    view = replace(coordinator_view(result), job=job)
    if asker := job.asker:
        kept = result.kept[asker]
        return replace(view, neighbours=kept.neighbours, unusual=kept.unusual)
    findings = {
        (name, finding.id): finding
        for name, kept in result.kept.items()
        for finding in kept.outliers or ()
    }
    outliers = []
    for row in result.outliers:
        party, row_id = row["party"], row["id"]
        if party:
            outliers.append((row["party"], findings[party, row_id]))
        else:
            parts = [findings[name, row_id] for name in result.kept if (name, row_id) in findings]
            reasons = [reason for part in parts for reason in part.reasons]
            rarest = sorted(reasons, key=lambda reason: reason.frequency)[:MOST_REASONS]
            outliers.append((None, Finding(id=row_id, reasons=rarest)))
    return replace(view, outliers=outliers)
