"""Runs each cell of the table in docs/combinations.md."""

import hashlib
import math
import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pytest

from oddfellows.algorithms import detectors
from oddfellows.algorithms.clustering import columns as clusters
from oddfellows.algorithms.clustering.models import from_json
from oddfellows.algorithms.columns import KINDS as DECLARED_BY
from oddfellows.algorithms.counting import coding, passes
from oddfellows.algorithms.counting.detector import Setting
from oddfellows.algorithms.job import load_job
from oddfellows.algorithms.plan import make_plan
from oddfellows.algorithms.rules import algorithm_names
from oddfellows.mpc.errors import InputError
from support import knn, outsourced
from support.data import ROOT
from support.horizontal import assert_top
from support.tables import MemoryTable

ROWS, QUERIES, TOP, NEIGHBOURS = 90, 3, 5, 2
SITES = ("north", "south")
PAGE = (ROOT / "docs/combinations.md").read_text()
HEADER, _, *LINES = (
    re.findall(r"\| ?`?([^|`]*?)`? ?(?=\|)", line) for line in PAGE.splitlines() if line[:1] == "|"
)
CELLS = {
    (algorithm, partition, kind): verdict
    for algorithm, partition, *verdicts in LINES
    for kind, verdict in zip(HEADER[2:], verdicts, strict=True)
}
REASONS = {f"no ({number})": words for number, words in re.findall(r'^(\d)\. "(.+?)"', PAGE, re.M)}


class Kind(NamedTuple):
    declaration: dict
    cells: dict
    plainly: tuple | None = None
    """A declaration and cells that mean the same, worked out here, in a simpler kind."""


def made_up_kinds():
    draw, rows = np.random.default_rng(0), ROWS + QUERIES

    def skewed(values):
        chosen = draw.geometric(0.35, rows).clip(max=len(values)) - 1
        return [None if row == 7 else values[at] for row, at in enumerate(chosen)]

    towns = skewed([f"town {number}" for number in range(12)])
    buckets = [
        town and int.from_bytes(hashlib.sha256(town.encode()).digest()[:8]) % 40 for town in towns
    ]
    days = draw.normal(18_450, 50, rows).clip(18_262, 18_627).astype(np.int32)
    points = draw.normal(draw.choice([2, 5, 8], (rows, 1), p=[0.6, 0.3, 0.1]), 0.3, (rows, 2))
    place = {"of": {"x": [0, 10], "y": [0, 10]}}, {"x": points[:, 0], "y": points[:, 1]}
    dbscan = {**place[0], "cluster": "dbscan", "radius": 0.8, "min_samples": 4}
    return {
        "values": Kind({"values": list("abcdefg")}, {"it": skewed("abcdefgh")}),
        "buckets": Kind({"buckets": 40}, {"it": towns}, ({"values": [*range(40)]}, buckets)),
        "taxonomy": Kind({"taxonomy": knn.TREE}, {"it": skewed([*dict(knn.TREE), "disease"])}),
        "numbers": Kind({"range": [0, 120]}, {"it": [None, *draw.normal(60, 25, rows - 1)]}),
        "dates": Kind(
            {"range": ["2020-01-01", "2020-12-31"]},
            {"it": pa.array(days, pa.date32())},
            ({"range": [18_262, 18_627]}, days),
        ),
        "vector": Kind(
            {"vector": 3, "range": [-1, 1]}, {"it": draw.uniform(-1, 1, (rows, 3)).tolist()}
        ),
        "dpm": Kind({**place[0], "cluster": "dpm"}, place[1]),
        "dbscan": Kind(dbscan, place[1]),
        "joint dbscan": Kind({**dbscan, "scope": "joint"}, place[1]),
    }


KINDS = made_up_kinds()


def table_of(cells):
    """Beside the column under test, `it`, are one for each site of a vertical job."""
    rows = np.arange(ROWS + QUERIES)
    return pa.table({"id": [f"r{row}" for row in rows], **cells, "ward": rows % 2, "age": rows % 3})


