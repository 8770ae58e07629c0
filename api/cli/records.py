"""The commands that read a site's results, ledger and audit log. They work beside its node."""

import sys
from pathlib import Path
from typing import Any

import click

from oddfellows.cli.options import folder_argument, json_option, out_option
from oddfellows.cli.outsourcing import hear_from_servers
from oddfellows.cli.reading import EVERYONE, make_source, read_option, reading_options
from oddfellows.cli.terminal import print_json, print_table, say, show
from oddfellows.mpc.errors import InputError
lazy from oddfellows.cli.showing import show_answer, show_result
lazy from oddfellows.coordinator.report.listings import describe_cost, who_learns
lazy from oddfellows.export import write_view
lazy from oddfellows.party.audit import Entry
lazy from oddfellows.party.policy import RATIONS, show_amount
lazy from oddfellows.party.results import SiteResult
lazy from oddfellows.party.site import Site
lazy from oddfellows.party.startup import do_without_pandas
lazy from oddfellows.scoring import scoring
lazy from oddfellows.spreadsheets import stream_csv
lazy from oddfellows.views import site_view


@click.command()
@folder_argument
@click.argument("job_id", required=False)
@json_option
@out_option
def results(folder: Path, job_id: str | None, as_json: bool, out: Path | None) -> None:
    """Show this site's own outliers, with the reasons.

    Without JOB_ID it shows every job, oldest first, and --out writes the latest.
    """
    site = Site(folder)
    hear_from_servers(site, collect=True)
    found = list(map(site.results.load, [job_id] if job_id else site.results.job_ids()))
    if out:
        if not found:
            raise InputError(f"{site.name} has no results to write", hint="run a job first")
        do_without_pandas()
        write_view(out, site_view(found[-1]), site.results.scores(found[-1].job_id))
        say(f"Wrote job {found[-1].job_id} to {out}")
    if as_json:
        print_json(_fields(found[0]) if job_id else {"jobs": list(map(_fields, found))})
    elif job_id:
        show_result(site_view(found[0]))
    else:
        for result in found:
            show(f"{result.finished:%Y-%m-%d %H:%M} UTC, asked by {result.asker}")
            show_answer(site_view(result))
            show()
        if not found:
            say(f"{site.name} has no results yet.")


def _fields(result: SiteResult) -> dict[str, Any]:
    job = result.job
    answer = result.kept.model_dump(exclude={"histograms", "cluster_models"})
    owner = None if job.partition == "vertical" else result.site
    if answer["outliers"]:
        answer["outliers"] = [{"party": owner, **finding} for finding in answer["outliers"]]
    return {
        "job": result.job_id,
        "algorithm": job.algorithm,
        "epsilon": job.epsilon if job.exact_epsilon else None,
        "dataset": job.dataset,
        "asker": result.asker,
        "finished": result.finished.isoformat(),
        **{key: value for key, value in answer.items() if value is not None},
        "disclosed": result.disclosed,
        "phases": result.seconds_by_phase,
    }


@click.command()
@folder_argument
@click.argument("job_id")
@click.argument("source")
@read_option
@json_option
def score(folder: Path, job_id: str, source: str, reading: tuple[str, ...], as_json: bool) -> None:
    """Score new rows by a past job's released counts, as CSV.

    It costs nothing, and nobody else need be online.
    """
    do_without_pandas()
    site = Site(folder)
    result = site.results.load(job_id)
    usual = site.source_like(result.job.dataset, source).model_dump(exclude_defaults=True)
    rows = make_source(**usual | reading_options(reading)[EVERYONE])
    with scoring(result, rows, folder, lambda doubt: say(f"Warning: {doubt}")) as scores:
        if as_json:
            print_json({"job": job_id, "scores": [row for b in scores for row in b.to_pylist()]})
        else:
            stream_csv(sys.stdout.buffer, scores)


@click.command()
@folder_argument
@json_option
def budget(folder: Path, as_json: bool) -> None:
    """Show what each dataset has spent, and has left."""
    site = Site(folder)
    site.ledger.verify()
    hear_from_servers(site, collect=False)
    fields: dict[str, dict[str, dict[str, float]]] = {}
    rows = []
    for name, dataset in site.config.datasets.items():
        cost = site.ledger.spent(name)
        for part, setting in RATIONS.items():
            allowed, spent = dataset.allowance(part), getattr(cost, part)
            amounts = {"allowed": allowed, "spent": spent, "left": max(allowed - spent, 0)}
            kind = int if isinstance(spent, int) else float
            fields.setdefault(name, {})[part] = {key: kind(n) for key, n in amounts.items()}
            rows.append([name, setting, *map(show_amount, amounts.values())])
    if as_json:
        print_json({"site": site.name, "datasets": fields})
    elif rows:
        print_table(["dataset", "setting", "allowed", "spent", "left"], rows)
    else:
        say(f"{site.name} offers no dataset.")


@click.command()
@folder_argument
@json_option
def audit(folder: Path, as_json: bool) -> None:
    """List every request, and verify the log's chain of hashes."""
    site = Site(folder)
    entries, breaks = site.audit.read()
    if as_json:
        listed = [entry.model_dump(mode="json", exclude_none=True) for entry in entries]
        print_json({"site": site.name, "intact": not breaks, "entries": listed, "breaks": breaks})
    else:
        for entry in entries:
            _show_entry(entry)
    if breaks:
        raise InputError(
            f"the audit log's chain is broken: {'; '.join(breaks[:5])}",
            hint=f"compare {site.audit.path} with a backup",
        )
    say(f"The chain is intact. Entries: {len(entries):,}.")


def _show_entry(entry: Entry) -> None:
    facts = {
        "job": entry.job,
        "from": entry.asker,
        "dataset": entry.dataset,
        "algorithm": entry.algorithm,
        "digest": entry.digest and entry.digest[:12],
        "cost": entry.cost and describe_cost(entry.cost),
    }
    summary = ", ".join(f"{name} {fact}" for name, fact in facts.items() if fact)
    lines = [f"{entry.time:%Y-%m-%d %H:%M:%S}Z  {entry.event:<9} {summary}", entry.reason or ""]
    for members, disclosed in who_learns(entry.disclosed or {}).rows:
        lines.append(f"to {members}: {'; '.join(disclosed.splitlines())}")
    # A line break in a request's text must not pass for the start of another entry.
    show("\n".join(filter(None, lines)).replace("\n", "\n    "))


@click.command()
@folder_argument
def recover(folder: Path) -> None:
    """Rebuild a lost or damaged ledger from the audit log."""
    site = Site(folder)
    with site.owned():
        site.audit.rebuild_ledger()
    say(f"Rebuilt the ledger. Check it with `oddfellows party budget {folder}`.")
