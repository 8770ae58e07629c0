"""Runs the real protocols in one process, and tampers with them from outside."""

import asyncio
import os
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

from oddfellows.algorithms.clustering import sampling
from oddfellows.algorithms.counting import release
from oddfellows.algorithms.knn import records
from oddfellows.algorithms.outsourcing import lists
from oddfellows.mpc import randomness, shuffle, topk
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
    with ExitStack() as patches:
        for module in (shuffle, topk, records, lists):
            patches.enter_context(patch.object(module, "Stream", partial(_stream_of, members)))
        yield


def _stream_of(shufflers, seed=None):
    return Stream(seed) if seed is not None or MEMBER.get(None) in shufflers else _Unshuffled()


class _Unshuffled(Stream):
    def permutations(self, batch, size):
        orders = super().permutations(batch, size)
        orders.sort()
        return orders
