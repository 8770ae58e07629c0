"""A job that fails ends promptly, names the member, and leaves the nodes fit for the next."""

import resource
import time
from concurrent.futures import ThreadPoolExecutor
from math import inf

import psutil
import pytest

from oddfellows.mpc.errors import MemberError, OddfellowsError
from support.cluster import JOB, SITES, Cluster, write_admissions
from support.strikes import strike

MARKER = "Zanzibar-4711"
SILENCE = 4


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    root = tmp_path_factory.mktemp("impatient")
    with Cluster(root, write_admissions(root, sites=SITES[:2]), silence=SILENCE) as cluster:
        yield cluster


@pytest.mark.parametrize(
    ("victim", "action", "point"),
    [
        ("north", "kill", "uncommitted"),
        ("east", "kill", "select"),
        ("south", "restart", "score"),
        ("coordinator", "kill", "committed"),
    ],
)
def test_a_member_is_lost(cluster, victim, action, point):
    strike(cluster, victim, action, point)


@pytest.mark.parametrize("victim", ["south", "coordinator"])
def test_a_member_freezes(impatient, victim):
    strike(impatient, victim, "freeze", "select")


def test_a_long_computation_is_not_silence(impatient):
    impatient.inject("south", "stall score")
    run = impatient.command()
    impatient.await_stall("south")
    time.sleep(1.5 * SILENCE)
    impatient.resume("south")
    assert run.wait() == 0, run.stdout.read()


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ("oversized", "an oversized message"),
        ("truncated", "a truncated message"),
        ("out-of-order", "a message out of order"),
        ("flood", "more than it had credit for"),
    ],
)
def test_a_garbled_message_ends_the_job_in_bounded_memory(cluster, how, cause):
    south = psutil.Process(cluster.processes["south"].pid)
    before, spent = south.memory_info().rss, cluster.spent()
    cluster.inject("north", f"garble {how}")
    peak = before
    with ThreadPoolExecutor(1) as thread:
        run = thread.submit(cluster.run)
        while not run.done():
            peak = max(peak, south.memory_info().rss)
            time.sleep(0.01)
    with pytest.raises(MemberError, match=f"north broke the protocol: it sent {cause}"):
        run.result()
    assert peak - before < 200 << 20
    cluster.await_idle(*SITES)
    assert cluster.spent() == spent
    assert cluster.run().histograms


@pytest.mark.parametrize("point", ["uncommitted", "end"])
def test_a_full_disk_ends_the_job_and_leaves_no_half_result(cluster, point):
    site, before = cluster.site("south"), cluster.spent()
    results = set(site.folder.glob("results/*"))
    cluster.inject("south", f"fill-disk {point}")
    try:
        with pytest.raises(MemberError, match="south: cannot write") as failure:
            cluster.run()
    finally:
        unlimited = (resource.RLIM_INFINITY, resource.RLIM_INFINITY)
        resource.prlimit(cluster.processes["south"].pid, resource.RLIMIT_FSIZE, unlimited)
    assert "disk has room" in failure.value.hint
    assert set(site.folder.glob("results/*")) == results
    assert cluster.spent()["south"] - before["south"] == (point == "end")
    assert cluster.run().histograms


@pytest.mark.parametrize("harm", ["damaged", "missing"])
def test_a_node_without_a_sound_ledger_runs_nothing(cluster, harm):
    ledger, before = cluster.site("east").ledger.path, cluster.spent()
    backup = ledger.rename(ledger.with_suffix(".backup"))
    if harm == "damaged":
        ledger.write_bytes(backup.read_bytes()[::-1])
    try:
        with pytest.raises(MemberError, match=f"east: the ledger.* is {harm}"):
            cluster.run()
        assert ledger.exists() == (harm == "damaged")
    finally:
        backup.replace(ledger)
    assert cluster.spent() == before
    assert cluster.run().histograms


@pytest.mark.parametrize("cause", ["a bad table", "a crash"])
def test_what_a_site_holds_stays_out_of_errors_and_logs(cluster, tmp_path, cause):
    if cause == "a crash":
        (cluster.root / "south" / "secret").write_text(MARKER)
        cluster.inject("south", "crash score")
    else:
        (tmp_path / "bad.csv").write_text(f"id,wing,age\n{MARKER},{MARKER},{MARKER}\n")
        cluster.allow("south", source=str(tmp_path / "bad.csv"))
    with pytest.raises(OddfellowsError) as failure:
        cluster.run()
    assert failure.value.message == "south stopped the job"
    cluster.await_idle(*SITES)
    shown = [str(failure.value), *map(cluster.log, SITES)]
    shown += [cluster.site(name).audit.path.read_text() for name in SITES]
    assert ("Panic" if cause == "a crash" else "no column 'ward'") in cluster.log("south")
    assert not any(MARKER in text for text in shown)


def test_a_bad_cell_neither_stops_a_job_nor_shows(cluster, tmp_path):
    table = cluster.tables["south"].read_text() + f"last,{MARKER},{MARKER}\n"
    (tmp_path / "odd.csv").write_text(table)
    cluster.allow("south", source=str(tmp_path / "odd.csv"))
    result = cluster.run()
    shown = [result.to_json(), repr(result.histograms), *map(cluster.log, SITES)]
    shown += [cluster.site(name).audit.path.read_text() for name in SITES]
    assert not any(MARKER in text for text in shown)


def test_200_jobs_leave_memory_and_open_files_flat(impatient):
    nodes = [psutil.Process(process.pid) for process in impatient.processes.values()]
    small = {**JOB, "top": 1, "epsilon": inf, "columns": {"ward": JOB["columns"]["ward"]}}
    for name in impatient.tables:
        impatient.allow(name, exact_counts=True)

    def after(jobs):
        for _ in range(jobs):
            impatient.run(small)
        return [(node.memory_info().rss, node.num_fds()) for node in nodes]

    for (memory, files), (later_memory, later_files) in zip(after(40), after(160), strict=True):
        assert later_memory - memory < 20 << 20
        assert later_files - files <= 4
