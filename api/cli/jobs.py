"""Drafting a job, trying it on this machine, and launching it on a federation."""

import importlib
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click
lazy import pyarrow as pa

from oddfellows.cli import terminal
from oddfellows.cli.options import FOLDER, collusion_option, job_argument, json_option, out_option
from oddfellows.cli.reading import EVERYONE, make_source, read_option, reading_options
from oddfellows.mpc.errors import InputError
lazy from oddfellows import evaluation
lazy from oddfellows.algorithms.job import load_job
lazy from oddfellows.cli.showing import show_accuracy, show_plan, show_result
lazy from oddfellows.coordinator import launch
lazy from oddfellows.coordinator.launch import Rehearsal
lazy from oddfellows.coordinator.report.listings import describe_bytes
lazy from oddfellows.coordinator.result import Result
lazy from oddfellows.drafting import draft_job
lazy from oddfellows.evaluation import Evaluation, evaluate
lazy from oddfellows.export import write_simulation, write_view
lazy from oddfellows.party.results import Results
lazy from oddfellows.party.sources import Source
lazy from oddfellows.party.startup import do_without_pandas
lazy from oddfellows.simulation import Simulation, simulated
lazy from oddfellows.views import coordinator_view, whole_view

STEPS = {
    "read": "Reading the tables",
    "align": "Finding the common ids",
    "score": "Scoring",
    "select": "Selecting",
}


@click.group()
def job() -> None:
    """Draft a job."""


@job.command()
@click.argument("samples", metavar="FILE...", nargs=-1, required=True)
@read_option
def init(samples: tuple[str, ...], reading: tuple[str, ...]) -> None:
    """Print a job that suits these samples.

    A job is public, and this one is made from the samples' values: use public or made-up ones.
    """
    options = reading_options(reading)[EVERYONE]
    click.echo(draft_job([make_source(source=sample, **options) for sample in samples]), nl=False)
    terminal.say("A job is public. Share this one only if its samples are public or made up.")


@click.command()
@job_argument
@click.option(
    "--party",
    "parties",
    metavar="NAME=SOURCE",
    multiple=True,
    required=True,
    help="A site and its table: a file, a glob or a database URL. Repeat it for each site.",
)
@click.option("--helper", "helpers", metavar="NAME", multiple=True, help="A member with no data.")
@collusion_option
@click.option("--label", metavar="COLUMN", help="Measure accuracy against these known outliers.")
@read_option
@json_option
@out_option
def simulate(
    job_file: Path,
    parties: tuple[str, ...],
    helpers: tuple[str, ...],
    collusion: int | None,
    label: str | None,
    reading: tuple[str, ...],
    as_json: bool,
    out: Path | None,
) -> None:
    """Run a job on tables that you hold.

    Each site is a real node: a process of its own, which speaks gRPC under mutual TLS.
    """
    with following("Starting the nodes") as step:
        job, sources = load_job(job_file), _sources(parties, reading)
        if label is not None:
            evaluation.check(job, sources, label)
        prepare(out)
        with simulated(job, sources, helpers=helpers, collusion=collusion, progress=step) as done:
            accuracy = None if label is None else _evaluate(done, sources, label)
            if out:
                step(f"Writing {out}")
                write_simulation(done.heard, done.folders, out)
    if as_json:
        measured = {"accuracy": accuracy.model_dump()} if accuracy else {}
        terminal.print_json(done.result.to_dict() | measured)
        return
    show_result(whole_view(done.result))
    if accuracy:
        show_accuracy(accuracy)
    show_effort(done.result)


def _sources(parties: Sequence[str], reading: Sequence[str]) -> dict[str, Source]:
    named: dict[str, str] = {}
    for party in parties:
        name, _, source = party.partition("=")
        if not name or not source or "://" in name:
            raise InputError("a --party is not NAME=SOURCE", hint="write --party north=north.csv")
        if name in named:
            raise InputError(
                f"two parties are named {name}",
                hint=f"name each once; a glob such as '{name}=*.csv' gives one several files",
            )
        named[name] = source
    options = reading_options(reading, named)
    return {name: make_source(source=source, **options[name]) for name, source in named.items()}


def _evaluate(done: Simulation, sources: dict[str, Source], label: str) -> Evaluation:
    result = done.result
    scores = {
        name: pa.Table.from_batches(Results(folder).scores(result.job) or ())
        for name, folder in done.folders.items()
    }
    flagged = {(str(row["party"]), row["id"]) for row in result.outliers}
    return evaluate(result.plan.job, sources, label, scores, flagged)


@click.command()
@job_argument
@click.option(
    "--as", "folder", metavar="DIR", type=FOLDER, required=True, help="The coordinator's folder."
)
@click.option("--dry-run", is_flag=True, help="Ask whether each site would accept. Spend nothing.")
@json_option
@out_option
def run(job_file: Path, folder: Path, dry_run: bool, as_json: bool, out: Path | None) -> None:
    """Launch a job on running nodes, as their coordinator."""
    if dry_run:
        if out:
            raise InputError("--out does not apply to a dry run", hint="remove it")
        _report_rehearsal(launch.dry_run(job_file, folder), as_json)
        return
    prepare(out)
    with following("Asking the sites") as step:
        result = launch.run_job(job_file, folder, step)
    # The job is paid for, so its result is printed before anything else can fail.
    if as_json:
        terminal.print_json(result.to_dict())
    else:
        show_result(coordinator_view(result))
        show_effort(result)
    if out:
        write_view(out, coordinator_view(result))
        terminal.say(f"Wrote {out / 'report.html'}")


def _report_rehearsal(rehearsal: Rehearsal, as_json: bool) -> None:
    plan = rehearsal.plan
    answers = {name: error and error.message for name, error in rehearsal.answers.items()}
    if as_json:
        costs = {
            name: vars(cost) | {"epsilon": float(cost.epsilon), "delta": float(cost.delta)}
            for name, cost in plan.terms.costs.items()
        }
        terminal.print_json(
            {
                "digest": plan.job.digest,
                "accepted": not any(answers.values()),
                "objections": {name: answer for name, answer in answers.items() if answer},
                "committee": plan.roles.committee.members,
                "costs": costs,
                "disclosed": dict(plan.terms.disclosed),
            }
        )
    else:
        show_plan(plan)
        terminal.show()
        rows = [(name, answer or "would accept") for name, answer in answers.items()]
        terminal.print_table(["member", "answer"], rows)
    if errors := [error for error in rehearsal.answers.values() if error]:
        raise type(errors[0])(
            "\n".join(dict.fromkeys(error.message for error in errors)),
            hint="\n".join(dict.fromkeys(error.hint for error in errors)),
        )


@contextmanager
def following(first: str) -> Iterator[Callable[[str], None]]:
    with terminal.progress(first) as step:
        yield lambda phase: step(STEPS.get(phase, phase))


def prepare(out: Path | None) -> None:
    """Find out that `out` cannot be written before a job is paid for, not after."""
    if out:
        do_without_pandas()
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
        # Loading Matplotlib takes longer than a small job, so it loads while the nodes work.
        threading.Thread(target=importlib.import_module, args=["oddfellows.export"]).start()


def show_effort(result: Result) -> None:
    traffic = result.bytes and f", {describe_bytes(result.bytes)} and {result.rounds} rounds"
    terminal.show(f"\nThe job took {result.seconds:.2f} s{traffic or ''}.")
