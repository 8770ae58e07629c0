"""A member's key, made where it stays, and its place in the roster."""

import tempfile
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

import tomli_w
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from oddfellows.federation.roster import (
    FORMAT,
    ROSTER_FILE,
    Card,
    Role,
    Roster,
    check_member,
    load_roster,
    read_versioned,
    subject_of,
)
from oddfellows.mpc.errors import InputError

KEY_FILE = "identity.key"
LIFETIME = timedelta(days=5 * 365)
TLS_NAME = "member.oddfellows.invalid"
"""The host name in every certificate. Callers pin the certificate, so addresses may change."""


@dataclass(frozen=True)
class Identity:
    name: str
    certificate: str
    key: str = field(repr=False)


@dataclass(frozen=True)
class Membership:
    """An identity, and a roster that lists it."""

    identity: Identity
    roster: Roster

    @property
    def card(self) -> Card:
        return self.roster[self.identity.name]


def new_identity(name: str, expires: datetime | None = None) -> Identity:
    key = ec.generate_private_key(ec.SECP256R1())
    expires = expires or datetime.now(UTC) + LIFETIME
    certificate = (
        x509.CertificateBuilder()
        .subject_name(subject_of(name))
        .issuer_name(subject_of(name))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(expires - LIFETIME - timedelta(days=1))  # Clocks differ.
        .not_valid_after(expires)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(TLS_NAME)]), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return Identity(name, certificate.public_bytes(pem).decode(), secret.decode())


def create_identity(
    folder: Path, name: str, role: Role, address: str | None = None, *, replace: bool = False
) -> Card:
    """Write a new key, which only its owner can read, and the card to hand to the others."""
    check_member(name, role, address or "")
    if (folder / KEY_FILE).exists() and not replace:
        raise InputError(f"{folder} already holds a key", hint="choose another folder")
    identity = new_identity(name)
    card = Card(name, role, identity.certificate, address or "")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        save_identity(folder, identity)
        (folder / f"{name}.card").write_text(card.to_toml(), encoding="utf-8")
    except OSError as error:
        raise InputError(
            f"cannot write to {folder}: {error.strerror}", hint="choose another folder"
        ) from None
    return card


def save_identity(folder: Path, identity: Identity) -> None:
    # A temporary file is private from its first byte, and replaces an old key in one step.
    with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
        tomli_w.dump({"format": FORMAT, **asdict(identity)}, file, multiline_strings=True)
    Path(file.name).replace(folder / KEY_FILE)


def save_membership(folder: Path, membership: Membership) -> None:
    save_identity(folder, membership.identity)
    (folder / ROSTER_FILE).write_text(membership.roster.to_toml(), encoding="utf-8")


def load_identity(folder: Path) -> Identity:
    path = folder / KEY_FILE
    hint = "name the folder that `party init` or `coordinator init` made"
    try:
        identity = Identity(**read_versioned(path, "key", hint))
        key = serialization.load_pem_private_key(identity.key.encode(), None)
        certified = x509.load_pem_x509_certificate(identity.certificate.encode()).public_key()
        if key.public_key() == certified:
            return identity
    except AttributeError, TypeError, ValueError:
        pass
    raise InputError(f"the key {path} is damaged", hint="restore it from a backup, or re-key")


def load_membership(folder: Path) -> Membership:
    identity, roster = load_identity(folder), load_roster(folder)
    card = roster.holder_of(der_of(identity.certificate.encode()))
    if card is None or card.name != identity.name:
        raise InputError(
            f"{identity.name}'s certificate is not in the roster {folder / ROSTER_FILE}",
            hint=f"create the federation again with {identity.name}.card, and copy it to everyone",
        )
    return Membership(identity, roster)


def der_of(pem: bytes) -> bytes:
    return x509.load_pem_x509_certificate(pem).public_bytes(serialization.Encoding.DER)
