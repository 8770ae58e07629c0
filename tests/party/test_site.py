import json
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from fractions import Fraction

import pyarrow as pa
import pytest

from oddfellows.algorithms.job import load_job
from oddfellows.algorithms.outcome import Finding, Kept, Outcome
from oddfellows.algorithms.plan import Cost, Plan, Roles, Terms
from oddfellows.mpc.committee import Committee
from oddfellows.mpc.errors import InputError, MemberError, RefusedError, TableError
from oddfellows.party.config import Dataset, SiteConfig, load_config, write_config
from oddfellows.party.site import Site, create_site
from oddfellows.party.storage import StorageError
from support.disks import disk_full_at

JOB = {"dataset": "visits", "id": "id", "epsilon": 0.5, "columns": {"ward": {"values": ["a"]}}}
QUERY = {"algorithm": "knn-query", "asker": "south", "epsilon": None}
POLICY = {"columns": ["ID", " Ward"], "algorithms": ["avf"], "budget": 1.0, "exact_jobs": 100}


def config(**policy):
    dataset = Dataset(source="visits.csv", **POLICY | policy)
    return SiteConfig(name="north", address="localhost:7001", datasets={"visits": dataset})


@pytest.fixture
def site(tmp_path):
    create_site(tmp_path, config())
    (tmp_path / "visits.csv").write_text("id,ward,secret\n1,a,x\n")
    with Site.open(tmp_path) as site:
        yield site


def plan(cost=None, **settings):
    job = load_job(JOB | settings)
    cost = cost or Cost(job.exact_epsilon or Fraction(0), exact_jobs=1)
    roles = Roles(("north", "south"), (), Committee(("north", "south")))
    return Plan(job, roles, Terms({"north": cost}, {"north": ("noisy counts",)}))


def spend(site, job_id, plan):
    with site.accept(job_id, "hub", plan) as booking:
        booking.commit()
        booking.save(Outcome(), {}, {})


@pytest.mark.parametrize(
    ("asked", "line", "granted"),
    [
        (plan(algorithm="knn", epsilon=None), '"knn"]', {"algorithms": ["knn"]}),
        (plan(columns={"secret": {"buckets": 8}}), '"secret"]', {"columns": ["id", "secret"]}),
        (plan(id="secret"), '"secret"]', {"columns": ["ward", "secret"]}),
        (plan(reveal="counts"), 'reveal = "counts"', {"reveal": "ids"}),
        (plan(top=51), "max_top = 51", {"max_top": 51}),
        (plan(epsilon=1.25), "budget = 1.25", {"budget": 1.25}),
        (plan(Cost(delta=Fraction(1, 10**6))), "delta_budget = 1e-06", {"delta_budget": 1e-6}),
        (plan(Cost(exact_jobs=101)), "exact_jobs = 101", {"exact_jobs": 101}),
        (plan(Cost(exact_counts=True)), "exact_counts = true", {"exact_counts": True}),
        (plan(Cost(queries=3)), "max_queries = ...", {"max_queries": 3}),
        (plan(**QUERY), '"south"]', {"algorithms": ["knn-query"], "askers": ["south"]}),
    ],
)
def test_a_refusal_names_the_line_that_lifts_it(site, asked, line, granted):
    write_config(site.folder, config(max_top=50))
    with pytest.raises(RefusedError) as refusal:
        spend(site, "first", asked)
    assert line in refusal.value.hint
    assert site.ledger.used("visits") == Cost()
    write_config(site.folder, config(**granted))
    spend(site, "second", asked)
    events = [entry.event for entry in site.audit.read()[0]]
    assert events == ["refused", "accepted", "spent", "finished"]


def test_a_dataset_that_grants_nothing_allows_nothing():
    with pytest.raises(RefusedError, match=r"avf is not allowed.*'ward'.*budget.*exact_jobs"):
        Dataset(source="x.csv").check("north", plan().job, plan().terms.costs["north"], Cost())


@pytest.mark.parametrize("asking", [{"reveal": "ids"}, QUERY])
def test_a_job_cannot_pass_off_another_column_as_the_id(site, asking):
    policy = {"algorithms": ["avf", "knn-query"], "askers": ["south"], "reveal": "ids"}
    policy["columns"] = ["ward", "patient_id", "diagnosis", "drug_id"]
    write_config(site.folder, config(**policy))
    site.check(plan(id="Patient_ID", **asking))
    for column in ("diagnosis", "drug_id"):
        site.check(plan(id=column))
        with pytest.raises(RefusedError, match=f'may not disclose(?s:.*)id = "{column}"'):
            site.check(plan(id=column, **asking))
    write_config(site.folder, config(id="drug_id", **policy))
    site.check(plan(id="drug_id", **asking))
    with pytest.raises(RefusedError, match="may not disclose"):
        site.check(plan(id="patient_id", **asking))


