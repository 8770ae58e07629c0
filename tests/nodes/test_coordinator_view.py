"""Every byte that reaches the coordinator, held to the table of who learns what."""

import json

import grpc
import pytest

from oddfellows.federation import transport
from oddfellows.protos import node_pb2 as wire
from support.cluster import JOB, SITES, write_admissions

UNNOISED = {key: value for key, value in JOB.items() if key != "epsilon"}
KNN = {**UNNOISED, "algorithm": "knn", "neighbours": 2}
JOBS = {
    "counts": JOB,
    "knn": KNN,
    "vertical": {**UNNOISED, "partition": "vertical"},
    "query": {
        **{k: v for k, v in KNN.items() if k != "top"},
        "algorithm": "knn-query",
        "asker": "east",
    },
}
PHASES = ("read", "align", "score", "select")


@pytest.fixture
def heard(monkeypatch):
    """Each node's messages, as they came off the wire. Any other call or metadata fails."""
    messages, calls = {}, []
    open_channel = transport.open_channel

    class Tapped:
        def __init__(self, me, peer):
            self._channel = open_channel(me, peer)
            self._messages = messages[peer.name] = []
            self.close = self._channel.close

        def stream_stream(self, method, serialize, parse):
            def record(message):
                self._messages.append(message)
                return parse(message)

            def call(orders):
                calls.append(self._channel.stream_stream(method, serialize, record)(orders))
                return calls[-1]

            return call

    monkeypatch.setattr(transport, "open_channel", Tapped)
    yield messages
    for call in calls:
        assert not call.initial_metadata()
        assert not call.trailing_metadata()
        assert call.code() in (grpc.StatusCode.OK, grpc.StatusCode.CANCELLED)


def run(cluster, folder, job, rows):
    tables = write_admissions(folder, rows)
    if job.get("partition") == "vertical":
        cells = [line.split(",") for line in tables["north"].read_text().splitlines()]
        for name, places in zip(SITES, [(0, 1), (0, 2), (0, 3)], strict=True):
            lines = [[*row, "stay" if n == 0 else str(n % 9)] for n, row in enumerate(cells)]
            tables[name].write_text("\n".join(",".join(row[p] for p in places) for row in lines))
        job = {**job, "columns": {**job["columns"], "stay": {"range": [0, 9]}}}
    for name, path in tables.items():
        columns = path.read_text().partition("\n")[0].split(",")
        cluster.allow(
            name,
            source=str(path),
            columns=columns,
            algorithms=["avf", "knn", "knn-query"],
            reveal="ids",
            askers=["east"],
            max_queries=10**6,
        )
    return cluster.run(job)


def told(messages):
    """Account for every byte. Return the traffic figures, and the fields that say anything."""
    reports = [wire.Report.FromString(message) for message in messages]
    for report, message in zip(reports, messages, strict=True):
        report.DiscardUnknownFields()
        assert report.ByteSize() == len(message)
    first, *middle, last = reports
    assert first == wire.Report(accepted=wire.Accepted())
    phases = [report.phase for report in middle]
    assert set(phases) <= set(PHASES)
    assert len(set(phases)) == len(phases)
    assert set(last.finished.traffic.bytes_by_phase) <= set(PHASES)
    fields = json.loads(last.finished.published_json)
    said = {name: value for name, value in fields.items() if value not in (None, [], {})}
    return last.finished.HasField("traffic"), said


@pytest.mark.parametrize("kind", ["knn", "vertical", "query"])
def test_without_counts_it_hears_the_same_bytes_whatever_the_tables(cluster, tmp_path, heard, kind):
    result = run(cluster, tmp_path, JOBS[kind], rows=7)
    first = dict(heard)
    run(cluster, tmp_path, JOBS[kind], rows=40)
    assert heard == first
    assert [told(heard[name]) for name in SITES] == [(False, {})] * 3
    assert not {"bytes", "rounds", "neighbours", "unusual"} & set(result.to_dict())
    assert result.outliers == []


def test_of_a_count_based_job_it_hears_only_the_noisy_counts(cluster, tmp_path, heard):
    result = run(cluster, tmp_path, JOB, rows=60)
    (_, speaker), *others = (told(heard[name]) for name in SITES)
    assert others == [(True, {})] * 2
    assert set(speaker) == {"histograms", "notes"}
    assert all(histogram["noise_scale"] == 2 for histogram in speaker["histograms"])
    assert cluster.site("south").results.load(result.job).kept.histograms == result.histograms
    everything = b"".join(message for messages in heard.values() for message in messages)
    assert not any(f"{name}-".encode() in everything for name in SITES)


def test_it_does_not_hear_how_large_a_sites_cluster_model_is(cluster, tmp_path, heard):
    group = {"cluster": "dbscan", "of": {"age": [0, 120]}, "radius": 9, "min_samples": 3}
    run(cluster, tmp_path, {**JOB, "columns": {"group": {**group, "epsilon": 0.5}}}, rows=30)
    assert [told(heard[name])[0] for name in SITES] == [False] * 3


@pytest.mark.parametrize(
    ("kind", "reveal"),
    [("counts", "counts"), ("counts", "ids"), ("knn", "ids"), ("vertical", "ids")],
)
def test_of_the_outliers_it_hears_what_reveal_says(cluster, tmp_path, heard, kind, reveal):
    result = run(cluster, tmp_path, {**JOBS[kind], "reveal": reveal}, rows=30)
    for name in SITES:
        own = sorted(row.id for row in cluster.site(name).results.load(result.job).kept.outliers)
        _, said = told(heard[name])
        assert said.pop("outlier_count") == len(own)
        assert said.pop("outlier_ids", []) == (own if reveal == "ids" else [])
        assert set(said) <= ({"histograms", "notes"} if kind == "counts" else set())
    assert len(result.outliers) == (3 if reveal == "ids" else 0)
