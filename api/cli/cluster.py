"""`oddfellows cluster`: private clustering of one table."""

import csv
import math
from pathlib import Path
from typing import Any

import click

from oddfellows.cli import terminal
from oddfellows.cli.options import FOLDER, json_option
from oddfellows.cli.reading import EVERYONE, make_source, read_option, reading_options
from oddfellows.mpc.errors import InputError
lazy from oddfellows.algorithms.clustering import models
lazy from oddfellows.algorithms.clustering.dbscan import Dbscan
lazy from oddfellows.algorithms.clustering.dpm import Dpm
lazy from oddfellows.algorithms.clustering.models import Model
lazy from oddfellows.algorithms.clustering.space import Space
lazy from oddfellows.labelling import Labelled, label_table

_BOUNDS_HINT = (
    "name each column with limits that are publicly known, such as --bounds x=0:700 "
    "--bounds y=0:350; limits read from the data would give rows away"
)
_OWN_OPTIONS = {"dpm": ("delta",), "dbscan": ("radius", "min_samples")}


@click.command(short_help="Cluster one table privately, with a plot.")
@click.argument("source")
@click.option(
    "--method",
    type=click.Choice(["dpm", "dbscan"], case_sensitive=False),
    help="dpm finds centres. dbscan finds dense regions and noise, in up to 5 columns.",
)
@click.option(
    "--bounds",
    metavar="NAME=LOW:HIGH",
    multiple=True,
    help="A column to cluster, and its public limits. Repeat it, or write x,y,z=0:100.",
)
@click.option("--epsilon", type=float, help="What the model costs; inf is no noise.  [default: 1]")
@click.option("--delta", type=float, help="For dpm.  [default: 1e-06]")
@click.option("--radius", type=float, help="For dbscan: how near neighbours are.")
@click.option("--min-samples", type=int, help="For dbscan: how many make it dense.  [default: 5]")
@click.option(
    "--model",
    "model_file",
    metavar="FILE",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Label the rows by this model.json, instead of fitting one. It costs nothing.",
)
@click.option("--id", "id_column", metavar="NAME", help="The column of ids.  [default: row number]")
@read_option
@click.option(
    "--out", metavar="DIR", type=FOLDER, default="clusters", show_default=True, help="Write there."
)
@json_option
def cluster(
    source: str,
    model_file: Path | None,
    id_column: str | None,
    reading: tuple[str, ...],
    out: Path,
    as_json: bool,
    **settings: Any,
) -> None:
    """Cluster the rows of SOURCE with differential privacy.

    It writes model.json and model.png, which may be shared, and labels.csv and points.png, which
    may not. A point outside the bounds is moved onto them. A row with a missing value is left out
    of the model, and labelled -1 like noise.
    """
    given = {name: value for name, value in settings.items() if value not in (None, ())}
    if model_file and given:
        raise InputError(
            f"{_flag(next(iter(given)))} does not apply with --model", hint="remove it"
        )
    how = models.from_json(model_file.read_bytes()) if model_file else _method(**given)
    table = make_source(source=source, **reading_options(reading)[EVERYONE])
    with terminal.progress("Reading") as step:
        labelled = label_table(table, id_column, how, out, step)
    if as_json:
        terminal.print_json(_summary(labelled))
    else:
        _describe(labelled, fitted=not model_file)


def _method(
    method: str | None = None, bounds: tuple[str, ...] = (), epsilon: float = 1.0, **own: Any
) -> Dbscan | Dpm:
    if method is None:
        raise InputError("--method is missing", hint="add --method dpm or --method dbscan")
    for name in own.keys() - _OWN_OPTIONS[method]:
        raise InputError(f"{_flag(name)} does not apply to {method}", hint="remove it")
    space = _space(bounds)
    if method == "dpm":
        return Dpm(space, epsilon, **own)
    if "radius" not in own:
        raise InputError("dbscan needs --radius", hint="give it in the columns' own unit")
    return Dbscan.plan(space, epsilon, own["radius"], own.get("min_samples", 5))


def _space(options: tuple[str, ...]) -> Space:
    if not options:
        raise InputError("--bounds is missing", hint=_BOUNDS_HINT)
    names, bounds = [], []
    for option in options:
        listed, _, ends = option.rpartition("=")
        try:
            low, high = map(float, ends.split(":"))
            (columns,) = csv.reader(listed.splitlines(), skipinitialspace=True)
        except ValueError:
            raise InputError(f"--bounds {option} is not NAME=LOW:HIGH", hint=_BOUNDS_HINT) from None
        names += [name.strip() for name in columns]
        bounds += [(low, high)] * len(columns)
    return Space(tuple(names), tuple(bounds))


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _cost(model: Model) -> dict[str, float | None]:
    noised = math.isfinite(model.epsilon)
    return {
        "epsilon": model.epsilon if noised else None,
        "delta": getattr(model, "delta", 0) if noised else None,
    }


def _summary(labelled: Labelled) -> dict[str, object]:
    return {
        **_cost(labelled.model),
        "clusters": labelled.model.cluster_count,
        "rows": labelled.rows,
        "noise": labelled.noise,
        "missing": labelled.missing,
        "outside": labelled.outside,
        "shareable": list(map(str, labelled.shareable)),
        "private": list(map(str, labelled.private)),
    }


def _describe(labelled: Labelled, *, fitted: bool) -> None:
    model, (epsilon, delta) = labelled.model, _cost(labelled.model).values()
    found = f"{model.cluster_count:,} cluster{'s' * (model.cluster_count != 1)}"
    cost = (
        f"at ε = {epsilon:g}" + f" and δ = {delta:g}" * bool(delta) if epsilon else "without noise"
    )
    terminal.show(f"{found}, {cost}.", bold=True)
    terminal.show(f"Rows: {labelled.rows:,}. In no cluster, and labelled -1: {labelled.noise:,}.")
    if labelled.missing:
        terminal.show(f"With a missing value, so left out and labelled -1: {labelled.missing:,}.")
    if labelled.outside:
        terminal.show(f"Outside the bounds, so moved onto them: {labelled.outside:,}.")
    if not model.cluster_count and fitted:
        terminal.show("No region stands out. Try a larger --radius, or narrower --bounds.")
    terminal.show()
    if labelled.shareable:
        terminal.show("May be shared: the model, which is differentially private.", bold=True)
        terminal.show("\n".join(f"  {path}" for path in labelled.shareable))
    secret = "labels and plotted points" if epsilon else "labels, points and a model without noise"
    terminal.show(f"May not be shared: {secret}, and the counts of rows above.", bold=True)
    terminal.show("\n".join(f"  {path}" for path in labelled.private))
    if fitted and epsilon:
        terminal.show("\nThe costs of all the models that you share of these rows add up.")
