"""Vertical jobs in one process: the joined table's answer, and what is seen on the way."""

import re
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import csv

from oddfellows.algorithms import alignment, detectors, limits
from oddfellows.algorithms.counting import coding, passes
from oddfellows.algorithms.counting.detector import Setting
from oddfellows.algorithms.job import load_job
from oddfellows.algorithms.outcome import Outcome, Published
from oddfellows.algorithms.plan import COORDINATOR, Cost, make_plan
from oddfellows.algorithms.protocols import vertical
from oddfellows.algorithms.seat import Seat
from oddfellows.mpc import topk
from oddfellows.mpc.errors import InputError, TableError
from oddfellows.mpc.memory import MemoryNetworks
from oddfellows.mpc.randomness import SEED_BYTES, Stream
from support.data import shared_file
from support.members import run_members
from support.openings import recorded_openings
from support.tables import MemoryTable
from support.vertical import assert_top, avf_scores, job_for, joined, made_up, split


@dataclass
class Trial:
    job: object
    tables: dict
    helpers: tuple = ()
    collusion: int | None = None
    committed: list = field(default_factory=list)

    def run(self):
        plan = make_plan(self.job, tuple(self.tables), self.helpers, self.collusion)
        self.networks = MemoryNetworks(plan.roles.nodes, record=True)

        async def node(net):
            async def commit(more):
                await net.lane("commit").publish(np.empty(0, np.uint8), net.members)
                self.committed.append(net.me)

            table = MemoryTable(self.tables[net.me], self.job) if net.me in self.tables else None
            return await vertical.run(Seat(plan, net, table, lambda phase: None, commit))

        self.outcomes = run_members(plan.roles.nodes, node, self.networks)
        assert sorted(self.committed) == sorted(plan.roles.nodes)
        return self

    @property
    def ids(self):
        first, *others = ([f.id for f in self.outcomes[name].kept.outliers] for name in self.tables)
        assert all(ids == first for ids in others)
        return first

    def received(self, node):
        return [message for message in self.networks.transcript if message.receiver == node]


@cache
def public_table(name):
    path = shared_file(f"categorical/{name}")
    header = csv.open_csv(path).schema.names
    options = csv.ConvertOptions(column_types=dict.fromkeys(header, pa.string()))
    table = csv.read_csv(path, convert_options=options)
    return table.drop_columns([name for name in header if name in ("fnlwgt", header[-1])])


def scores_alone(table, job):
    """Return the detector's integer scores of a table's own columns, by id."""
    columns = {name: job.columns[name] for name in table.column_names if name != "id"}
    rows = coding.read(MemoryTable(table, job), columns)
    setting = Setting(coding.axes_of(columns, {}), None, job.seed, len(job.columns))
    model = passes.fit_exactly(rows, detectors.find(job.algorithm), setting)
    scores = np.concatenate([model.scores(coding.codes_of(batch)) for batch in rows])
    return dict(zip(table["id"].to_pylist(), scores.tolist(), strict=True))


def measurements(rows, columns=4):
    cells = np.random.default_rng(1).normal(size=(columns, rows)).round(2)
    table = pa.table({"id": made_up(rows)["id"], **{f"x{n}": x for n, x in enumerate(cells)}})
    return table, {f"x{n}": {"range": [-3, 3]} for n in range(columns)}


@pytest.mark.parametrize("overlap", [1.0, 0.6, 0.01])
@pytest.mark.parametrize("parties", [2, 3, 4])
@pytest.mark.parametrize("name", ["mushroom.csv", "adult.csv.gz", "kdd-probe.csv.gz"])
def test_public_data_gives_the_inner_joins_answer(name, parties, overlap):
    table = public_table(name)
    tables = split(table, parties, overlap)
    # The full committee is slow on many rows, so it takes the smaller joins.
    collusion = 1 if parties > 2 and overlap * len(table) > 200 else None
    trial = Trial(job_for(table), tables, collusion=collusion).run()
    assert_top(trial.ids, avf_scores(joined(tables)), 10)


@pytest.mark.parametrize("values", [1, 2, 12], ids=["all tied", "heavy ties", "few ties"])
@pytest.mark.parametrize(
    ("parties", "helpers", "collusion"),
    [(1, (), None), (2, (), None), (2, ("hub",), 1), (3, (), 1), (4, ("hub",), 2)],
)
def test_every_arrangement_gives_the_inner_joins_answer(parties, helpers, collusion, values):
    table = made_up(1500, values=values)
    tables = split(table, parties, 0.6)
    trial = Trial(job_for(table, top=7), tables, helpers, collusion).run()
    assert_top(trial.ids, avf_scores(joined(tables)), 7)
    assert all(trial.outcomes[name] == Outcome() for name in helpers)