def test_a_vertical_job_cannot_see_an_unlisted_column(site):
    columns = {"ward": {"values": ["a"]}, "secret": {"values": ["x"]}}
    asked = plan(partition="vertical", epsilon=None, columns=columns)
    with site.accept("job", "hub", asked) as booking, booking.open_table() as table:
        assert list(table.columns) == ["ward"]


def test_a_tenth_and_nine_tenths_fill_a_budget_for_good(tmp_path):
    create_site(tmp_path, config())
    with Site.open(tmp_path) as site:
        spend(site, "a", plan(epsilon=0.1))
        spend(site, "b", plan(epsilon=0.9))
    with Site.open(tmp_path) as site:
        with pytest.raises(RefusedError, match="has 0 left"):
            spend(site, "c", plan(epsilon=1e-30))
        with pytest.raises(RefusedError, match="used before"):
            spend(site, "a", plan(Cost()))
        assert site.ledger.spent("visits") == Cost(Fraction(1), exact_jobs=2)


def test_racing_jobs_cannot_overspend(site):
    def attempt(number):
        try:
            spend(site, f"job-{number}", plan(epsilon=0.3))
        except RefusedError:
            return False
        return True

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(attempt, range(8))) == 3
    assert site.ledger.spent("visits").epsilon == Fraction(9, 10)
    assert site.audit.read()[1] == []


def test_only_a_committed_cost_outlasts_a_failure(site):
    with pytest.raises(MemberError), site.accept("a", "hub", plan()):
        raise MemberError("south stopped")
    assert site.ledger.used("visits") == Cost()
    with pytest.raises(TableError), site.accept("b", "hub", plan()) as booking:
        booking.commit()
        raise TableError("MARKER")
    assert site.ledger.used("visits").epsilon == Fraction(1, 2)
    assert "MARKER" not in site.audit.path.read_text()


def test_more_can_be_held_within_the_allowance(site):
    write_config(site.folder, config(max_queries=5))
    with site.accept("a", "hub", plan()) as booking:
        booking.hold_more(Cost(queries=5))
        with pytest.raises(RefusedError, match="max_queries"):
            booking.hold_more(Cost(queries=1))
        booking.commit()
    assert site.ledger.spent("visits") == Cost(Fraction(1, 2), exact_jobs=1, queries=5)


def test_an_approval_serves_one_run_of_that_very_job(site):
    write_config(site.folder, config(approval=True))
    Site(site.folder).ledger.approve(plan().job.digest)
    with pytest.raises(RefusedError, match="approval"):
        spend(site, "other", plan(top=11))
    with site.accept("abandoned", "hub", plan()), pytest.raises(RefusedError, match="approval"):
        spend(site, "racing", plan())
    spend(site, "approved", plan())
    with pytest.raises(RefusedError, match="approval"):
        spend(site, "again", plan())


def test_a_dry_run_spends_nothing(site):
    site.rehearse("a", "hub", plan())
    assert site.ledger.used("visits") == Cost()
    assert [entry.event for entry in site.audit.read()[0]] == ["checked"]


@pytest.mark.parametrize("content", [None, b"", b"garbage" * 999, "half"])
def test_a_lost_ledger_never_starts_afresh(site, content):
    path = site.ledger.path
    spend(site, "a", plan())
    if content is None:
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[:5000] if content == "half" else content)
    for job_id in "bc":
        with pytest.raises(StorageError, match=r"missing|damaged"):
            spend(site, job_id, plan())


def test_a_ledger_that_was_rolled_back_refuses(site, tmp_path):
    shutil.copy(site.ledger.path, tmp_path / "old")
    spend(site, "a", plan())
    shutil.copy(tmp_path / "old", site.ledger.path)
    with pytest.raises(StorageError, match="older than the audit log"):
        spend(site, "b", plan())


def test_one_process_owns_the_folder(site):
    script = "import sys, pathlib, oddfellows.party.site as s\n"
    script += "with s.Site.open(pathlib.Path(sys.argv[1])): pass"
    other = subprocess.run([sys.executable, "-c", script, site.folder], capture_output=True)
    assert b"already serving" in other.stderr


@pytest.mark.parametrize(
    "tamper",
    [
        lambda lines: lines[:-1],
        lambda lines: lines[1:],
        lambda lines: [],
        lambda lines: [lines[0], lines[2]],
        lambda lines: [lines[1], lines[0], lines[2]],
        lambda lines: [lines[0].replace("hub", "bub"), *lines[1:]],
        lambda lines: [*lines[:2], lines[2].replace("hub", "bub")],
        lambda lines: [*lines[:2], lines[2][:20]],
    ],
)
def test_a_changed_audit_log_shows_for_good(site, tamper):
    spend(site, "a", plan())
    assert site.audit.read()[1] == []
    site.audit.path.write_text("".join(tamper(site.audit.path.read_text().splitlines(True))))
    assert site.audit.read()[1]
    spend(site, "b", plan())
    assert site.audit.read()[1]


