import stat
from dataclasses import replace

import pytest
from cryptography import x509

from oddfellows.federation.identity import KEY_FILE, create_identity, load_membership
from oddfellows.federation.roster import ROSTER_FILE, load_roster, make_roster, read_card
from oddfellows.mpc.errors import InputError


@pytest.fixture
def cards(tmp_path):
    return [
        create_identity(tmp_path / name, name, "party", f"{name}.example.org:7400")
        for name in ("north", "south", "east")
    ]


def test_a_key_is_p256_private_and_never_replaced_by_accident(tmp_path, cards):
    key = tmp_path / "north" / KEY_FILE
    before = key.read_bytes()
    with pytest.raises(InputError, match="already holds a key"):
        create_identity(key.parent, "north", "party", "north.example.org:7400")
    assert key.read_bytes() == before
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    assert x509.load_der_x509_certificate(cards[0].der).public_key().curve.name == "secp256r1"
    assert "PRIVATE" not in (key.parent / "north.card").read_text()
    assert read_card(key.parent / "north.card") == cards[0]


def test_the_fingerprint_covers_what_a_roster_says_and_not_how_it_was_saved(tmp_path, cards):
    roster = make_roster(cards)
    (tmp_path / ROSTER_FILE).write_text(roster.to_toml(), encoding="utf-8-sig", newline="\r\n")
    assert load_roster(tmp_path).fingerprint == roster.fingerprint
    others = [
        make_roster(cards, collusion=1),
        make_roster(cards[:2]),
        make_roster([*cards[:2], replace(cards[2], role="helper")]),
        make_roster([*cards[:2], replace(cards[2], address="elsewhere.example.org:1")]),
    ]
    assert len({other.fingerprint for other in [roster, *others]}) == 5
    assert roster.collusion == 2


def test_a_new_key_needs_a_new_roster(tmp_path, cards):
    folder = tmp_path / "north"
    (folder / ROSTER_FILE).write_text(make_roster(cards).to_toml())
    assert load_membership(folder).card == cards[0]
    create_identity(folder, "north", "party", cards[0].address, replace=True)
    with pytest.raises(InputError, match="not in the roster"):
        load_membership(folder)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("format = 1", "format = 2", "has format 2"),
        ("collusion = 2", "collusion = 0", "allow 1 to 2"),
        ("collusion = 2", "collusion = 3", "allow 1 to 2"),
        ('name = "north"', 'name = "west"', "made for another name"),
        ('name = "north"', 'name = "../north"', "cannot be a member's name"),
        ("south.example", "north.example", "2 members have the address"),
        (":7400", "", "is not an address"),
        ("MII", "???", "is not a roster"),
        ("[[members]]", "[[member]]", "is not a roster"),
    ],
)
def test_an_edited_roster_is_refused_with_the_cause(tmp_path, cards, old, new, cause):
    (tmp_path / ROSTER_FILE).write_text(make_roster(cards).to_toml().replace(old, new))
    with pytest.raises(InputError, match=cause):
        load_roster(tmp_path)
