"""For each kind of job, two inputs that differ in all that a coalition must not learn."""

from functools import cache

import pyarrow as pa

from audit.views import Twins
from oddfellows.algorithms.job import load_job
from oddfellows.algorithms.plan import make_plan

LETTERS = {"values": list("abcdefgh")}
NUMBER = {"range": [0, 255]}
COUNTS = {"epsilon": 2.0, "top": 2, "columns": {"x": LETTERS, "y": LETTERS}}
VERTICAL = {"partition": "vertical", "top": 2, "columns": {"x": LETTERS, "y": LETTERS}}
KNN = {"algorithm": "knn", "top": 2, "neighbours": 1, "columns": {"x": NUMBER}}
QUERY = {"algorithm": "knn-query", "asker": "north", "neighbours": 2, "columns": {"x": NUMBER}}
OUTSOURCED = {"partition": "outsourced", "servers": ["left", "right"]}


def _table(prefix, **columns):
    rows = len(next(iter(columns.values())))
    cells = {name: list(column) for name, column in columns.items()}
    return pa.table({"id": [f"{prefix}{row}" for row in range(rows)], **cells})


def _same_counts():
    """South's two rare values share a row that outranks north's, or are in two that tie below."""
    x, y = "b" * 40 + "a" * 160, "a" * 160 + "b" * 40
    north = _table("n", x="b", y="b")
    return [{"north": north, "south": _table("s", x=x + "ca", y=y + end)} for end in ("ca", "ac")]


def _same_top_ids():
    """Below the top two, rows tie or do not, and south's one unshared id changes."""
    north = _table("r", x="a" * 33)
    souths = {"early": "bc" + "a" * 30, "late": "cb" + "d" * 4 + "e" * 9 + "f" * 17}
    return [
        {
            "north": north,
            "south": pa.concat_tables([_table("r", y=y), _table(unshared, y="h")]),
        }
        for unshared, y in souths.items()
    ]


def _same_farthest():
    """South's outlier is farther out than north's or less, and its other rows tie or do not."""
    north = _table("n", x=[*range(0, 36, 2), 130])
    souths = [[*[1] * 18, 255], [80, *range(1, 55, 3)]]
    return [{"north": north, "south": _table("s", x=x)} for x in souths]


def _same_farthest_ids():
    north = _table("r", x=[0] * 8)
    souths = [[255, 120, *[0] * 6], [150, 255, 0, 1, 3, 7, 15, 31]]
    return [{"north": north, "south": _table("r", y=y)} for y in souths]


def _same_nearest():
    """The two nearest trade places, and the rest tie or do not."""
    north = _table("q", x=[0])
    souths = [[1, 2, *[9] * 30], [50, 20, *range(250, 100, -5)]]
    return [{"north": north, "south": _table("s", x=x)} for x in souths]


def _other_queries():
    south = _table("s", x=range(0, 256, 8))
    return [{"north": _table("q", x=[x]), "south": south} for x in (0, 255)]


def _twins(settings, inputs, coalition, dealer):
    helpers = (*settings.get("servers", ()), *["dealer"] * dealer)
    job = load_job({"id": "id", **settings})
    plan = make_plan(job, tuple(inputs[0]), helpers, collusion=1 if dealer else None)
    return Twins(plan, coalition, tuple(inputs))


@cache
def twins() -> dict[tuple[str, bool], Twins]:
    """By the kind of job, and whether it has a dealer."""
    north, server = ("north",), ("left",)
    vertical_knn = {**KNN, "partition": "vertical", "columns": {"x": NUMBER, "y": NUMBER}}
    kinds = {
        "horizontal": (COUNTS, _same_counts(), north),
        "vertical": (VERTICAL, _same_top_ids(), north),
        "knn": (KNN, _same_farthest(), north),
        "knn, vertical": (vertical_knn, _same_farthest_ids(), north),
        "knn-query": (QUERY, _same_nearest(), north),
        "knn-query, at the holder": (QUERY, _other_queries(), ("south",)),
        "outsourced": ({**COUNTS, **OUTSOURCED}, _same_counts(), server),
        "outsourced knn": ({**KNN, **OUTSOURCED}, _same_farthest(), server),
        "outsourced knn-query": ({**QUERY, **OUTSOURCED}, _same_nearest(), server),
    }
    found = {
        (name, dealer): _twins(*kinds[name], dealer) for name in kinds for dealer in (True, False)
    }
    for name, settings, inputs, east in [
        ("horizontal", COUNTS, _same_counts(), _table("e", x="a", y="a")),
        ("vertical", VERTICAL, _same_top_ids(), _table("r", unused="a" * 33)),
    ]:
        three = [{"east": east, **tables} for tables in inputs]
        found[f"{name}, two of three", False] = _twins(settings, three, ("east", "north"), False)
    return found
