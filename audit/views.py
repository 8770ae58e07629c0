"""What a coalition sees of a job, and whether that tells two inputs apart."""

import os
import zlib
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
from scipy import stats

from audit.running import replayed_coins, run, shuffles_only_by
from oddfellows.algorithms.plan import Plan
from oddfellows.mpc.memory import MemoryNetworks
from oddfellows.mpc.randomness import SEED_BYTES
from support.openings import recorded_openings

_MOST_PAIRED = 1500


@dataclass(frozen=True)
class Twins:
    """Two sets of tables that give a coalition the same input and the same permitted output."""

    plan: Plan
    coalition: tuple[str, ...]
    inputs: tuple[Mapping, Mapping]

    def p_value(self, runs, skip_shuffles=False):
        """Return the p-value of "both inputs look alike", to the coalition and to any dealer.

        A coalition knows its own randomness, so it gets the same in every run: only the others'
        can hide anything from it.
        """
        coins = {member: os.urandom(SEED_BYTES) for member in self.coalition}
        watchers = [
            self.coalition,
            *([name] for name in [self.plan.roles.committee.dealer] if name),
        ]
        with shuffles_only_by(self.coalition) if skip_shuffles else nullcontext():
            seen = [self._watch(one, coins, watchers) for one in self.inputs for _ in range(runs)]
        least = min(compare(views[:runs], views[runs:]) for views in zip(*seen, strict=True))
        return min(least * len(watchers), 1.0)

    def _watch(self, tables, coins, watchers):
        networks = MemoryNetworks(self.plan.roles.nodes, record=True)
        with replayed_coins(coins), recorded_openings() as openings:
            outcomes = run(self.plan, tables, networks)
        return [
            dict(_messages(members, networks.transcript))
            | dict(_opened(members, openings))
            | dict(_outputs(members, outcomes))
            for members in watchers
        ]


def compare(first, second):
    """Return the p-value of "these views have one distribution". A view maps names to numbers.

    Each number is split near its median. Fisher's exact test then tries each such bit, and the
    XOR of each two, which shows what neither does alone. Bonferroni's correction covers them all.
    """
    bits = _bits([*first, *second])
    paired = 1 - 2.0 * bits[:, :_MOST_PAIRED]
    pairs = np.triu_indices(paired.shape[1], 1)

    def differing(runs):
        return ((len(runs) - (runs.T @ runs)[pairs]) / 2).astype(int)

    runs = len(first), len(second)
    singly = _fisher(bits[: runs[0]].sum(0), bits.sum(0), *runs)
    jointly = _fisher(differing(paired[: runs[0]]), differing(paired), *runs)
    return min(2 * singly, 2 * jointly, 1.0)


def _bits(views):
    """Which input a view came from plays no part here, so the tests stay exact."""
    names = list(dict.fromkeys(name for view in views for name in view))
    numbers = np.array([[view.get(name, -np.inf) for name in names] for view in views], float)
    medians = np.quantile(numbers, 0.5, axis=0, method="lower")
    above, from_median = numbers > medians, numbers >= medians
    bits = np.where(above.sum(0) >= (~from_median).sum(0), above, from_median)
    bits ^= bits[0].copy()
    _, distinct = np.unique(bits, axis=1, return_index=True)
    return bits[:, np.sort(distinct)]


def _fisher(among_first, among_all, first, second):
    if not len(among_all):
        return 1.0
    total, ones = np.divmod(np.unique(among_all * (first + 1) + among_first), first + 1)
    law = stats.hypergeom(first + second, total, first)
    return 2 * float(np.minimum(law.cdf(ones), law.sf(ones - 1)).min()) * len(among_all)


def _messages(members, transcript):
    """The number and sizes of all messages, and a summary of each that the members receive."""
    streams = defaultdict(list)
    for message in transcript:
        if message.sender in members or message.receiver in members:
            streams[message.sender, message.receiver, message.lane].append(message.payload)
    for stream, payloads in streams.items():
        yield (stream, "messages"), len(payloads)
        yield (stream, "bytes"), sum(map(len, payloads))
        for number, payload in enumerate(payloads):
            yield (stream, number, "size"), len(payload)
            if stream[1] in members:
                yield (stream, number, "sum"), np.frombuffer(payload, np.uint8).sum()


def _opened(members, openings):
    so_far = Counter()
    for member, _, value, module in openings:
        if member in members:
            so_far[member, module] += 1
            for place, number in enumerate(value.reshape(-1).tolist()):
                yield (member, module, so_far[member, module], place), number


def _outputs(members, outcomes):
    """What the members keep, and what the coordinator hears from everyone."""
    for name, outcome in outcomes.items():
        yield from _leaves((name, "published"), outcome.published.model_dump())
        if name in members:
            yield from _leaves((name, "kept"), outcome.kept.model_dump())


def _leaves(path, value):
    if isinstance(value, dict | list):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves((*path, key), part)
    else:
        yield path, value if isinstance(value, int | float) else zlib.crc32(repr(value).encode())
