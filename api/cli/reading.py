"""`--read`: the reading options of party.toml, for sources that are named on the command line."""

import tomllib
from collections.abc import Collection, Sequence
from typing import Any

import click

from oddfellows.mpc.errors import InputError
lazy from oddfellows.algorithms.documents import build
lazy from oddfellows.party.sources import Source

EVERYONE = ""

read_option = click.option(
    "--read",
    "reading",
    metavar="KEY=VALUE",
    multiple=True,
    help="A reading option as in party.toml, such as encoding=windows-1252 or sheet=2024.",
)


def reading_options(
    options: Sequence[str], parties: Collection[str] = ()
) -> dict[str, dict[str, Any]]:
    """Each party's options, and those for `EVERYONE`. `NAME.KEY=VALUE` is for one party."""
    found: dict[str, dict[str, Any]] = {name: {} for name in (EVERYONE, *parties)}
    for option in options:
        setting, equals, text = option.partition("=")
        party, _, key = setting.strip().rpartition(".")
        if not equals or party not in found or key == "source":
            raise InputError(
                f"--read {option} is not a reading option",
                hint="write KEY=VALUE" + (", or NAME.KEY=VALUE for one party" if parties else ""),
            )
        found[party][key] = _value(text)
    return {party: found[EVERYONE] | own for party, own in found.items()}


def _value(text: str) -> object:
    """Lists and tables are written as in TOML. Anything else needs no quotes."""
    if not text.startswith(("[", "{", '"')):
        return text
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except ValueError:
        raise InputError(
            f"--read: {text} is not valid TOML", hint='write ["a", "b"] or { theirs = "ours" }'
        ) from None


def make_source(**settings: Any) -> Source:
    return build(Source, settings, "--read")
