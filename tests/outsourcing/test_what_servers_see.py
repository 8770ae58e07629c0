"""What is opened, sent and kept in an outsourced job."""

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

from oddfellows.algorithms.job import load_job
from oddfellows.algorithms.plan import make_plan
from oddfellows.mpc.errors import InputError
from support import horizontal, knn
from support.openings import recorded_openings
from support.outsourced import OUTSOURCED, SERVERS, run_job

COLUMNS = {"age": {"range": [0, 120]}, "ward": {"values": ["cardiac", "renal", "trauma"]}}
BASE = {"id": "id", "columns": COLUMNS}
MARKER = "patient-number-"
SELECTION = {("select", SERVERS), ("topk", ("A",)), ("topk", ("B",))}
PLACES = {("lists", ("A",)), ("lists", ("B",))}
JOBS = {
    "hbos": ({"algorithm": "hbos", "epsilon": 1.0}, {("release", SERVERS), *PLACES}),
    "subspace": ({"algorithm": "subspace", "epsilon": 1.0}, {("release", SERVERS), *PLACES}),
    "knn": ({"algorithm": "knn", "reveal": "ids"}, {("passes", SERVERS), *PLACES}),
    "query": (
        {"algorithm": "knn-query", "asker": "asker"},
        {("neighbours", ("asker",)), ("fetch", ("asker",))},
    ),
    "within": (
        {"algorithm": "knn-query", "asker": "asker", "within": 0.1},
        {("answers", ("asker",))},
    ),
}


@pytest.mark.parametrize("kind", JOBS)
def test_only_what_the_plan_says_is_opened(kind):
    settings, expected = JOBS[kind]
    tables = horizontal.dealt(knn.mixed_table(200, prefix=MARKER), 2)
    if "asker" in settings:
        tables["asker"] = knn.mixed_table(3, seed=1)
    with recorded_openings() as log:
        ran = run_job({**BASE, **settings}, tables, record=True)
    assert {(opening.module, opening.to) for opening in log} - SELECTION == expected
    released = [one.value for one in log if (one.module, one.member) == ("release", "A")]
    told = [count for one in ran.outcomes["A"].published.histograms for count in one.counts]
    assert [count for value in released for count in value.view(np.int64)] == told
    assert not any(MARKER.encode() in message.payload for message in ran.transcript)
    for server in SERVERS:
        outcome = ran.outcomes[server]
        assert (outcome.kept.outliers, outcome.kept.neighbours) == (None, None)
        assert MARKER not in repr(outcome)


def test_the_places_that_servers_are_told_say_nothing_of_the_winners():
    table = pa.table({"id": horizontal.ids(200), "c": ["rare"] * 8 + ["common"] * 192})
    with recorded_openings() as log:
        for _ in range(25):
            run_job(horizontal.avf_job(table, top=8), {"north": table})
    told = {
        server: np.concatenate(
            [one.value[0] for one in log if (one.module, one.member) == ("lists", server)]
        )
        for server in SERVERS
    }
    assert not (told["A"] % 512).any()  # Its half of each label comes without the other's.
    for places in (told["A"] // 512, told["B"]):
        assert stats.chisquare(np.bincount(places.astype(int) // 32, minlength=8)).pvalue > 1e-7


def test_the_places_that_an_asker_is_told_do_not_show_how_many_rows_are_tied():
    table, columns = knn.numeric_table(np.full((400, 1), 7))
    job = {"algorithm": "knn-query", "asker": "asker", "neighbours": 20, "columns": columns}
    with recorded_openings() as log:
        run_job(job, {"north": table, "asker": table[:1]})
    assert next(one.value for one in log if one.module == "neighbours").max() >= 100


def test_shares_of_lists_are_random_and_of_one_length():
    table = horizontal.categories(300)
    job = horizontal.avf_job(table, top=150, reveal="ids")
    ran = run_job(job, {"north": table, "south": table[:0]})
    assert [len(own) for own in ran.findings.values()] == [150, 0]
    for outcome in map(ran.outcomes.get, SERVERS):
        north, south = (share.words for share in outcome.lists.values())
        assert len(north) == len(south)
        for words in (north, south, outcome.published.outlier_share.words):
            counts = np.bincount(np.frombuffer(words, np.uint8), minlength=256)
            assert stats.chisquare(counts).pvalue > 1e-7
    first, second = (np.frombuffer(ran.outcomes[s].lists["south"].words, "<u4") for s in SERVERS)
    assert not (first + second).any()


def test_the_coordinator_is_sent_no_share_unless_the_job_reveals():
    table = horizontal.categories(30)
    ran = run_job(horizontal.avf_job(table), {"north": table})
    assert [outcome.published.outlier_share for outcome in ran.outcomes.values()] == [None] * 3


@pytest.mark.parametrize(
    ("collusion", "helpers", "asker", "dealer"),
    [
        (1, "ABC", None, "C"),
        (1, "AB", "south", "south"),
        (1, "AB", None, None),
        (2, "ABC", None, None),
    ],
)
def test_there_is_a_dealer_only_where_no_two_nodes_collude(collusion, helpers, asker, dealer):
    job = {**BASE, **OUTSOURCED, "algorithm": "knn-query" if asker else "knn", "asker": asker}
    plan = make_plan(load_job(job), ("north", "south"), tuple(helpers), collusion)
    assert (plan.roles.committee.members, plan.roles.committee.dealer) == (SERVERS, dealer)
    assert "north" not in plan.roles.nodes
    assert "every row" in plan.terms.disclosed["A and B, if they collude"][0]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"servers": ["A", "north"]}, "'north' is not one of the helpers"),
        ({"shuffle": "paillier"}, "paillier"),
        ({"cutoff": "site"}, "does not apply"),
        ({"algorithm": "knn-query", "epsilon": None, "asker": "nobody"}, "needs the asker"),
        ({"columns": {"c": {"cluster": "dpm", "of": {"x": [0, 1]}, "epsilon": 0.5}}}, "clusters"),
    ],
)
def test_what_servers_cannot_do_is_refused(changes, cause):
    with pytest.raises(InputError, match=cause):
        make_plan(load_job({**BASE, **OUTSOURCED, "epsilon": 1.0, **changes}), ("north",), SERVERS)
