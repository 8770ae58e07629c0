"""`oddfellows demo`: three made-up hospitals, and what joining changes for one of them."""

import math
import tempfile
from collections.abc import Set
from pathlib import Path

import click

from oddfellows import hospitals
from oddfellows.cli.jobs import following, prepare, show_effort
from oddfellows.cli.options import FOLDER, out_option
from oddfellows.cli.terminal import say, show
from oddfellows.mpc.errors import InputError
lazy from oddfellows.algorithms.job import load_job
lazy from oddfellows.cli.showing import show_listing, show_result
lazy from oddfellows.coordinator.report.listings import Listing
lazy from oddfellows.export import write_simulation
lazy from oddfellows.simulation import simulate, simulated
lazy from oddfellows.views import whole_view

HOME = hospitals.SITES[0]


@click.command()
@out_option
@click.option("--save", metavar="DIR", type=FOLDER, help="Only write the job and the tables there.")
@click.option(
    "--site",
    type=click.Choice([*hospitals.SITES, "none"]),
    help="With --save: just this site's table.",
)
def demo(out: Path | None, save: Path | None, site: str | None) -> None:
    """Run three made-up hospitals on this machine, start to finish."""
    if save and out:
        raise InputError("--out does not apply with --save, which runs no job", hint="remove one")
    if site and not save:
        raise InputError("--site applies only with --save", hint="add --save DIR")
    if save:
        hospitals.write_files(save, [name for name in hospitals.SITES if site in (None, name)])
        say(f"Wrote the demo's files to {save}")
        return
    show("Three made-up hospitals find their most unusual admissions, sharing no record.\n")
    with tempfile.TemporaryDirectory(prefix="oddfellows-") as scratch:
        hospitals.write_files(Path(scratch), hospitals.SITES)
        _run(Path(scratch), out)
    show("\nNext: `oddfellows demo --save DIR`, then `oddfellows simulate --help`.")


def _run(folder: Path, out: Path | None) -> None:
    job = load_job(folder / "job.toml")
    tables = {site: folder / f"{site}.csv" for site in hospitals.SITES}
    prepare(out)
    with following(f"First {HOME} alone") as step:
        alone = simulate(job.model_copy(update={"epsilon": math.inf}), {HOME: tables[HOME]})
        step("Starting a node for each hospital")
        with simulated(job, tables, progress=step) as joint:
            if out:
                step(f"Writing {out}")
                write_simulation(joint.heard, joint.folders, out)
    show_result(whole_view(joint.result))
    _compare(
        {row["id"] for row in alone.outliers},
        {row["id"] for row in joint.result.outliers if row["party"] == HOME},
    )
    show_effort(joint.result)


def _compare(alone: Set[str], joint: Set[str]) -> None:
    admissions = hospitals.admissions(HOME)
    verdicts = {"missed alone": joint - alone, "false alarm, cleared": alone - joint}
    rows = []
    for verdict, patients in verdicts.items():
        for patient in sorted(patients):
            counts = hospitals.CASES[admissions[patient]]
            rows.append(
                [patient, admissions[patient][0], f"{counts[0]}", f"{sum(counts)}", verdict]
            )
    header = ["id", "diagnosis", f"at {HOME}", "at all three", "verdict"]
    remark = f"What is rarest at {HOME} is common elsewhere, and hid what is rare everywhere."
    show_listing(Listing(f"What joining changed for {HOME}", header, rows, remark))
