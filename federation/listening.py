"""A gRPC server that only members can call."""

from collections.abc import Mapping
from typing import Any

import grpc

from oddfellows.federation import transport
from oddfellows.federation.identity import Membership
from oddfellows.mpc.errors import InputError


def make_server(
    membership: Membership, address: str, methods: Mapping[str, grpc.RpcMethodHandler[Any, Any]]
) -> grpc.aio.Server:
    """Bind `address`, with a handler for each method's path. The caller starts the server."""
    server = grpc.aio.server(options=transport.SERVER_OPTIONS)
    for path, handler in methods.items():
        _, service, method = path.split("/")
        server.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler(service, {method: handler})]
        )
    try:
        server.add_secure_port(address, transport.server_credentials(membership))
    except RuntimeError:
        raise InputError(
            f"cannot listen on {address}: the port is taken, or the host is not this machine",
            hint="stop what is using it, or change `listen` in party.toml",
        ) from None
    return server
