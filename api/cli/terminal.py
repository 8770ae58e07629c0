"""All that commands print. Results go to standard output, and the rest to standard error."""

import json
import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import click
lazy from rich import box
lazy from rich.console import Console
lazy from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
lazy from rich.table import Table
lazy from rich.text import Text

# Ids, values and other members' words must not steer the terminal.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_NUMBER = re.compile(r"[-0-9,.e+%*]*")


def inert(text: str) -> str:
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def say(text: str) -> None:
    """Tell the user something that is not a result."""
    click.echo(inert(text), err=True)


def show(text: str = "", *, bold: bool = False) -> None:
    lines = inert(text).split("\n")
    if sys.stdout.isatty():
        width = shutil.get_terminal_size().columns
        lines = [textwrap.fill(line, width, break_on_hyphens=False) for line in lines]
    click.secho("\n".join(lines), bold=bold or None)


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2, allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    cells = [list(map(inert, row)) for row in rows]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, name in enumerate(header):
        is_number = place > 0 and all(_NUMBER.fullmatch(row[place]) for row in cells)
        table.add_column(Text(name), justify="right" if is_number else "left", overflow="fold")
    for row in cells:
        table.add_row(*map(Text, row))
    # In a file or a pipe there is no edge to wrap at.
    console = Console(width=None if sys.stdout.isatty() else 10_000)
    with console.capture() as captured:
        console.print(table)
    click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()))


@contextmanager
def progress(first: str) -> Iterator[Callable[[str], None]]:
    """Yield a function that reports the next step: by a spinner, or by a line in a log."""
    if not sys.stderr.isatty():
        say(f"{first}...")
        yield lambda step: say(f"{step}...")
        return
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as spinner:
        task = spinner.add_task(first)
        yield lambda step: spinner.update(task, description=inert(step))
