"""Results and plans, for a person at a terminal."""

from oddfellows.algorithms.plan import Plan
from oddfellows.cli.terminal import print_table, show
from oddfellows.coordinator.report import listings
from oddfellows.coordinator.report.listings import Listing
from oddfellows.coordinator.report.view import View
lazy from oddfellows.evaluation import Evaluation

MOST_ROWS = 100


def show_listing(listing: Listing) -> None:
    show()
    show(listing.title, bold=True)
    if listing.rows:
        print_table(listing.header, listing.rows[:MOST_ROWS])
    if len(listing.rows) > MOST_ROWS:
        show(f"... and {len(listing.rows) - MOST_ROWS:,} more, which --json and --out give.")
    if listing.remark:
        show(listing.remark)


def show_answer(view: View) -> None:
    show(f"Job {view.job_id}: {listings.describe_job(view.job)}", bold=True)
    show_listing(listings.answer(view))
    for note in listings.notes(view):
        show(f"Note: {note}")


def show_result(view: View) -> None:
    show_answer(view)
    show_listing(listings.who_learns(view.disclosed))
    show_listing(listings.spending(view.job, view.costs))


def show_plan(plan: Plan) -> None:
    committee = plan.roles.committee
    dealer = f", with {committee.dealer} as dealer" if committee.dealer else ""
    show(f"Job with digest {plan.job.digest[:12]}: {listings.describe_job(plan.job)}", bold=True)
    show(listings.describe_privacy(plan.job))
    show(f"Computed by {', '.join(committee.members)}{dealer}.")
    show_listing(listings.who_learns(plan.terms.disclosed, "Who would learn what"))
    show_listing(listings.spending(plan.job, plan.terms.costs, "What it would cost"))


def show_accuracy(evaluation: Evaluation) -> None:
    rows = []
    for name, part in [*evaluation.sites.items(), ("(all)", evaluation.overall)]:
        figures = part.joint.auc, part.alone.auc, part.joint.precision, part.alone.precision
        shown = ["-" if figure is None else f"{figure:.3f}" for figure in figures]
        rows.append([name, f"{part.rows:,}", f"{part.outliers:,}", *shown])
    header = ["site", "rows", "known", "AUC joint", "alone", "precision joint", "alone"]
    remark = f"Precision is at the top {evaluation.top:,}. Alone, a site uses only its own rows."
    show_listing(Listing(f"Accuracy against {evaluation.label!r}", header, rows, remark))
