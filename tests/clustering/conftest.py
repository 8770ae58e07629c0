import itertools

import pytest

from oddfellows.algorithms.clustering import dbscan, dpm
from oddfellows.mpc.randomness import Stream


@pytest.fixture
def same_noise(monkeypatch):
    """Make noise repeatable, so that no test of quality fails by chance. Calling it starts over."""

    def restart():
        seeds = itertools.count()
        for module in (dbscan, dpm):
            monkeypatch.setattr(module, "Stream", lambda: Stream(next(seeds).to_bytes(16)))

    restart()
    return restart