def test_a_crash_while_logging_does_not_break_the_chain(site, tmp_path):
    shutil.copy(site.ledger.path, tmp_path / "before")
    site.rehearse("a", "hub", plan())
    shutil.copy(tmp_path / "before", site.ledger.path)
    with site.audit.path.open("a") as file:
        file.write('{"event": "half')
    spend(site, "b", plan())
    entries, breaks = site.audit.read()
    assert ([entry.number for entry in entries], breaks) == ([1, 2, 3, 4], [])


def test_a_result_appears_whole_or_not_at_all(site):
    batch = pa.record_batch({"id": ["7"], "score": [1.5]})

    def failing():
        yield batch
        raise OSError(28, "full")

    kept = Kept(outliers=[Finding(id="7")])
    with site.accept("a", "hub", plan(Cost(), epsilon=float("inf"))) as booking:
        with pytest.raises(StorageError, match="No space"):
            booking.save(Outcome(kept=kept, scores=failing), {}, {})
        assert list((site.folder / "results").iterdir()) == []
        booking.save(Outcome(kept=kept, scores=lambda: iter([batch])), {"read": 0.1}, {})
    saved = site.results.load("a")
    assert (saved.kept, saved.job) == (kept, booking.request.plan.job)
    assert list(site.results.scores("a")) == [batch]


def test_a_job_id_cannot_name_a_path(site):
    with pytest.raises(InputError, match="job id"), ExitStack() as stack:
        stack.enter_context(site.accept("../a", "hub", plan()))


def test_stored_formats_are_checked_by_version(site):
    spend(site, "a", plan())
    summary = site.folder / "results/a/result.json"
    summary.write_text(json.dumps(json.loads(summary.read_text()) | {"version": 2}))
    with pytest.raises(StorageError, match="format version 2"):
        site.results.load("a")
    sqlite3.connect(site.ledger.path).execute("PRAGMA user_version = 2").connection.close()
    with pytest.raises(StorageError, match="format version 2"):
        site.ledger.verify()
    path = site.folder / "party.toml"
    path.write_text(path.read_text().replace("version = 1", "version = 2"))
    with pytest.raises(InputError, match="format version 2"):
        load_config(site.folder)


def test_a_misspelt_policy_refuses_and_is_explained_at_home(site, caplog):
    path = site.folder / "party.toml"
    path.write_text(path.read_text() + "aproval = true\n")
    with pytest.raises(RefusedError, match="not valid"):
        spend(site, "a", plan())
    assert "did you mean 'approval'" in caplog.text


def test_a_full_disk_releases_nothing_and_needs_no_restart(site):
    with pytest.raises(StorageError, match="cannot write"), disk_full_at(0):
        spend(site, "a", plan())
    with (
        pytest.raises(StorageError, match="cannot write"),
        site.accept("b", "hub", plan()) as booking,
        disk_full_at(0),
    ):
        booking.commit()
    assert site.ledger.used("visits") == Cost()
    spend(site, "c", plan())
    assert site.ledger.spent("visits").epsilon == Fraction(1, 2)
    assert site.audit.read()[1] == []


def test_a_disk_with_room_for_the_log_alone_needs_no_recovery(site):
    """A short line fits in the log's last block, when SQLite's journal no longer does."""
    for job_id in "abc":
        with pytest.raises(StorageError, match="cannot write"), disk_full_at(4096):
            site.rehearse(job_id, "hub", plan())
    spend(site, "d", plan())
    assert site.audit.read()[1] == []


def test_crashes_in_a_row_while_logging_need_no_recovery(site, monkeypatch):
    def crash(descriptor):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", crash)
        for job_id in "abc":
            with pytest.raises(KeyboardInterrupt):
                site.rehearse(job_id, "hub", plan())
    spend(site, "d", plan())
    entries, breaks = site.audit.read()
    assert ([entry.job for entry in entries], breaks) == (list("abcddd"), [])


def test_no_flipped_bit_makes_a_ledger_forget(site):
    spend(site, "a", plan(epsilon=0.9))
    spent, sound = site.ledger.spent("visits"), site.ledger.path.read_bytes()
    start = sound.index(b"visits9/10")
    for place in range(start - 8, start + 12):
        for bit in (1, 128):
            damaged = bytearray(sound)
            damaged[place] ^= bit
            site.ledger.path.write_bytes(damaged)
            try:
                assert site.ledger.spent("visits") == spent
            except StorageError as error:
                assert "damaged" in error.message


@pytest.mark.parametrize("harm", ["edited", "cut short", "lost with the ledger"])
def test_a_ledger_is_not_rebuilt_from_a_harmed_log(site, harm):
    spend(site, "a", plan())
    text = site.audit.path.read_text()
    harmed = {"edited": text.replace("1/2", "1/9"), "cut short": text.splitlines(True)[0]}
    site.audit.path.write_text(harmed.get(harm, ""))
    if harm not in harmed:
        site.ledger.path.unlink()
    with pytest.raises(StorageError, match="cannot be relied on"):
        site.audit.rebuild_ledger()
