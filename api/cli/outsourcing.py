"""`oddfellows outsource`, and what other commands fetch from a site's servers."""

from pathlib import Path

import click

from oddfellows.cli import terminal
from oddfellows.cli.options import folder_argument, job_argument
from oddfellows.mpc.errors import InputError, OddfellowsError
lazy from oddfellows.coordinator.report.listings import describe_bytes
lazy from oddfellows.party.outsourcing.owner import Owner
lazy from oddfellows.party.site import Site
lazy from oddfellows.party.startup import do_without_pandas

_KINDS = {"counts": "count-based", "knn": "knn", "knn-query": "knn-query"}


@click.command()
@folder_argument
@job_argument
@click.option("--withdraw", is_flag=True, help="Have the servers erase it; take the budget back.")
@click.option(
    "--pad-to",
    metavar="ROWS",
    type=click.IntRange(min=1),
    help="The row count that the servers see.  [default: the next power of two]",
)
def outsource(folder: Path, job_file: Path, withdraw: bool, pad_to: int | None) -> None:
    """Split a dataset between the job's two servers, or replace what they hold.

    They enforce its policy and budget, so this site may then go offline.
    """
    do_without_pandas()
    owner = Owner(folder)
    if withdraw:
        if pad_to is not None:
            raise InputError("--pad-to does not apply to --withdraw", hint="remove it")
        custody = owner.withdraw(job_file)
        terminal.show(
            f"{' and '.join(custody.servers)} hold no shares of {custody.dataset!r} now. "
            f"What is left of its budget is with {owner.site.name}."
        )
        return
    with terminal.progress("Splitting the table"):
        receipt = owner.outsource(job_file, pad_to)
    layout = receipt.layout
    job, kinds = layout.job, ", ".join(_KINDS[form] for form in layout.forms)
    terminal.show(
        f"{' and '.join(job.servers or ())} each hold {describe_bytes(layout.bytes)} of random "
        f"shares of {job.dataset!r}: {receipt.rows:,} rows, for these jobs: {kinds}.\n"
        "Either alone learns nothing of a row. Together they could read them all.\n"
        f"The budget is with them until you withdraw. Collect outliers with "
        f"`oddfellows party results {folder}`."
    )


def hear_from_servers(site: Site, *, collect: bool) -> None:
    """Bring the ledger, and perhaps the results, up to date. What is here is shown either way."""
    for custody in site.custodies.all():
        try:
            owner = Owner(site.folder)
            (owner.collect if collect else owner.settle)(custody)
        except OddfellowsError as error:
            terminal.say(
                f"Warning: {custody.dataset!r} is outsourced, and this may lack its latest jobs: "
                f"{error.message}"
            )
