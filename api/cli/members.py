"""Making members, and joining them in a federation."""

from pathlib import Path

import click

from oddfellows.cli.options import PATH, collusion_option, folder_argument, json_option
from oddfellows.cli.terminal import print_json, print_table, say
from oddfellows.mpc.errors import MemberError
lazy from oddfellows.coordinator.check import check_federation
lazy from oddfellows.federation.identity import create_identity, load_membership
lazy from oddfellows.federation.roster import make_roster, read_card, split_address
lazy from oddfellows.party.config import FILE, SiteConfig
lazy from oddfellows.party.site import Site, create_site, refuse_existing_site

name_option = click.option("--name", required=True, help="How the other members know this one.")


@click.command("init")
@folder_argument
@name_option
@click.option("--address", metavar="HOST:PORT", required=True, help="Where the others reach it.")
@click.option("--listen", metavar="HOST:PORT", help="Where it listens, if that differs.")
@click.option("--helper", is_flag=True, help="A node with no data: a dealer, or a server.")
def party_init(folder: Path, name: str, address: str, listen: str | None, helper: bool) -> None:
    """Make a site's folder: party.toml, a key, a ledger, and a card for the others."""
    split_address(listen or address)
    refuse_existing_site(folder)
    create_identity(folder, name, "helper" if helper else "party", address)
    create_site(folder, SiteConfig(name=name, address=address, listen=listen, helper=helper))
    _say_where_card_goes(folder, name)
    if not helper:
        say(f"Offer a dataset in {folder / FILE}. Until then nothing is allowed.")


@click.command("rekey")
@folder_argument
def party_rekey(folder: Path) -> None:
    """Replace the key and the card, and keep the ledger and results."""
    site = Site(folder)
    address, helper = site.config.address, site.config.helper
    with site.owned():
        create_identity(folder, site.name, "helper" if helper else "party", address, replace=True)
    _say_where_card_goes(folder, site.name)


@click.group()
def coordinator() -> None:
    """Make the member that launches jobs."""


@coordinator.command("init")
@folder_argument
@name_option
def coordinator_init(folder: Path, name: str) -> None:
    """Make a coordinator's folder: a key, and a card for the others."""
    create_identity(folder, name, "coordinator")
    _say_where_card_goes(folder, name)


def _say_where_card_goes(folder: Path, name: str) -> None:
    card = folder / f"{name}.card"
    say(f"Made {name}'s key. Send {card} to whoever runs `oddfellows federation create`.")


@click.group()
def federation() -> None:
    """Join members in a roster, and test their links."""


@federation.command()
@click.argument("cards", metavar="CARD...", nargs=-1, required=True, type=PATH)
@collusion_option
def create(cards: tuple[Path, ...], collusion: int | None) -> None:
    """Print the roster, which each member keeps in its folder as federation.toml."""
    roster = make_roster(map(read_card, cards), collusion)
    click.echo(roster.to_toml(), nl=False)
    say(f"Fingerprint: {roster.fingerprint}")
    say("Each site should compare its own, from `oddfellows federation show DIR`, with the others.")


@federation.command("show")
@folder_argument
def show_roster(folder: Path) -> None:
    """List a roster's members, and print its fingerprint."""
    roster = load_membership(folder).roster
    rows = [[c.name, c.role, c.address, f"{c.expires:%Y-%m-%d}"] for c in roster.members]
    print_table(["member", "role", "address", "key expires"], rows)
    click.echo(f"\nCollusion: {roster.collusion}\nFingerprint: {roster.fingerprint}")


@federation.command()
@folder_argument
@json_option
def check(folder: Path, as_json: bool) -> None:
    """Show who can reach whom, and why not."""
    links = check_federation(folder)
    if as_json:
        names = ("caller", "callee", "address", "problem", "hint")
        print_json({"links": [{name: getattr(link, name) for name in names} for link in links]})
    else:
        rows = [[link.caller, link.callee, link.address, link.problem or "ok"] for link in links]
        print_table(["from", "to", "address", "link"], rows)
    if broken := {link.problem: link.hint for link in links if link.problem}:
        raise MemberError("\n".join(broken), hint="\n".join(dict.fromkeys(broken.values())))
