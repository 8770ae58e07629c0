"""Runs the real protocols in one process, and tampers with them from outside."""

import asyncio
import os
from contextlib import contextmanager
from fractions import Fraction
from types import SimpleNamespace
from unittest.mock import patch

from oddfellows.algorithms.clustering import sampling
from oddfellows.algorithms.counting import release
from oddfellows.mpc import randomness
from oddfellows.mpc.randomness import Stream
from support.jobs import run_plan
from support.members import MEMBER


def run(plan, tables, networks=None):
    """Return each node's outcome. Threads would only slow such small jobs, and reorder draws."""

    async def in_place(work, *arguments):
        return work(*arguments)

    with patch.object(asyncio, "to_thread", in_place):
        return run_plan(plan, tables, networks)


@contextmanager
def noise_times(factor: Fraction):
    """Scale what every sampler of noise draws, while the job reports and spends the same."""
    joint, laplace = release.discrete_laplace, sampling.laplace
    gaussian, choose = sampling.gaussian, sampling.choose

    def scaled_gaussian(stream, variance, count):
        with patch.object(sampling, "laplace", laplace):  # It makes its proposals.
            return gaussian(stream, variance * factor**2, count)

    with (
        patch.object(
            release,
            "discrete_laplace",
            lambda engine, scale, *rest: joint(engine, scale * factor, *rest),
        ),
        patch.multiple(
            sampling,
            laplace=lambda stream, rate, count: laplace(stream, rate / factor, count),
            gaussian=scaled_gaussian,
            choose=lambda stream, rate, scores: choose(stream, rate / factor, scores),
        ),
    ):
        yield


@contextmanager
def replayed_coins(seeds):
    """Give these members the randomness of their seeds, and the others fresh randomness."""
    streams = {member: Stream(seed) for member, seed in seeds.items()}

    def urandom(size):
        stream = streams.get(MEMBER.get(None))
        return stream.draw(size, "u1").tobytes() if stream else os.urandom(size)

    with patch.object(randomness, "os", SimpleNamespace(urandom=urandom)):
        yield


@contextmanager
def shuffles_only_by(members):
    """Have everyone else leave rows in place wherever it should draw a secret order."""
    start, permutations = Stream.__init__, Stream.permutations

    def marked(stream, seed=None):
        start(stream, seed)
        # An order from a seed is public, or is one that another member must match.
        stream.skips = seed is None and MEMBER.get(None) not in members

    def skipped(stream, batch, size):
        orders = permutations(stream, batch, size)
        if stream.skips:
            orders.sort()
        return orders

    with patch.multiple(Stream, __init__=marked, permutations=skipped):
        yield