@pytest.mark.parametrize("overlap", [1.0, 0.6])
def test_neither_row_order_nor_chance_decides_among_tied_rows(overlap):
    table = made_up(800, values=1)
    one, other = (
        Trial(job_for(table), split(table, 3, overlap, seed), collusion=1).run() for seed in (1, 2)
    )
    assert one.ids == other.ids


def test_ids_made_up_to_collide_under_the_fixed_key_still_line_up(monkeypatch):
    digest = alignment.digest_texts

    def colliding(key, *texts):
        return digest(key, *texts) * np.uint64(key != alignment._ORDER_KEY)

    monkeypatch.setattr(alignment, "digest_texts", colliding)
    table = made_up(500)
    trial = Trial(job_for(table), split(table, 2), ("hub",), 1).run()
    assert_top(trial.ids, avf_scores(table), 10)


@pytest.mark.parametrize("algorithm", detectors.names())
def test_each_detector_ranks_by_the_sum_of_the_parties_parts(algorithm):
    table, columns = measurements(1200, columns=7)
    job = job_for(table.select(["id"]), algorithm=algorithm, columns=columns)
    tables = split(table, 3, 0.6)
    common = joined(tables)
    parts = {name: scores_alone(common.select(t.column_names), job) for name, t in tables.items()}
    totals = {key: sum(part[key] for part in parts.values()) for key in parts["north"]}
    if algorithm != "subspace":  # Its grids stay within one party's columns.
        assert totals == scores_alone(common, job)
    detector = detectors.find(algorithm)
    assert 0 >= max(totals.values()) >= min(totals.values()) >= -detector.bound(7, len(common))
    trial = Trial(job, tables, collusion=1).run()
    assert_top(trial.ids, totals, 10)
    for name, part in parts.items():
        for finding in trial.outcomes[name].kept.outliers:
            assert finding.score == part[finding.id] / detector.UNIT
            named = {side for reason in finding.reasons for side in reason.column.split(" × ")}
            assert set() < named <= set(tables[name].column_names)


@pytest.mark.parametrize("algorithm", detectors.names())
@given(
    st.lists(
        st.tuples(st.sampled_from("ab?"), st.floats(-4, 4), st.none() | st.floats()), min_size=1
    ),
    st.sampled_from([1, 300]),
)
def test_no_table_scores_outside_the_bound_that_sizes_the_ring(algorithm, rows, copies):
    kinds, xs, ys = zip(*rows, *rows[:1] * (copies - 1), strict=True)
    cells = {"kind": kinds, "x": xs, "y": pa.array(ys, pa.float64())}
    table = pa.table({"id": made_up(len(xs))["id"], **cells})
    columns = {"kind": {"values": ["a", "b"]}, "x": {"range": [-3, 3]}, "y": {"range": [0, 1e6]}}
    job = job_for(table.select(["id"]), algorithm=algorithm, columns=columns)
    for held in (["kind"], ["y"], list(columns)):
        scores = scores_alone(table.select(["id", *held]), job).values()
        assert -detectors.find(algorithm).bound(len(held), len(table)) <= min(scores)
        assert max(scores) <= 0


@pytest.mark.parametrize("algorithm", detectors.names())
@pytest.mark.parametrize("rows", [63, 64, 65])
def test_scores_at_both_ends_of_their_bound_compare_rightly(algorithm, rows):
    cells = ["rare", *["usual"] * (rows - 1)]
    table = pa.table({"id": made_up(rows)["id"], **dict.fromkeys("abcd", cells)})
    trial = Trial(job_for(table, algorithm=algorithm, top=1), split(table, 3), collusion=1).run()
    assert trial.ids == ["id00000"]


