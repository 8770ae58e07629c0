"""report.html: one page that holds all it needs, runs no script and loads nothing."""

from collections.abc import Sequence
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from oddfellows.algorithms.job import Job
from oddfellows.algorithms.outcome import Histogram
from oddfellows.coordinator.report import listings
from oddfellows.coordinator.report.charts import Chart, Easel, cluster_chart
from oddfellows.coordinator.report.view import View

MOST_COLUMNS = 48
MOST_GRIDS = 6
MOST_ROWS = 1_000


class Pages:
    """Writes the pages of one job. What several members know is drawn once."""

    def __init__(self) -> None:
        source = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
        environment = Environment(
            autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        self._template = environment.from_string(source)
        self._easel = Easel()
        self._charts: dict[str, Chart] = {}

    def render(self, view: View) -> str:
        chosen, left_out = _choose(view.histograms, view.job)
        charts = [self._count_chart(histogram, view.job) for histogram in chosen]
        charts += [self._cluster_chart(*column) for column in view.cluster_models.items()]
        return self._template.render(
            view=view,
            job=listings.describe_job(view.job),
            notes=listings.notes(view),
            answer=listings.answer(view),
            learned=listings.who_learns(view.disclosed),
            spent=listings.spending(view.job, view.costs),
            phases=listings.phases(view),
            charts=charts,
            noisy=any(histogram.noise_scale for histogram in chosen),
            left_out=left_out,
            most_rows=MOST_ROWS,
        )

    def _count_chart(self, histogram: Histogram, job: Job) -> Chart:
        key = histogram.model_dump_json()
        if key not in self._charts:
            self._charts[key] = self._easel.chart(histogram, job.columns.get(histogram.column))
        return self._charts[key]

    def _cluster_chart(self, name: str, model: str) -> Chart:
        if name + model not in self._charts:
            self._charts[name + model] = cluster_chart(name, model)
        return self._charts[name + model]


def _choose(histograms: Sequence[Histogram], job: Job) -> tuple[list[Histogram], int]:
    """Each column's first release, whose bins are even, and a few grids; and how many others."""
    columns: dict[str, Histogram] = {}
    grids: dict[str, Histogram] = {}
    for histogram in histograms:
        if len(histogram.shape or ()) > 1:
            grids.setdefault(histogram.column, histogram)
        elif histogram.column in job.columns:
            columns.setdefault(histogram.column, histogram)
    chosen = [*columns.values()][:MOST_COLUMNS] + [*grids.values()][:MOST_GRIDS]
    return chosen, len(histograms) - len(chosen)
