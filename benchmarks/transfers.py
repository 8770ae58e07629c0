"""Oblivious transfers and 2PLap noise, from cold, in separate processes over gRPC and TLS.

python benchmarks/transfers.py [--large]
"""

import argparse
from collections.abc import Iterator
from fractions import Fraction
from functools import partial

from measuring import print_table
from processes import Processes, Run

from oddfellows.mpc.committee import Committee
from oddfellows.mpc.engine import assemble
from oddfellows.mpc.laplace import discrete_laplace
from oddfellows.mpc.network import Network
from oddfellows.mpc.ot.transfers import Transfers

PARTIES = tuple("abcdefg")
WORDS_AT_ONCE = 1 << 15
SCALE = Fraction(80)


async def transfer(count: int, net: Network) -> tuple:
    """Make `count` hashed transfers, half in each direction, and return the last ones."""
    first = net.me == PARTIES[0]
    transfers = Transfers(net.link(PARTIES[first]), first)
    transfers.expect(count // 2, count // 2)
    words = count // 128
    for start in range(0, words, WORDS_AT_ONCE):
        step = min(WORDS_AT_ONCE, words - start)
        last = await transfers.take_bits(step, step, planes=2)
    return last


async def noise(cells: int, dealer: bool, net: Network) -> None:
    committee = Committee(PARTIES[:2], PARTIES[2]) if dealer else Committee(net.members)
    async with assemble(net, committee) as engine:
        await discrete_laplace(engine, SCALE, cells)


def costs(run: Run) -> tuple[object, ...]:
    return f"{run.seconds:.3f}", f"{run.cpu_seconds:.3f}", f"{run.bytes / 1e6:.2f}", run.rounds


def transfer_rows() -> Iterator[tuple[object, ...]]:
    with Processes(PARTIES[:2]) as processes:
        processes.run(partial(transfer, 128))  # Opens the connection.
        for count in (128, 128_000, 1_024_000, 8_000_000, 95_000_000):
            run = processes.run(partial(transfer, count))
            (offered, _), (_, chosen) = run.results.values()
            assert (chosen.pad == offered.zero ^ chosen.choice & (offered.zero ^ offered.one)).all()
            yield f"{count:,}", *costs(run), f"{8 * run.bytes / count:.2f}"


def noise_rows(large: bool) -> Iterator[tuple[object, ...]]:
    for parties, dealer in ((3, True), (2, False), (3, False), (5, False), (7, False)):
        with Processes(PARTIES[:parties]) as processes:
            processes.run(partial(noise, 1, dealer))
            for cells in (200, 20_000, 262_144)[: 2 + (large or parties <= 3)]:
                run = processes.run(partial(noise, cells, dealer))
                yield parties, "yes" if dealer else "no", f"{cells:,}", *costs(run)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true", help="262,144 cells at 5 and 7 parties too")
    large = parser.parse_args().large
    cost = ("seconds", "CPU seconds", "MB", "rounds")
    print_table(("transfers", *cost, "bits each"), transfer_rows())
    print_table(("parties", "dealer", "cells of noise", *cost), noise_rows(large))


if __name__ == "__main__":
    main()
