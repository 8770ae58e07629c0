"""The files of `--out`: each member's folder holds just what that member may know."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from oddfellows.algorithms.outcome import Histogram
from oddfellows.algorithms.table import Batches
from oddfellows.coordinator.report.listings import describe_reason
from oddfellows.coordinator.report.page import Pages
from oddfellows.coordinator.report.view import View
from oddfellows.coordinator.result import Result
from oddfellows.party.results import Results
from oddfellows.spreadsheets import write_csv
from oddfellows.views import THE_COORDINATOR, coordinator_view, site_view


def write_simulation(heard: Result, sites: Mapping[str, Path], out: Path) -> None:
    """Write what the coordinator `heard`, and each site's own files in a folder of its name."""
    pages, job = Pages(), heard.plan.job
    if not (job.counts_values and job.partition == "horizontal"):
        heard = replace(
            heard, bytes_by_phase=None
        )  # Real nodes keep it back: it shows their sizes.
    write_view(out, coordinator_view(heard), pages=pages)
    for name, folder in sites.items():
        results = Results(folder)
        write_view(out / name, site_view(results.load(heard.job)), results.scores(heard.job), pages)


def write_view(
    folder: Path, view: View, scores: Batches | None = None, pages: Pages | None = None
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    tables = {
        "counts.csv": _counts(view.histograms) if view.histograms else None,
        "outliers.csv": _outliers(view) if view.outliers is not None else None,
        "neighbours.csv": _neighbours(view) if view.neighbours is not None else None,
        "unusual.csv": _batch(query=view.unusual) if view.unusual is not None else None,
        "scores.csv": scores,
    }
    for name, batches in tables.items():
        if batches is None:
            (folder / name).unlink(missing_ok=True)  # It would pass for this job's.
        else:
            write_csv(folder / name, batches)
    (folder / "report.html").write_text((pages or Pages()).render(view), encoding="utf-8")


def _counts(histograms: Sequence[Histogram]) -> Batches:
    return _batch(
        column=[histogram.column for histogram in histograms for _ in histogram.counts],
        value=[label for histogram in histograms for label in histogram.labels],
        count=[count for histogram in histograms for count in histogram.counts],
    )


def _outliers(view: View) -> Batches:
    owners = [owner for owner, _ in view.outliers or ()]
    findings = [finding for _, finding in view.outliers or ()]
    ids = [finding.id for finding in findings]
    if view.viewer == THE_COORDINATOR:
        return _batch(party=owners, id=ids)
    return _batch(
        id=ids,
        score=[finding.score for finding in findings],
        why=["; ".join(map(describe_reason, finding.reasons)) for finding in findings],
        rank_alone=[finding.rank_alone for finding in findings],
        borderline=[finding.borderline for finding in findings],
    )


def _neighbours(view: View) -> Batches:
    pairs = [(query, row) for query, rows in (view.neighbours or {}).items() for row in rows]
    return _batch(
        query=[query for query, _ in pairs],
        party=[row.party for _, row in pairs],
        id=[row.id for _, row in pairs],
    )


def _batch(**columns: Sequence[object]) -> Iterator[pa.RecordBatch]:
    yield pa.record_batch(columns)
