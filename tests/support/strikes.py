"""Kills, freezes or restarts one member in the middle of a job, and checks what is left."""

import signal
import time

POINTS = ("start", "uncommitted", "committed", "score", "select", "end")
SIGNALS = {"kill": signal.SIGKILL, "freeze": signal.SIGSTOP, "restart": signal.SIGTERM}


def strike(cluster, victim, action, point):
    """Return the seconds until `run` ended or, if it was the victim, until the nodes were idle."""
    before = cluster.spent()
    results = {name: set(cluster.site(name).results.job_ids()) for name in cluster.tables}
    stalled = "north" if victim == "coordinator" else victim
    cluster.inject(stalled, f"stall {point}")
    run = cluster.command()
    cluster.await_stall(stalled)
    start = time.monotonic()
    if victim == "coordinator":
        run.send_signal(SIGNALS[action])
        cluster.await_idle(*set(cluster.tables) - {stalled})
        seconds = time.monotonic() - start
        cluster.resume(stalled)
        run.kill()
        said = run.communicate()[0]
    else:
        node = cluster.processes[victim]
        node.send_signal(SIGNALS[action])
        cluster.resume(victim)
        said = run.communicate(timeout=120)[0]
        seconds = time.monotonic() - start
        was_done = (action, point, run.returncode) == ("restart", "end", 0)
        assert was_done or (run.returncode == 4 and victim in said.partition("Error")[2]), said
        assert "Traceback" not in said
        if action == "freeze":
            node.send_signal(signal.SIGCONT)
        else:
            assert node.wait(60) == (0 if action == "restart" else -signal.SIGKILL)
            cluster.start(victim)

    cluster.await_idle(*(name for name in cluster.tables if name != victim or action == "freeze"))
    spent = [total - before[name] for name, total in cluster.spent().items()]
    if point in ("select", "end"):
        assert spent == [1] * len(spent), "counts were released, so every site has paid"
    if "No budget was spent" in said:
        assert not any(spent)
    if "cost was spent" in said:
        assert any(spent)
    for name in cluster.tables:
        site = cluster.site(name)
        assert not list(site.folder.glob("results/*.unfinished"))
        for job_id in set(site.results.job_ids()) - results[name]:
            assert site.results.load(job_id).kept.outliers is not None
            assert all(spent)
    assert cluster.run().histograms
    return seconds
