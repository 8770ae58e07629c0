"""The roster: who is in the federation, by certificate. There is no other authority."""

import hashlib
import json
import re
import tomllib
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, get_args

import tomli_w
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from oddfellows.mpc.errors import InputError

FORMAT = 1
ROSTER_FILE = "federation.toml"
Role = Literal["party", "helper", "coordinator"]

_FILE_BYTES = 1 << 20
_NAME_BYTES = 64  # The most that a certificate's common name holds.
_ADDRESS = re.compile(r"(?P<host>\[[0-9A-Fa-f:.]+\]|[\w.-]+):(?P<port>[0-9]{1,5})", re.ASCII)


@dataclass(frozen=True)
class Card:
    """All that a member tells the others about itself."""

    name: str
    role: Role
    certificate: str
    address: str = ""
    """Where the others reach it. Nobody calls a coordinator."""

    def __post_init__(self) -> None:
        check_member(self.name, self.role, self.address)
        if self._parsed.subject != subject_of(self.name):
            raise InputError(
                f"the certificate on {self.name}'s card was made for another name",
                hint=f"ask {self.name} for its card again, and do not edit it",
            )

    @property
    def _parsed(self) -> x509.Certificate:
        return x509.load_pem_x509_certificate(self.certificate.encode())

    @cached_property
    def der(self) -> bytes:
        """The exact bytes by which the member is known."""
        return self._parsed.public_bytes(Encoding.DER)

    @property
    def expires(self) -> datetime:
        return self._parsed.not_valid_after_utc

    def to_toml(self) -> str:
        return tomli_w.dumps({"format": FORMAT, **asdict(self)}, multiline_strings=True)


@dataclass(frozen=True)
class Roster:
    members: tuple[Card, ...]
    collusion: int
    """How many nodes may pool what they see, and still learn nothing more."""

    def __post_init__(self) -> None:
        for name, count in Counter(card.name.casefold() for card in self.members).items():
            if count > 1:
                raise InputError(f"{count} members are named {name}", hint="list each card once")
        for address, count in Counter(card.address for card in self.nodes).items():
            if count > 1:
                raise InputError(
                    f"{count} members have the address {address}", hint="give each its own port"
                )
        if not self.parties:
            raise InputError("no member is a party", hint="add at least one party with data")
        most = len(self.nodes) - 1
        least = min(1, most)
        if type(self.collusion) is not int or not least <= self.collusion <= most:
            raise InputError(
                f"collusion is {self.collusion!r}, and {most + 1} node(s) allow {least} to {most}",
                hint="leave it out to withstand every node but one",
            )

    def __getitem__(self, name: str) -> Card:
        return {card.name: card for card in self.members}[name]

    @property
    def nodes(self) -> tuple[Card, ...]:
        return tuple(card for card in self.members if card.role != "coordinator")

    @property
    def parties(self) -> tuple[str, ...]:
        return tuple(card.name for card in self.members if card.role == "party")

    @property
    def helpers(self) -> tuple[str, ...]:
        return tuple(card.name for card in self.members if card.role == "helper")

    @cached_property
    def fingerprint(self) -> str:
        """A digest of all that the roster says, whatever its layout or line endings."""
        cards = [[card.name, card.role, card.address, card.der.hex()] for card in self.members]
        return hashlib.sha256(json.dumps([FORMAT, self.collusion, cards]).encode()).hexdigest()

    def holder_of(self, der: bytes) -> Card | None:
        return next((card for card in self.members if card.der == der), None)

    def to_toml(self) -> str:
        members = [asdict(card) for card in self.members]
        return tomli_w.dumps(
            {"format": FORMAT, "collusion": self.collusion, "members": members},
            multiline_strings=True,
        )


def make_roster(cards: Iterable[Card], collusion: int | None = None) -> Roster:
    members = tuple(cards)
    if collusion is None:
        collusion = sum(card.role != "coordinator" for card in members) - 1
    return Roster(members, collusion)


def load_roster(folder: Path) -> Roster:
    path = folder / ROSTER_FILE
    hint = "copy in the file that `oddfellows federation create` wrote"
    fields = read_versioned(path, "roster", hint)
    try:
        return Roster(tuple(Card(**card) for card in fields.pop("members")), **fields)
    except AttributeError, KeyError, TypeError, ValueError:
        raise InputError(f"{path} is not a roster", hint=hint) from None


def read_card(path: Path) -> Card:
    hint = "use the NAME.card that `party init` or `coordinator init` wrote"
    try:
        return Card(**read_versioned(path, "card", hint))
    except AttributeError, TypeError, ValueError:
        raise InputError(f"{path} is not a card", hint=hint) from None


def read_versioned(path: Path, kind: str, hint: str) -> dict[str, Any]:
    """Return the fields of a TOML file in this version's format."""
    try:
        with path.open("rb") as file:
            fields = tomllib.loads(file.read(_FILE_BYTES).decode("utf-8-sig"))
        version = fields.pop("format")
    except OSError as error:
        raise InputError(f"cannot read the {kind} {path}: {error.strerror}", hint=hint) from None
    except KeyError, ValueError:
        raise InputError(f"{path} is not a {kind}", hint=hint) from None
    if version != FORMAT:
        raise InputError(
            f"{path} has format {version!r}, and this version reads format {FORMAT}",
            hint="install the version of oddfellows that wrote it",
        )
    return fields


def check_member(name: str, role: Role, address: str) -> None:
    is_word = isinstance(name, str) and re.fullmatch(r"\w[\w.-]*", name)
    if not is_word or len(name.encode()) > _NAME_BYTES:
        raise InputError(
            f"{name!r} cannot be a member's name",
            hint=f"use up to {_NAME_BYTES} letters, digits, dots, dashes and underscores",
        )
    if role not in get_args(Role):
        raise InputError(f"{role!r} is not a role", hint="use party, helper or coordinator")
    if role == "coordinator":
        return
    if name.casefold() == "coordinator":
        raise InputError(f"a {role} cannot be named {name}", hint="choose another name")
    split_address(address)


def split_address(address: str) -> tuple[str, int]:
    match = _ADDRESS.fullmatch(address)
    if not match or not 0 < int(match["port"]) < 1 << 16:
        raise InputError(
            f"{address!r} is not an address", hint="write HOST:PORT, such as node.example.org:7400"
        )
    return match["host"].strip("[]"), int(match["port"])


def subject_of(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
