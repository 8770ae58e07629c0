"""gRPC under mutual TLS: credentials, settings and methods, for both ends in one place."""

import os
from typing import Any

import grpc

from oddfellows.federation.identity import TLS_NAME, Identity, Membership, der_of
from oddfellows.federation.roster import Card, Roster

VERSION = 1
"""Of all that members say to each other, protocols included. They must agree on it."""

RUN = "/oddfellows.Node/Run"
CHECK = "/oddfellows.Node/Check"
TALK = "/oddfellows.Link/Talk"
STORE = "/oddfellows.Server/Store"

SILENCE_SECONDS = float(os.environ.get("ODDFELLOWS_SILENCE_SECONDS", 60))
HEARTBEAT_SECONDS = SILENCE_SECONDS / 12
MESSAGE_BYTES = 64 << 20
"""Room for the largest job, or all its counts. Arrays go in far smaller frames."""

Options = list[tuple[str, Any]]

_HEARTBEAT_MS = int(1000 * HEARTBEAT_SECONDS)
_PATIENCE_MS = int(1000 * SILENCE_SECONDS) - _HEARTBEAT_MS

# Heartbeats are HTTP/2 pings. gRPC's own threads answer them, so a node that computes is never
# taken for dead, and a frozen or cut-off one always is.
_BOTH_ENDS: Options = [
    ("grpc.keepalive_time_ms", _HEARTBEAT_MS),
    ("grpc.keepalive_timeout_ms", _PATIENCE_MS),
    ("grpc.http2.ping_timeout_ms", _PATIENCE_MS),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.http2.lookahead_bytes", 8 << 20),
    ("grpc.max_receive_message_length", MESSAGE_BYTES),
    ("grpc.enable_channelz", 0),
]
SERVER_OPTIONS: Options = [
    *_BOTH_ENDS,
    ("grpc.so_reuseport", 0),
    ("grpc.http2.min_ping_interval_without_data_ms", _HEARTBEAT_MS // 2),
    ("grpc.max_concurrent_streams", 16),
]
CHANNEL_OPTIONS: Options = [
    *_BOTH_ENDS,
    ("grpc.ssl_target_name_override", TLS_NAME),
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    ("grpc.service_config_disable_resolution", 1),
    ("grpc.use_local_subchannel_pool", 1),  # A new channel does not inherit an old back-off.
    ("grpc.client_idle_timeout_ms", 2**31 - 1),
    ("grpc.min_reconnect_backoff_ms", 20_000),  # Time to connect.
]


def server_credentials(membership: Membership) -> grpc.ServerCredentials:
    me = membership.identity
    trusted = "\n".join(card.certificate for card in membership.roster.members)
    return grpc.ssl_server_credentials(
        [(me.key.encode(), me.certificate.encode())], trusted.encode(), require_client_auth=True
    )


def channel_credentials(me: Identity, peer: Card) -> grpc.ChannelCredentials:
    """Trust this one peer's certificate, so that no other member can answer in its place."""
    return grpc.ssl_channel_credentials(
        peer.certificate.encode(), me.key.encode(), me.certificate.encode()
    )


def target_of(peer: Card) -> str:
    # Without a scheme, a host named like one, such as "unix", would be taken for it.
    return f"dns:///{peer.address}"


def open_channel(me: Identity, peer: Card) -> grpc.Channel:
    return grpc.secure_channel(target_of(peer), channel_credentials(me, peer), CHANNEL_OPTIONS)


def caller_of(context: grpc.aio.ServicerContext[Any, Any], roster: Roster) -> Card | None:
    """Return the member with exactly the caller's certificate.

    The handshake alone also admits any certificate that a member has signed, under any name.
    """
    (pem,) = context.auth_context()["x509_pem_cert"]
    return roster.holder_of(der_of(pem))
