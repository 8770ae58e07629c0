import pytest

from support.cluster import Cluster, write_admissions


@pytest.fixture(scope="package")
def running(tmp_path_factory):
    root = tmp_path_factory.mktemp("cluster")
    with Cluster(root, write_admissions(root)) as cluster:
        yield cluster


@pytest.fixture
def cluster(running):
    """Three nodes that every test shares, and leaves as it found them."""
    yield running
    for name in running.tables:
        running.allow(name)
        running.resume(name)
    running.await_idle(*running.tables)
