"""Members who all live on this machine."""

import socket
from collections.abc import Sequence

from oddfellows.federation.identity import Membership, new_identity
from oddfellows.federation.roster import Card, Role, check_member, make_roster

HOST = "127.0.0.1"


def local_federation(
    parties: Sequence[str], helpers: Sequence[str] = (), collusion: int | None = None
) -> dict[str, Membership]:
    """Make keys and a roster for these nodes, and for a coordinator named "coordinator"."""
    roles: list[tuple[str, Role]] = [(name, "party") for name in parties]
    roles += [(name, "helper") for name in helpers]
    roles.append(("coordinator", "coordinator"))
    identities, cards = [], []
    for name, role in roles:
        address = "" if role == "coordinator" else free_address()
        check_member(name, role, address)
        identities.append(new_identity(name))
        cards.append(Card(name, role, identities[-1].certificate, address))
    roster = make_roster(cards, collusion)
    return {identity.name: Membership(identity, roster) for identity in identities}


def free_address() -> str:
    """Leave a port in TIME_WAIT: a server can take it, but the system gives it to nobody else."""
    with socket.create_server((HOST, 0)) as server, socket.create_connection(server.getsockname()):
        server.accept()[0].close()
        return f"{HOST}:{server.getsockname()[1]}"
