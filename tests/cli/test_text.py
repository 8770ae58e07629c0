"""Users' text stays text in a spreadsheet and in a terminal."""

import csv

import pyarrow as pa
import pytest

from oddfellows.cli.terminal import print_table
from oddfellows.spreadsheets import write_csv


@pytest.mark.parametrize(
    ("text", "written"),
    [
        *((text, f"'{text}") for text in ["=1+1", "+1", "-1+1", "@A1", "\t=1", "\r\n=1", "'=1"]),
        *((text, text) for text in ["-5", "-1.5e-3", "007", "a=b", "'t", 'a",=1', "a\n=1"]),
    ],
)
def test_only_a_formula_is_changed(tmp_path, text, written):
    batch = pa.record_batch({"id": [text], "score": [-2.5]})
    write_csv(tmp_path / "rows.csv", [batch, batch])
    with (tmp_path / "rows.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [["id", "score"], *[[written, "-2.5"]] * 2]


def test_a_cell_cannot_steer_the_terminal(capsys):
    print_table(["id"], [["[bold]a[/] :smile: \x1b[2J"]])
    assert capsys.readouterr().out.splitlines()[-1] == r"[bold]a[/] :smile: \x1b[2J"
