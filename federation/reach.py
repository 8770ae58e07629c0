"""Whether one member can work with a node and, if not, why not."""

import socket
import ssl
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import grpc
from grpc_health.v1 import health_pb2

from oddfellows.federation import transport
from oddfellows.federation.identity import Membership, load_membership
from oddfellows.federation.roster import ROSTER_FILE, Card, split_address
from oddfellows.mpc.errors import MemberError, OddfellowsError, RefusedError
from oddfellows.protos import node_pb2 as wire

PATIENCE_SECONDS = 4
_SHARE_ROSTER = f"give every member the same {ROSTER_FILE}, and restart the nodes"


def check_agreement(
    membership: Membership, other: str, version: int, roster_fingerprint: str
) -> None:
    me, roster = membership.identity.name, membership.roster
    if version != transport.VERSION:
        raise RefusedError(
            f"{other} speaks version {version} of the protocol, and {me} {transport.VERSION}",
            hint="install the same release of oddfellows at every member",
        )
    if roster_fingerprint != roster.fingerprint:
        raise RefusedError(
            f"{other} has a different roster from {me}'s ({roster.fingerprint[:16]})",
            hint=_SHARE_ROSTER,
        )


def ask(membership: Membership, peer: Card, *, onward: bool = False) -> wire.CheckReply:
    """Call a node's `Check`. Raise `grpc.RpcError` if it does not answer."""
    with transport.open_channel(membership.identity, peer) as channel:
        check = channel.unary_unary(
            transport.CHECK, wire.CheckRequest.SerializeToString, wire.CheckReply.FromString
        )
        return check(wire.CheckRequest(onward=onward), PATIENCE_SECONDS * (4 if onward else 1))


def try_nodes(membership: Membership, peers: Iterable[Card]) -> list[wire.Reach]:
    def attempt(peer: Card) -> wire.Reach:
        reach = wire.Reach(caller=membership.identity.name, callee=peer.name, address=peer.address)
        try:
            problem = _disagreement(membership, peer)
        except grpc.RpcError:
            problem = diagnose(membership, peer)
        if problem:
            reach.problem, reach.hint = problem.message, problem.hint
        return reach

    with ThreadPoolExecutor(len(membership.roster.members)) as threads:
        return list(threads.map(attempt, peers))


def diagnose(membership: Membership, peer: Card) -> OddfellowsError | None:
    """Find why a call failed, since gRPC gives one code for every cause. None if all is well."""
    me, where = membership.identity.name, f"{peer.name} at {peer.address}"
    for card in (membership.card, peer):
        if card.expires < datetime.now(UTC):
            return MemberError(
                f"{me} cannot call {where}: {card.name}'s certificate expired on "
                f"{card.expires:%Y-%m-%d}",
                hint=f"re-key {card.name}, and create the federation again with its new card",
            )
    try:
        shown = _certificate_at(peer.address)
    except OSError as error:
        return MemberError(
            f"{where} is unreachable: {_cause(error)}",
            hint=f"check that {peer.name}'s node is running, that `listen` in its party.toml is "
            "not a loopback address, and that no firewall blocks the port",
        )
    if shown != peer.der:
        return MemberError(
            f"{where} answers with a certificate that is not the one in {me}'s roster",
            hint=f"check the address; if {peer.name} has a new key, {_SHARE_ROSTER}",
        )
    try:
        return _disagreement(membership, peer)
    except grpc.RpcError as error:
        if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
            return MemberError(f"{where} does not answer", hint=f"look at {peer.name}'s log")
        return RefusedError(
            f"{where} turned {me} away: {me}'s certificate is not in its roster", hint=_SHARE_ROSTER
        )


def check_health(folder: Path, address: str | None = None) -> None:
    """Raise `MemberError` unless this folder's own node is serving, at `address` if given."""
    membership = load_membership(folder)
    card = replace(membership.card, address=address or membership.card.address)
    with transport.open_channel(membership.identity, card) as channel:
        check = channel.unary_unary(
            "/grpc.health.v1.Health/Check",
            health_pb2.HealthCheckRequest.SerializeToString,
            health_pb2.HealthCheckResponse.FromString,
        )
        try:
            status = check(health_pb2.HealthCheckRequest(), PATIENCE_SECONDS).status
        except grpc.RpcError:
            status = health_pb2.HealthCheckResponse.UNKNOWN
    if status != health_pb2.HealthCheckResponse.SERVING:
        raise MemberError(f"{card.name} is not serving at {card.address}", hint="look at its log")


def _disagreement(membership: Membership, peer: Card) -> OddfellowsError | None:
    reply = ask(membership, peer)
    try:
        where = f"{peer.name} at {peer.address}"
        check_agreement(membership, where, reply.version, reply.roster_fingerprint)
    except RefusedError as error:
        return error
    return None


def _certificate_at(address: str) -> bytes | None:
    """Look at the certificate that answers, without trusting it or sending anything."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_alpn_protocols(["h2"])
    with (
        socket.create_connection(split_address(address), PATIENCE_SECONDS) as plain,
        context.wrap_socket(plain) as secured,
    ):
        return secured.getpeercert(binary_form=True)


def _cause(error: OSError) -> str:
    match error:
        case socket.gaierror():
            return "its host name is unknown"
        case TimeoutError():
            return "it does not answer"
        case ssl.SSLError():
            return "what answers there is not a node"
    return (error.strerror or "the connection failed").lower()