@pytest.mark.parametrize(
    "method", [{"cluster": "dbscan", "radius": 0.5, "min_samples": 10}, {"cluster": "dpm"}]
)
def test_a_cluster_column_is_fitted_to_the_common_rows_and_stays_at_its_site(method):
    rng = np.random.default_rng(0)
    points = rng.normal(0, 0.2, (900, 2)) + np.repeat([[2, 2], [7, 7], [2, 8]], 300, axis=0)
    points[:3] = [[2, 8], [9.5, 0.5], [5, 0.5]]  # The first is usual only among north's own rows.
    ids = made_up(900)["id"]
    north = pa.table({"id": ids, "x": points[:, 0], "y": points[:, 1]})
    south = pa.table({"id": ids[:600], "ward": ["a"] * 600})
    columns = {"place": {**method, "of": {"x": [0, 10], "y": [0, 10]}}, "ward": {"values": ["a"]}}
    job = job_for(north.select(["id"]), columns=columns, top=3, reveal="ids")
    trial = Trial(job, {"north": north.take(rng.permutation(900)), "south": south}).run()
    assert trial.ids == ["id00000", "id00001", "id00002"]
    assert list(trial.outcomes["north"].kept.cluster_models) == ["place"]
    assert trial.outcomes["north"].published == Published(outlier_count=3, outlier_ids=trial.ids)


def test_a_party_with_only_ids_narrows_the_join():
    table = made_up(300)
    tables = {**split(table, 2), "registry": table.select(["id"])[100:]}
    trial = Trial(job_for(table), tables, collusion=1).run()
    assert_top(trial.ids, avf_scores(table[100:]), 10)


def test_the_paillier_shuffle_gives_the_same_answer_and_is_refused_past_its_limit():
    table = made_up(6, values=3)
    fast, paillier = (
        Trial(job_for(table, top=2, shuffle=kind), split(table, 2)).run()
        for kind in ("fast", "paillier")
    )
    assert fast.ids == paillier.ids
    table = made_up(3001)
    trial = Trial(job_for(table, shuffle="paillier"), split(table, 2))
    with pytest.raises(InputError, match="10,000 encryptions") as refusal:
        trial.run()
    assert "3,001" not in str(refusal.value)
    assert not trial.committed


@pytest.mark.parametrize("reveal", ["owner", "counts", "ids"])
@pytest.mark.parametrize("common", [0, 4, 100])
def test_the_coordinator_hears_what_reveal_says_and_the_sites_hear_of_a_small_join(reveal, common):
    table = made_up(200)
    job = job_for(table, reveal=reveal)
    trial = Trial(job, split(table, 2, common / 200), ("hub",), 1).run()
    assert len(trial.ids) == min(common, 10)
    assert trial.ids == sorted(trial.ids)
    for name in trial.tables:
        published, kept = trial.outcomes[name].published, trial.outcomes[name].kept
        assert (alignment.NOTHING_IN_COMMON in kept.notes) == (common == 0)
        shortage = [note for note in kept.notes if note != vertical.OWN_PART]
        assert len(shortage) == (common < 10)
        counts = Published(outlier_count=len(trial.ids), notes=shortage)
        ids = counts.model_copy(update={"outlier_ids": trial.ids})
        assert published == {"owner": Published(), "counts": counts, "ids": ids}[reveal]
    terms = make_plan(job, ("north", "south"), ("hub",)).terms
    assert terms.costs == dict.fromkeys(trial.tables, Cost(exact_jobs=1))
    assert bool(terms.disclosed[COORDINATOR]) == (reveal != "owner")


def test_an_empty_table_has_no_id_in_common():
    table = made_up(20)
    tables = split(table, 2)
    trial = Trial(job_for(table), {**tables, "south": tables["south"][:0]}).run()
    assert trial.ids == []


def test_ids_are_text_that_matches_exactly_after_trimming():
    north = pa.table({"id": [" 7 ", "008", "ab", "é" * 40, "9"], "a": ["x"] * 5})
    south = pa.table({"id": ["7", "8", "AB", "é" * 40, "9\t"], "b": ["x"] * 5})
    job = job_for(north.append_column("b", south["b"]))
    assert Trial(job, {"north": north, "south": south}).run().ids == ["7", "9", "é" * 40]


@pytest.mark.parametrize(
    ("planted", "cause"),
    [
        ({1500: ""}, "row 1,501 of the table has a blank id"),
        ({7: None, 9: "  "}, "row 8 of the table has a blank id"),
        ({2: "MARKER", 1800: " MARKER "}, "rows 3 and 1,801 of the table have the same id$"),
        (dict.fromkeys([5, 6, 7, 8], "MARKER"), "rows 6 and 7 .* and 2 more repeat one"),
    ],
)
def test_a_bad_id_stops_its_site_before_it_has_said_anything_of_its_rows(planted, cause):
    table = made_up(2000)
    tables = split(table, 2)
    ids = [planted.get(row, key) for row, key in enumerate(table["id"].to_pylist())]
    trial = Trial(job_for(table), {**tables, "south": tables["south"].set_column(0, "id", [ids])})
    with pytest.raises(TableError) as failure:
        trial.run()
    assert "MARKER" not in str(failure.value)
    assert re.search(cause, failure.value.message)
    assert not trial.committed
    flags, nonce = trial.received("north")
    assert (len(flags.payload), len(nonce.payload)) == (6, 16)


