"""An owner's calls to a server."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any

import grpc
from pydantic import ValidationError

from oddfellows.federation import transport
from oddfellows.federation.identity import Membership
from oddfellows.federation.reach import diagnose
from oddfellows.mpc.errors import InputError, MemberError, RefusedError
from oddfellows.party.outsourcing.messages import Kind, Reply, Request

_ERRORS = {error.exit_status: error for error in (InputError, RefusedError)}


@dataclass(frozen=True)
class Server:
    """One server, as the owner of a dataset reaches it."""

    membership: Membership
    name: str
    dataset: str

    def ask(self, kind: Kind, shares: Iterable[bytes] = (), **details: Any) -> Reply:
        membership, roster = self.membership, self.membership.roster
        if self.name not in roster.helpers:
            raise MemberError(f"{self.name} is no longer a helper in the roster")
        request = Request(
            protocol=transport.VERSION,
            roster=roster.fingerprint,
            kind=kind,
            dataset=self.dataset,
            **details,
        )
        card = roster[self.name]
        try:
            with transport.open_channel(membership.identity, card) as channel:
                call: Any = channel.stream_unary(transport.STORE)
                answer = call(chain([request.model_dump_json().encode()], shares))
            reply = Reply.model_validate_json(answer)
        except grpc.RpcError:
            gone = MemberError(f"{card.name} at {card.address} went away", hint="look at its log")
            raise diagnose(membership, card) or gone from None
        except ValidationError:
            raise MemberError(f"{card.name} broke the protocol: its reply is malformed") from None
        if failure := reply.failure:
            named = failure.message.startswith(f"{card.name} ")
            message = failure.message if named else f"{card.name}: {failure.message}"
            raise _ERRORS.get(failure.status, MemberError)(message, hint=failure.hint)
        return reply
