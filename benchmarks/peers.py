"""Our engine beside SecretFlow SPU and MPyC, on the same inputs, in one run.

The peers' harness and the workloads are in ../shared/peers. Our side is separate processes over
gRPC and mutual TLS, with all keys and correlated randomness made inside the timed span.
"""

import argparse
import json
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from measuring import SHARED, print_table
from processes import Processes
from vertical import run_job

from oddfellows.mpc.committee import Committee
from oddfellows.mpc.compare import less
from oddfellows.mpc.engine import assemble
from oddfellows.mpc.sums import secure_sum
from oddfellows.mpc.topk import smallest

sys.path.append(str(SHARED / "peers"))
from workloads import PARTIES, Workload

GOALS = {"spu-aby3": 5, "spu-cheetah": 3, "mpyc": 100}
FIGURES = ("Seconds", "MB", "Peer's seconds", "Peer's MB", "Ratio")


class Measured(NamedTuple):
    seconds: float
    bytes: int


def run_peer(peer: str, work: Workload) -> Measured:
    """The harness fails if the peer's answer is wrong."""
    command = [SHARED / "peers" / "peer", peer, work.name]
    command += [f"--{name}={getattr(work, name)}" for name in ("rows", "top", "columns")]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    record = json.loads(output.splitlines()[-1])
    return Measured(record["seconds"], record["bytes"])


def median(runs: list[Measured]) -> Measured:
    return Measured(*map(statistics.median, zip(*runs, strict=True)))


def own_input(work: Workload, member: str):
    inputs = dict(zip("abc", work.inputs(), strict=False))
    return inputs.get(member)


async def protocol(work: Workload, net, mine):
    committee = Committee(("a", "b"), dealer="c" if "c" in net.members else None)
    async with assemble(net, committee) as engine:
        if work.name == "compare":
            answer = await less(engine, *await engine.inputs("ab", mine, (work.rows,), 32))
        else:
            scores = await secure_sum(engine, net.members, mine, (1, work.rows), work.bits() + 1)
            answer = (await smallest(engine, scores, work.top)).positions[0]
        return await engine.open(answer, to=net.members)


def run_ours(processes: Processes, work: Workload) -> Measured:
    run = processes.run(partial(protocol, work), partial(own_input, work))
    if not all(map(work.is_correct, run.results.values())):
        raise SystemExit(f"our answer to {work} is wrong")
    return Measured(run.seconds, run.bytes)


def run_select_phase(work: Workload) -> Measured:
    result = run_job(work.rows, work.top, work.parties, collusion=1)
    return Measured(result.phases["select"], result.bytes_by_phase["select"])


def workloads(peer: str, sizes: list[int]) -> Iterator[Workload]:
    for rows in sizes:
        if peer != "mpyc" or rows <= 100_000:
            yield Workload("compare", rows, parties=PARTIES[peer])
            for top in (10, 100):
                yield Workload("vertical-topk", rows, top, parties=PARTIES[peer])


def side_by_side(ours: Measured, theirs: Measured | None) -> list[str]:
    figures = [f"{ours.seconds:.3f}", f"{ours.bytes / 1e6:.1f}"]
    if theirs is None:
        return [*figures, "", "", ""]
    ratio = theirs.seconds / ours.seconds
    return [*figures, f"{theirs.seconds:.2f}", f"{theirs.bytes / 1e6:.1f}", f"{ratio:.1f}x"]


def rows(peer: str, options: argparse.Namespace) -> Iterator[list[object]]:
    def repeated(measure: Callable[..., Measured], *arguments: object) -> Measured:
        return median([measure(*arguments) for _ in range(options.repeats)])

    with Processes("abc"[: PARTIES[peer]]) as processes:
        for work in workloads(peer, options.rows):
            name = work.name if work.name == "compare" else f"top {work.top}"
            cases = {name: repeated(run_ours, processes, work)}
            if options.jobs and work.name != "compare":
                cases[f"{name}, in a job"] = repeated(run_select_phase, work)
            theirs = None
            if not options.alone:
                is_quick = peer == "spu-aby3"
                theirs = repeated(run_peer, peer, work) if is_quick else run_peer(peer, work)
            for case, ours in cases.items():
                yield [case, f"{work.rows:,}", *side_by_side(ours, theirs)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", nargs="+", choices=GOALS, default=["spu-aby3", "spu-cheetah"])
    parser.add_argument("--rows", nargs="+", type=int, default=[100_000, 1_000_000])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--alone", action="store_true", help="time only our side")
    parser.add_argument("--jobs", action="store_true", help="add a real job's select phase")
    options = parser.parse_args()
    for peer in options.peers:
        print(f"Beside {peer}, where the goal is {GOALS[peer]}x\n")
        print_table(["Work", "Rows", *FIGURES], rows(peer, options))


if __name__ == "__main__":
    main()
