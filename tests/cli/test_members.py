"""A data officer's and a coordinator's commands, against running nodes."""

import json
import shutil
import stat

import pytest
import tomli_w

from oddfellows.cli import main
from oddfellows.mpc.errors import RefusedError
from support.cluster import JOB, Cluster, write_admissions


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    root = tmp_path_factory.mktemp("members")
    with Cluster(root, write_admissions(root, rows=300, sites=["north", "south"])) as cluster:
        yield cluster


@pytest.fixture
def cluster(nodes, monkeypatch):
    monkeypatch.chdir(nodes.root)
    for name in nodes.tables:
        nodes.allow(name)
    write_job(nodes)
    return nodes


def write_job(cluster, **settings):
    (cluster.root / "job.toml").write_text(tomli_w.dumps(JOB | settings))


@pytest.fixture
def command(capfd):
    """Return what a command prints: its JSON or its results, or else its error."""

    def command(line, status=0):
        found = main(line.split())
        out, err = capfd.readouterr()
        assert found == status, err
        return json.loads(out) if "--json" in line else err if status else out

    return command


def test_a_site_sees_its_outliers_cost_and_audit(cluster, command):
    cluster.allow("north", reveal="ids")
    cluster.allow("south", reveal="ids")
    write_job(cluster, reveal="ids", top=20)
    before = command("party budget north --json")["datasets"]["admissions"]
    result = command("run job.toml --as coordinator --json --out heard")
    assert (cluster.root / "heard/outliers.csv").read_text().count("\n") == 21
    job = result["job"]

    own = {name: command(f"party results {name} {job} --json") for name in cluster.tables}
    found = {(row["party"], row["id"]) for site in own.values() for row in site["outliers"]}
    assert found == {(row["party"], row["id"]) for row in result["outliers"]}
    assert command("party results north --json")["jobs"][-1] == own["north"]
    text = command("party results north --out own")
    assert all(row["id"] in text for row in own["north"]["outliers"])
    assert command(f"party score north {job} north.csv") == (
        (cluster.root / "own/scores.csv").read_text()
    )

    (cluster.root / "new.csv").write_text("ID;Ward;Age\nnew;unheard of;119\n")
    (new,) = command(f"party score north {job} new.csv --json")["scores"]
    assert new["score"] > -100  # Each real ward has about 200 rows.
    (cluster.root / "new.csv").write_text("id,ward\nnew,renal\n")
    assert "'age'" in command(f"party score north {job} new.csv", status=2)

    after = command("party budget north --json")["datasets"]["admissions"]
    assert after["epsilon"]["left"] == before["epsilon"]["left"] - 1
    assert after["exact_jobs"]["spent"] == before["exact_jobs"]["spent"] + 1
    entries = command("party audit north --json")["entries"][-3:]
    assert [entry["event"] for entry in entries] == ["accepted", "spent", "finished"]
    assert entries[1]["disclosed"] == result["disclosed"]
    assert f"job {job}, from coordinator" in command("party audit north")


def test_a_refusal_costs_nothing_and_names_the_line(cluster, command):
    cluster.allow("south", max_top=2)
    before = cluster.spent()
    assert "would take part" in command("party check north job.toml")
    for line in ("party check south job.toml", "run job.toml --as coordinator"):
        assert "max_top = 3" in command(line, status=3)
    rehearsal = command("run job.toml --as coordinator --dry-run --json", status=3)
    assert list(rehearsal["objections"]) == ["south"]
    assert rehearsal["costs"]["north"]["epsilon"] == 1
    assert cluster.spent() == before


def test_an_approval_lets_a_job_run_once(cluster, command):
    assert "approval = true" in command("party approve north job.toml", status=2)
    cluster.allow("north", approval=True)
    assert "party approve" in command("party check north job.toml", status=3)
    assert "Who would learn what" in command("party approve north job.toml")
    assert "north-" not in command("run job.toml --as coordinator")
    assert "party approve" in command("run job.toml --as coordinator", status=3)


def test_a_mismatch_is_detailed_at_the_site(cluster, command):
    write_job(cluster, columns={"ward": {"values": ["heart", "kidney"]}})
    assert "cardiac" in command("party check north job.toml", status=2)


def test_a_damaged_ledger_is_rebuilt_with_all_that_was_spent(cluster, command):
    job = command("run job.toml --as coordinator --json")["job"]
    before = cluster.spent()
    (cluster.root / "south/ledger.sqlite").write_bytes(b"garbage" * 999)
    command("run job.toml --as coordinator", status=4)
    assert "party recover" in command("party budget south", status=4)
    assert "already serving" in command("party recover south", status=2)
    cluster.kill("south")
    assert "south" in command("federation check coordinator", status=4)
    command("party recover south")
    cluster.start("south")
    assert cluster.spent() == before
    with pytest.raises(RefusedError, match="used before"):
        cluster.run(job_id=job)
    command("run job.toml --as coordinator")
    assert command("party audit south --json")["intact"]


def test_a_broken_chain_fails_the_audit(cluster, command, tmp_path):
    command("run job.toml --as coordinator --dry-run")
    log = shutil.copytree(cluster.root / "north", tmp_path / "copy") / "audit.jsonl"
    log.write_text(log.read_text().replace("coordinator", "somebody"))
    assert "chain is broken" in command(f"party audit {log.parent}", status=2)


def test_init_keeps_the_key_private_and_never_overwrites(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    assert "not an address" in command("party init a --name a --address nowhere", status=2)
    assert list(tmp_path.iterdir()) == []
    command("party init a --name a --address localhost:7401")
    command("party init b --name b --address localhost:7402 --helper")
    key = tmp_path / "a/identity.key"
    first = key.read_bytes()
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    assert "already holds" in command("party init a --name a --address localhost:7401", status=2)
    assert "already holds" in command("coordinator init a --name hub", status=2)
    assert key.read_bytes() == first
    (tmp_path / "a/federation.toml").write_text(command("federation create a/a.card b/b.card"))
    assert "helper" in command("federation show a")

    (tmp_path / "job.toml").write_text(tomli_w.dumps(JOB))
    assert "[datasets.admissions]" in command("party check a job.toml", status=3)
    command("party rekey a")
    assert "not in the roster" in command("federation show a", status=2)
