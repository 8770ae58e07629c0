"""`oddfellows party`: what a site's data officer does."""

from pathlib import Path
lazy import logging

import click

from oddfellows.cli import members, records
from oddfellows.cli.options import folder_argument, job_argument
from oddfellows.cli.terminal import say, show
lazy from oddfellows.algorithms.job import load_job
lazy from oddfellows.algorithms.plan import Plan, make_plan
lazy from oddfellows.cli.showing import show_plan
lazy from oddfellows.federation.identity import load_membership
lazy from oddfellows.federation.reach import check_health
lazy from oddfellows.party import server
lazy from oddfellows.party.config import load_config
lazy from oddfellows.party.outsourcing.owner import Owner
lazy from oddfellows.party.site import Site
lazy from oddfellows.party.sources import check_table


@click.group(
    commands=[
        members.party_init,
        members.party_rekey,
        records.results,
        records.score,
        records.budget,
        records.audit,
        records.recover,
    ]
)
def party() -> None:
    """Run a site's node, and see what was asked of it."""


@party.command()
@folder_argument
def serve(folder: Path) -> None:
    """Run the node until it is stopped."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("oddfellows").setLevel(logging.INFO)
    server.serve(folder)


@party.command()
@folder_argument
def health(folder: Path) -> None:
    """Exit with status 0 if this folder's node is serving."""
    check_health(folder, load_config(folder).local_address)
    show("serving")


@party.command()
@folder_argument
@job_argument
def check(folder: Path, job_file: Path) -> None:
    """Say whether a job would run here, or what does not match."""
    site = Site(folder)
    plan = _plan(folder, job_file)
    verdict = f"{site.name} would take part"
    if dataset := site.dataset(plan):
        site.check_policy(plan, dataset)
        rows = check_table(dataset, dataset.readable(plan.job), folder=folder)
        verdict += f": its policy allows the job, and its {rows:,} rows match it"
    site.check(plan)
    show_plan(plan)
    show(f"\n{verdict}.")


@party.command()
@folder_argument
@job_argument
def approve(folder: Path, job_file: Path) -> None:
    """Let this very job run once, where the policy asks for approval."""
    site = Site(folder)
    plan = _plan(folder, job_file)
    site.approve(plan)
    if site.name in plan.roles.owners:
        Owner(folder).approve(plan)
    show_plan(plan)
    say("\nApproved for one run.")


def _plan(folder: Path, job_file: Path) -> Plan:
    job, roster = load_job(job_file), load_membership(folder).roster
    return make_plan(job, roster.parties, roster.helpers, roster.collusion)
