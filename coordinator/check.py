"""Who in a federation can reach whom."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

from oddfellows.federation.identity import load_membership
from oddfellows.federation.reach import ask, try_nodes
from oddfellows.protos.node_pb2 import Reach


def check_federation(folder: Path) -> list[Reach]:
    """Try every node from this member, and then every other node from each that answers."""
    membership = load_membership(folder)
    roster, me = membership.roster, membership.identity.name

    def onward(reach: Reach) -> list[Reach]:
        if reach.problem:
            return []
        try:
            return list(ask(membership, roster[reach.callee], onward=True).reaches)
        except grpc.RpcError:
            reach.problem = f"{reach.callee} at {reach.address} stopped answering"
            reach.hint = f"look at {reach.callee}'s log"
            return []

    direct = try_nodes(membership, [card for card in roster.nodes if card.name != me])
    with ThreadPoolExecutor(len(roster.members)) as threads:
        return direct + [reach for found in threads.map(onward, direct) for reach in found]
