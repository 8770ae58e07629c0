"""Tables split by columns, and the answer that their inner join gives."""

from collections import Counter

import numpy as np
import pyarrow as pa

from oddfellows.algorithms.job import load_job

NAMES = ("north", "south", "east", "west")


def made_up(rows, columns=6, values=12, seed=0):
    """Return a table of skewed categories. Few `values` make heavy ties."""
    rng = np.random.default_rng(seed)
    cells = np.minimum(rng.geometric(0.4, (columns, rows)), values).astype(str)
    ids = [f"id{number:05}" for number in range(rows)]
    return pa.table({"id": ids, **{f"c{at}": column for at, column in enumerate(cells)}})


def job_for(table, **settings):
    names = [name for name in table.column_names if name != "id"]
    columns = {name: {"values": table[name].unique().to_pylist()} for name in names}
    return load_job({"partition": "vertical", "id": "id", "columns": columns, **settings})


def split(table, parties, overlap=1.0, seed=0):
    """Deal out the columns, and shuffle each party's rows.

    All hold the first `overlap` of the rows. Each of the rest is missing at one party.
    """
    rng, names = np.random.default_rng(seed), [n for n in table.column_names if n != "id"]
    rows = np.arange(len(table))
    missing_at = np.where(rows < round(overlap * len(table)), -1, rows % parties)
    return {
        party: table.select(["id", *names[at::parties]]).take(
            rng.permutation(rows[missing_at != at])
        )
        for at, party in enumerate(NAMES[:parties])
    }


def joined(tables):
    first, *others = tables.values()
    for other in others:
        first = first.join(other, "id", join_type="inner")
    return first


def avf_scores(table):
    """Return minus the sum of the counts of each row's values, by id."""
    columns = table.to_pydict()
    scores = dict.fromkeys(columns.pop("id"), 0)
    for cells in columns.values():
        counts = Counter(cells)
        for key, cell in zip(scores, cells, strict=True):
            scores[key] -= counts[cell]
    return scores


def assert_top(ids, scores, top):
    """Any choice among tied rows is right."""
    assert len(set(ids)) == len(ids)
    assert sorted(scores[key] for key in ids) == sorted(scores.values())[-top:]