def settings_of(algorithm, partition, declaration):
    columns = {"it": declaration, "ward": {"values": [0, 1]}, "age": {"range": [0, 3]}}
    settings = {"algorithm": algorithm, "partition": partition, "id": "id", "columns": columns}
    settings |= {"asker": "asker"} if algorithm == "knn-query" else {"top": TOP}
    if algorithm.startswith("knn"):
        settings["neighbours"] = NEIGHBOURS
    elif partition != "vertical":
        settings["epsilon"] = math.inf
    return settings | (outsourced.OUTSOURCED if partition == "outsourced" else {})


def run(settings, table):
    """Return the outliers' ids, and what each node keeps."""
    held = table[:ROWS]
    tables = knn.by_rows(held, SITES)
    if settings["partition"] == "vertical":
        tables = {"north": held.drop(["age"]), "south": held.select(["id", "age"])[::-1]}
    if "asker" in settings:
        tables["asker"] = table[ROWS:]
    if settings["partition"] == "outsourced":
        ran = outsourced.run_job(settings, tables)
        ids, outcomes = ran.ids, ran.outcomes
    else:
        outcomes = knn.run_job(settings, tables, ["dealer"], collusion=1)
        ids = {found.id for site in SITES for found in outcomes[site].kept.outliers or []}
    return list(ids), {name: outcome.kept for name, outcome in outcomes.items()}


def scores_in_the_clear(job, table, merged_models):
    """Only `subspace` depends on which columns a site holds."""
    apart = job.partition == "vertical" and job.algorithm == "subspace"
    scores = Counter()
    for names in [["it", "ward"], ["age"]] if apart else [job.columns]:
        columns = {name: job.columns[name] for name in names}
        rows, models = coding.read(MemoryTable(table, job), columns), {}
        for name in clusters.declared(job).keys() & columns:
            models[name] = clusters.fit_alone(rows, name, columns[name])
            if job.partition == "horizontal" and columns[name].cluster == "dpm":
                models[name] = from_json(merged_models[name])
            assert models[name].cluster_count > 1
        rows = coding.with_clusters(rows, models)
        setting = Setting(coding.axes_of(columns, models), None, job.seed, len(job.columns))
        model = passes.fit_exactly(rows, detectors.find(job.algorithm), setting)
        for batch in passes.all_scores(rows, model):
            scores.update(dict(zip(*batch.to_pydict().values(), strict=True)))
    return scores


def test_the_table_has_every_algorithm_partition_and_kind_of_column():
    partitions = ("horizontal", "vertical", "outsourced")
    assert set(CELLS) == {(a, p, k) for a in algorithm_names() for p in partitions for k in KINDS}
    assert {key for kind in KINDS.values() for key in kind.declaration} >= set(DECLARED_BY)
    assert set(CELLS.values()) == {"yes", *REASONS}


@pytest.mark.parametrize("cell", [cell for cell in CELLS if CELLS[cell] == "yes"], ids=" ".join)
def test_a_combination_gives_the_answer_of_the_pooled_table(cell):
    algorithm, partition, kind = *cell[:2], KINDS[cell[2]]
    settings, table = settings_of(algorithm, partition, kind.declaration), table_of(kind.cells)
    ids, kept = run(settings, table)
    if kind.plainly:
        declaration, cells = kind.plainly
        settings, table = settings_of(algorithm, partition, declaration), table_of({"it": cells})
    held, columns = table[:ROWS], settings["columns"]
    if algorithm == "knn":
        knn.assert_outliers(ids, held, columns, TOP, NEIGHBOURS)
    elif algorithm == "knn-query":
        found = {key: [row.id for row in rows] for key, rows in kept["asker"].neighbours.items()}
        knn.assert_nearest(found, table[ROWS:], held, columns, NEIGHBOURS)
    else:
        models = next(iter(kept.values())).cluster_models
        assert_top(ids, scores_in_the_clear(load_job(settings), held, models), TOP)


@pytest.mark.parametrize("cell", [cell for cell in CELLS if CELLS[cell] != "yes"], ids=" ".join)
def test_a_combination_is_refused_with_its_reason(cell):
    settings = settings_of(*cell[:2], KINDS[cell[2]].declaration)
    with pytest.raises(InputError, match=re.escape(REASONS[CELLS[cell]])) as refusal:
        make_plan(load_job(settings), (*SITES, "asker"), outsourced.SERVERS)
    assert refusal.value.hint
