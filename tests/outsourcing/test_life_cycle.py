"""Outsourcing on real servers. No owner's node is running, unless it asks queries."""

import itertools
import json
import math
import zlib

import numpy as np
import pytest
import tomli_w
from scipy import stats

import oddfellows
from oddfellows import cli
from oddfellows.algorithms.job import load_job
from oddfellows.algorithms.plan import make_plan
from oddfellows.coordinator.launch import dry_run
from oddfellows.mpc.errors import InputError, MemberError, RefusedError, TableError
from oddfellows.party.config import Dataset, Hosting, SiteConfig, write_config
from oddfellows.party.outsourcing.calls import Server
from oddfellows.party.outsourcing.owner import Owner
from oddfellows.party.outsourcing.serving import ServerSite
from oddfellows.party.outsourcing.store import Store
from support import horizontal, knn
from support.cluster import JOB, POLICY, Cluster, write_admissions
from support.outsourced import OUTSOURCED, SERVERS

OWNERS = ("north", "south")
NUMBERS = itertools.count()


class Servers(Cluster):
    def __enter__(self):
        self.callback(lambda: [self.kill(name) for name in self.processes])
        self.start(*SERVERS, "east")
        return self


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    root = tmp_path_factory.mktemp("outsourcing")
    with Servers(root, write_admissions(root), helpers=SERVERS) as running:
        yield running


class Scene:
    """A dataset with a name of its own, so that tests share no budget."""

    def __init__(self, cluster, folder):
        self.cluster, self.folder, self.name = cluster, folder, f"set{next(NUMBERS)}"
        self.job = {**JOB, **OUTSOURCED, "dataset": self.name}
        self.knn = {**self.job, "algorithm": "knn", "epsilon": None}
        self.query = {**self.knn, "algorithm": "knn-query", "asker": "east"}
        del self.query["top"]
        for name in cluster.tables:
            self.write(name, [f"{name}-odd,trauma,119"] * (name != "east"), rows=30)
            self.allow(name)
        for server in SERVERS:
            self.host(server)

    def write(self, name, more=(), rows=30):
        lines = [f"{name}-{row},cardiac,{40 + row % 5}" for row in range(rows)]
        (self.folder / f"{name}.csv").write_text("\n".join(["id,ward,age", *lines, *more, ""]))

    def allow(self, name, **changes):
        policy = {**POLICY, "algorithms": ["avf"], "servers": SERVERS, "exact_counts": True}
        dataset = Dataset(source=str(self.folder / f"{name}.csv"), **policy | changes)
        self._configure(name, datasets={self.name: dataset})

    def host(self, server, owners=OWNERS, **more):
        self._configure(server, helper=True, hosting={self.name: Hosting(owners=owners, **more)})

    def owner(self, name="north"):
        return Owner(self.cluster.root / name)

    def store(self, server, owner="north"):
        return Store(self.cluster.root / server, owner, self.name)

    def files(self, server):
        return sorted(path for path in self.store(server).folder.rglob("*") if path.is_file())

    def run(self, job=None, **changes):
        return self.cluster.run({**(job or self.job), **changes})

    def outliers(self):
        result = self.run(epsilon=math.inf, top=1, reveal="ids")
        return [row["id"] for row in result.outliers]

    def spent(self, name, owner="north"):
        account = f"{owner}/{self.name}" if name in SERVERS else self.name
        return self.cluster.site(name).ledger.spent(account)

    def command(self, *words, job=None, site="north", options=()):
        if job:
            settings = {key: value for key, value in job.items() if value is not None}
            (self.folder / "job.toml").write_text(tomli_w.dumps(settings))
            options = (self.folder / "job.toml", *options)
        return cli.main([*words, str(self.cluster.root / site), *map(str, options)])

    def _configure(self, name, **settings):
        config = SiteConfig(name=name, address=self.cluster.roster[name].address, **settings)
        write_config(self.cluster.root / name, config)