def test_a_table_past_the_row_limit_is_refused_at_no_cost(monkeypatch):
    monkeypatch.setattr(limits, "VERTICAL_ROWS", 1500)
    table = made_up(1501)
    assert len(Trial(job_for(table), split(table[1:], 2), ("hub",), 1).run().ids) == 10
    trial = Trial(job_for(table), split(table, 2))
    with pytest.raises(TableError, match="more than 1,500 rows"):
        trial.run()
    assert not trial.committed


@pytest.mark.parametrize(
    ("north", "south", "cause"),
    [
        ("axy", "", "no party holds the column 'b'"),
        ("abxy", "b", "'b' is held by north and south"),
        ("ax", "by", "'place' spans the tables of north and south"),
    ],
)
def test_each_column_needs_one_holder(north, south, cause):
    place = {"cluster": "dpm", "of": {"x": [0, 9], "y": [0, 9]}}
    columns = {"a": {"values": [1]}, "b": {"values": [1]}, "place": place}
    job = load_job({"partition": "vertical", "id": "id", "columns": columns})
    tables = {"north": north, "south": south}
    trial = Trial(job, {n: dict.fromkeys(["id", *held], (1, 2)) for n, held in tables.items()})
    with pytest.raises(InputError, match=cause):
        trial.run()
    assert not trial.committed


@pytest.mark.parametrize(("parties", "helpers", "collusion"), [(2, ("hub",), 1), (3, (), 2)])
def test_only_shuffled_comparisons_and_the_winners_are_opened(parties, helpers, collusion):
    table = made_up(1000)
    with recorded_openings() as log:
        trial = Trial(job_for(table), split(table, parties, 0.6), helpers, collusion).run()
    answers = [opening for opening in log if opening.module == "vertical"]
    assert sorted(opening.member for opening in answers) == sorted(trial.tables)
    assert all(opening.value.shape == (10,) for opening in answers)
    for opening in log:
        assert opening.member not in helpers
        if opening.module == "select":
            assert opening.value.dtype == bool
        elif opening.module != "vertical":
            assert (opening.module, len(opening.to), opening.value.size) == ("topk", 1, 10)


def test_the_winners_are_opened_in_an_order_that_does_not_show_their_rank(monkeypatch):
    """The committee compares shuffled rows in the open. At worst it has sorted the winners."""
    select = topk.quickselect

    async def select_and_sort(engine, keys, k):
        places = await select(engine, keys, k)
        opened = await engine.open(keys, to=engine.committee.members)
        return places if opened is None else opened.argsort()[:, :k]

    monkeypatch.setattr(topk, "quickselect", select_and_sort)
    table = made_up(100, values=1)  # Tied rows rank by position.
    with recorded_openings() as log:
        Trial(job_for(table, top=20), split(table, 2), ("hub",), 1).run()
    positions = next(opening.value for opening in log if opening.module == "vertical").tolist()
    assert positions != sorted(positions) == [*range(20)]


def test_a_dealer_receives_nothing_that_depends_on_data(monkeypatch):
    """With the same randomness, it receives the same bytes for any tables of the same sizes.

    The sizes of its orders follow the comparisons of shuffled keys, which all differ, and so are
    alike for any scores. To make them equal, those comparisons have the same answers here.
    """
    select = topk.quickselect

    async def select_among_fixed_keys(engine, keys, k):
        order = np.random.default_rng(0).permutation(keys.shape[1])
        return await select(engine, engine.adopt(order[None], keys.width), k)

    def view(values, seed):
        table = made_up(1000, values=values, seed=seed)
        table = table.set_column(0, "id", [[f"{seed}-{row}" for row in range(1000)]])
        trial = Trial(job_for(table), split(table, 2, 0.6, seed), ("hub",), 1).run()
        return sorted(trial.received("hub"), key=lambda message: (message.lane, message.sender))

    monkeypatch.setattr(topk, "quickselect", select_among_fixed_keys)
    monkeypatch.setattr(Stream, "seed", lambda stream: np.zeros(SEED_BYTES, np.uint8))
    tied, varied = view(1, 1), view(12, 2)
    assert [message.payload for message in tied] == [message.payload for message in varied]
    assert {message.lane for message in tied} == {"/align", "/commit", "/select/dealer"}