@pytest.fixture
def scene(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr("oddfellows.party.startup.do_without_pandas", lambda: None)
    return Scene(cluster, tmp_path)


def test_owners_outsource_go_offline_and_collect(scene, capsys):
    for name in OWNERS:
        scene.allow(name, algorithms=["avf", "knn"])
        assert scene.command("outsource", job=scene.job, site=name) == 0
        (scene.folder / f"{name}.csv").unlink()
    assert "Together they could read them all" in capsys.readouterr().out
    results = [scene.run(epsilon=math.inf, top=2), scene.run(scene.knn, top=2)]
    assert [(result.outliers, result.bytes) for result in results] == [([], None)] * 2
    assert not any(b"-odd" in path.read_bytes() for path in scene.files("A") + scene.files("B"))
    for name, result in itertools.product(OWNERS, results):
        assert scene.command("party", "results", site=name, options=[result.job, "--json"]) == 0
        (found,) = json.loads(capsys.readouterr().out)["outliers"]
        assert (found["party"], found["id"]) == (name, f"{name}-odd")
        assert found["score"] == (-4 if result.algorithm == "avf" else None)
    assert [scene.store(server).waiting() for server in SERVERS] == [[], []]
    assert scene.spent("north").exact_jobs == 2
    kinds = {entry.event for entry in scene.cluster.events("A")}
    assert kinds >= {"stored", "spent", "finished", "collected"}


def test_one_servers_shares_are_random_bytes(scene):
    scene.write("north", rows=2000)
    scene.allow("north", algorithms=["avf", "knn", "knn-query"])
    stored = []
    for _ in range(2):
        scene.owner().outsource(scene.job)
        for server in SERVERS:
            shares, manifest = sorted(
                scene.files(server), key=lambda path: path.name == "manifest.json"
            )
            assert json.loads(manifest.read_text())["version"] == 1
            assert str(scene.folder) not in manifest.read_text()
            stored.append(np.frombuffer(shares.read_bytes(), np.uint8))
    # Nor does a server learn anything by comparing two versions.
    for data in [
        *stored,
        stored[0] ^ stored[2],
        (stored[1].view("u4") - stored[3].view("u4")).view("u1"),
    ]:
        assert len(zlib.compress(data.tobytes(), 1)) > len(data)
        assert len(np.unique(data[: len(data) // 16 * 16].view("V16"))) == len(data) // 16
        for offset in range(8):
            assert stats.chisquare(np.bincount(data[offset::8], minlength=256)).pvalue > 1e-9


def test_padding_hides_the_row_count(scene):
    layouts = set()
    for rows, pad_to in [(3, None), (250, None), (3, 1000), (990, 1000)]:
        scene.write("north", rows=rows)
        scene.owner().outsource(scene.job, pad_to)
        layouts.add(scene.store("A").manifest().layout.parts)
    assert len(layouts) == 2
    with pytest.raises(InputError, match="cannot be padded to 500"):
        scene.owner().outsource(scene.job, 500)


def test_each_server_enforces_the_owners_policy(scene):
    scene.allow("north", max_top=5, exact_counts=False)
    for name in OWNERS:
        scene.owner(name).outsource(scene.job)
    for changes, cause in [
        ({"algorithm": "hbos"}, "hbos is not allowed"),
        ({"reveal": "ids"}, "may not hear ids"),
        ({"top": 6}, "5 at most"),
        ({"epsilon": math.inf}, "without noise"),
        ({"epsilon": 2e6}, "of `budget`"),
    ]:
        answers = dry_run({**scene.job, **changes}, scene.cluster.coordinator).answers
        assert [cause in answers[server].message for server in SERVERS] == [True, True]
    with pytest.raises(RefusedError, match="north refuses the job: `top`"):
        scene.run(top=6)
    assert {scene.spent(server, owner).epsilon for server in SERVERS for owner in OWNERS} == {0}


def test_one_budget_covers_the_owner_and_its_servers(scene):
    scene.allow("north", budget=3.0)
    site, owner = scene.cluster.site("north"), scene.owner()
    job = load_job({**JOB, "dataset": scene.name})
    at_home = make_plan(job, OWNERS)

    def spend_at_home(job_id):
        with site.accept(f"{scene.name}-{job_id}", "coordinator", at_home) as booking:
            booking.commit()

    spend_at_home("first")
    owner.outsource(scene.job)
    with pytest.raises(RefusedError, match="its budget is with A and B"):
        spend_at_home("second")
    scene.run(epsilon=1.5)
    scene.cluster.await_idle(*SERVERS)
    scene.cluster.kill("A")
    (scene.cluster.root / "A" / "ledger.sqlite").unlink()
    assert scene.command("party", "recover", site="A") == 0
    scene.cluster.start("A")
    assert [scene.spent(server).epsilon for server in SERVERS] == [2.5, 2.5]
    for refill in (
        lambda job: None,
        owner.outsource,
        lambda job: (owner.withdraw(job), owner.outsource(job)),
    ):
        refill(scene.job)
        answers = dry_run(scene.job, scene.cluster.coordinator).answers
        assert all("has 0.5 left" in answer.message for answer in answers.values())
    scene.run(epsilon=0.25)
    owner.withdraw(scene.job)
    with pytest.raises(RefusedError, match=r"has 0\.25 left"):
        spend_at_home("third")


def test_a_job_at_home_cannot_outrun_outsourcing(scene):
    plan = make_plan(load_job({**JOB, "dataset": scene.name}), OWNERS)
    with scene.cluster.site("north").accept(scene.name, "coordinator", plan) as booking:
        scene.owner().outsource(scene.job)
        with pytest.raises(RefusedError, match="is outsourced"):
            booking.commit()


def test_a_job_at_a_server_cannot_outrun_withdrawal(scene):
    scene.owner().outsource(scene.job)
    plan = make_plan(load_job(scene.job), OWNERS, SERVERS)
    with ServerSite(scene.cluster.root / "A").accept(scene.name, "coordinator", plan) as booking:
        scene.owner().withdraw(scene.job)
        with pytest.raises(RefusedError, match="withdrew its data"):
            booking.commit()
    assert scene.spent("A").epsilon == 0


def test_a_new_roster_cannot_bring_in_a_dealer_behind_the_owners_back(scene):
    """A dealer and one server could read everything, and the owner agreed to no such risk."""
    scene.owner().outsource(scene.job)
    dealt = make_plan(load_job(scene.job), OWNERS, (*SERVERS, "C"), collusion=1)
    for server in SERVERS:
        with pytest.raises(RefusedError, match="under a collusion of 4"):
            ServerSite(scene.cluster.root / server).check(dealt)


def test_data_that_a_server_shares_with_another_is_left_out(scene):
    for name in OWNERS:
        scene.owner(name).outsource(scene.job)
    scene.store("B", "south").withdraw()
    manifest = scene.store("A", "south").folder / "manifest.json"
    manifest.write_text(manifest.read_text().replace('["A","B"]', '["A","C"]'))
    result = scene.run()
    assert "The servers held data from north." in result.notes
    scene.owner().collect(scene.owner().site.custodies.of(scene.name))
    disclosed = scene.cluster.site("north").results.load(result.job).disclosed
    for listed in (disclosed, result.disclosed, result.plan.terms.costs):
        assert listed.keys() & {"north", "south", "east"} == {"north"}


def test_the_servers_disclose_no_id_that_the_owner_would_not(scene):
    """They are told only of stored columns, which must not make another one the owner's id."""
    scene.allow("north", columns=["case_id", "id", "ward", "age"], reveal="ids")
    scene.owner().outsource(scene.job)
    with pytest.raises(RefusedError, match="may not disclose 'id'"):
        scene.run(reveal="ids")


def test_replace_and_withdraw(scene, capsys):
    scene.allow("north", reveal="ids")
    scene.allow("south", reveal="ids")
    scene.write("south")
    for name in OWNERS:
        scene.owner(name).outsource(scene.job)
    assert scene.outliers() == ["north-odd"]
    scene.write("north", ["newcomer,renal,1"])
    scene.owner().outsource(scene.job)
    assert scene.outliers() == ["newcomer"]
    assert scene.command("outsource", job=scene.job, options=["--withdraw"]) == 0
    assert scene.files("A") + scene.files("B") == []
    results = scene.cluster.site("north").results
    kept = [results.load(job).kept.outliers[0].id for job in results.job_ids()[-2:]]
    assert kept == ["north-odd", "newcomer"]
    assert "The servers held data from south." in scene.run().notes
    scene.owner("south").withdraw(scene.job)
    with pytest.raises(RefusedError, match="stores no dataset"):
        scene.run()


def test_servers_on_different_versions_refuse_at_no_cost(scene, monkeypatch):
    scene.allow("north", reveal="ids")
    scene.owner().outsource(scene.job)
    ask = Server.ask

    def failing_at(step):
        def flaky(server, kind, shares=(), **details):
            if (server.name, kind) == ("B", step):
                return ask(server, kind, list(shares)[:1], **details | {"upload": "0" * 32})
            return ask(server, kind, shares, **details)

        with monkeypatch.context() as patched, pytest.raises(InputError, match="cut off"):
            patched.setattr(Server, "ask", flaky)
            scene.owner().outsource(scene.job)

    before = scene.files("A") + scene.files("B")
    failing_at("stage")
    assert scene.files("A") + scene.files("B") == before
    failing_at("install")
    with pytest.raises(RefusedError, match="do not hold the same version of north's"):
        scene.run()
    assert scene.spent("A").epsilon == 0
    scene.owner().outsource(scene.job)
    assert scene.outliers() == ["north-odd"]


def test_damaged_or_newer_files_are_never_used(scene):
    scene.owner().outsource(scene.job)
    folder = scene.store("B").folder
    (shares,), manifest = folder.glob("*.shares"), folder / "manifest.json"
    shares.write_bytes(shares.read_bytes()[::-1])
    with pytest.raises(MemberError, match="is damaged"):
        scene.run()
    manifest.write_text(manifest.read_text().replace('"version":1', '"version":2'))
    with pytest.raises(MemberError, match="format version 2"):
        scene.run()
    scene.owner().outsource(scene.job)
    scene.run()
    assert scene.spent("B").epsilon == 1


def test_both_sides_must_agree_to_outsource(scene):
    scene.allow("north", servers=["A"])
    with pytest.raises(RefusedError, match="A and B could read its table if they colluded"):
        scene.owner().outsource(scene.job)
    scene.allow("north")
    scene.host("B", owners=["south"])
    with pytest.raises(RefusedError, match="B refuses to store north's"):
        scene.owner().outsource(scene.job)
    scene.host("B", megabytes=0)
    with pytest.raises(RefusedError, match="megabytes = 1"):
        scene.owner().outsource(scene.job)
    scene.host("B")
    scene.write("north", [f"x{row},cardiac,old" for row in range(99)])
    with pytest.raises(TableError, match="column 'age'"):
        scene.owner().outsource(scene.job)
    assert scene.files("A") + scene.files("B") == []
    assert scene.owner().site.custodies.of(scene.name) is None


def test_an_approval_reaches_the_servers_and_is_used_once(scene):
    scene.allow("north", approval=True)
    scene.owner().outsource(scene.job)
    with pytest.raises(RefusedError, match="needs approval"):
        scene.run()
    assert scene.command("party", "approve", job=scene.job) == 0
    scene.run()
    with pytest.raises(RefusedError, match="needs approval"):
        scene.run()


def test_queries_are_rationed_at_the_servers(scene):
    scene.write("east", ["q,trauma,118"], rows=1)
    scene.allow("east", algorithms=["knn-query"], servers=[])
    scene.allow("north", algorithms=["knn-query"], askers=["east"], max_queries=3)
    scene.owner().outsource(scene.query)
    with pytest.raises(RefusedError, match="east refuses the job: A and B could read"):
        scene.run(scene.query)
    scene.allow("east", algorithms=["knn-query"])
    result = scene.run(scene.query, neighbours=1)
    assert result.neighbours is None
    (nearest,) = scene.cluster.site("east").results.load(result.job).kept.neighbours["q"]
    assert (nearest.party, nearest.id) == ("north", "north-odd")
    with pytest.raises(RefusedError, match="`max_queries` has too few left"):
        scene.run(scene.query)
    assert [scene.spent(server).queries for server in SERVERS] == [2, 2]


def test_one_server_is_enough_to_withdraw(scene, capsys):
    scene.owner().outsource(scene.job)
    job = scene.run().job
    scene.cluster.kill("B")
    try:
        assert scene.command("party", "budget") == 0
        assert "may lack its latest jobs" in capsys.readouterr().err
        assert scene.command("outsource", job=scene.job, options=["--withdraw"]) == 4
        assert "A has erased its shares" in capsys.readouterr().err
    finally:
        scene.cluster.start("B")
    assert scene.spent("north").epsilon == 1
    assert scene.owner().site.custodies.of(scene.name) is None
    scene.owner().withdraw(scene.job)
    assert scene.files("A") + scene.files("B") == []
    assert len(scene.cluster.site("north").results.load(job).kept.outliers) == 3


def test_simulate_outsources_runs_and_collects(tmp_path):
    table = horizontal.categories(300)
    job = {**horizontal.avf_job(table), **OUTSOURCED}
    tables = horizontal.dealt(table, 2)
    result = oddfellows.simulate(job, tables, helpers=SERVERS, out=tmp_path)
    horizontal.assert_top([row["id"] for row in result.outliers], horizontal.plain_avf(table), 10)
    assert {"counts.csv", "report.html"} <= {path.name for path in tmp_path.iterdir()}
    assert (tmp_path / "south" / "outliers.csv").exists()
    with pytest.raises(InputError, match="cannot withstand a collusion of 2"):
        oddfellows.simulate(job, tables, helpers=SERVERS, collusion=2)


def test_simulate_answers_queries_with_the_asker_as_dealer():
    table, queries = knn.mixed_table(60), knn.mixed_table(2, seed=1, prefix="q")
    job = {"algorithm": "knn-query", "asker": "asker", "id": "id", "columns": knn.MIXED}
    tables = {"north": table, "asker": queries}
    result = oddfellows.simulate(job | OUTSOURCED, tables, helpers=SERVERS, collusion=1)
    found = {query: [row["id"] for row in rows] for query, rows in result.neighbours.items()}
    knn.assert_nearest(found, queries, table, knn.MIXED, 5)
