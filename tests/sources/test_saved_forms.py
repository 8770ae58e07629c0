"""A file as people save it gives the clean file's result, or a message that names the cause."""

import csv
import datetime as dt
import io
import logging

import pytest

from oddfellows.mpc.errors import TableError
from oddfellows.party.sources import Source, check_dataset
from support.reading import VISIT_COLUMNS, VISITS, expected, job_of, read, rows_of

JOB = job_of(VISIT_COLUMNS, id="id")
CLEAN = expected(VISITS, JOB)
HEADER, *ROWS = rows_of(VISITS)


def saved(rows=ROWS, header=HEADER, cell=lambda cell: cell, **dialect):
    file = io.StringIO()
    writer = csv.writer(file, **{"lineterminator": "\n", **dialect})
    writer.writerows([header, *([None if c is None else cell(c) for c in row] for row in rows)])
    return file.getvalue()


def respelt(kind, spell, **dialect):
    return saved(cell=lambda cell: spell(cell) if type(cell) is kind else cell, **dialect)


def dated(day, clock=" %H:%M"):
    formats = {dt.date: day, dt.datetime: day + clock}
    return saved(cell=lambda c: c.strftime(formats[type(c)]) if type(c) in formats else c)


def german(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


FORMS = {
    "clean": saved(),
    "semicolons": saved(delimiter=";"),
    "tabs": saved(delimiter="\t"),
    "pipes": saved(delimiter="|"),
    "spaces": saved(delimiter=" ", quoting=csv.QUOTE_NONNUMERIC),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "space before quotes": saved(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "decimal commas": respelt(float, lambda x: str(x).replace(".", ","), delimiter=";"),
    "German thousands": respelt(float, german, delimiter=";"),
    "French thousands": respelt(float, lambda x: german(x).replace(".", "\u202f")),
    "English thousands": respelt(float, "{:,.2f}".format),
    "exponents": respelt(float, "{:E}".format),
    "byte-order mark": saved().encode("utf-8-sig"),
    "UTF-16": saved(delimiter="\t").encode("utf-16"),
    "UTF-16, big-endian": ("\ufeff" + saved()).encode("utf-16-be"),
    "CRLF": saved(lineterminator="\r\n"),
    "CR": saved(lineterminator="\r", quoting=csv.QUOTE_ALL),
    "no last line end": saved().rstrip(),
    "spaces around": saved(header=[f" {name} " for name in HEADER], cell=" {}\u00a0".format),
    "upper case": saved().upper(),
    "decomposed accents": saved().replace("é", "e\u0301"),
    "blank rows": saved([[], *ROWS[:9], [""] * 8, [" "], *ROWS[9:], [], [""] * 8]),
    "rows of commas": saved([*ROWS[:9], [""] * 8, *ROWS[9:], [""] * 8]),
    "empty columns": saved([["", *row, "", ""] for row in ROWS], ["", *HEADER, "", ""]),
    "a comma ends each row": saved([[*row, ""] for row in ROWS]),
    "a comma ends the header": saved(header=[*HEADER, ""]),
    "title": 'Ward\n"Visits, 2023\nas exported"\n\n' + saved(),
    "title with cells": "Visits,,,,,,,\nward,all,,,,,,\n" + saved(),
    "separator line": "sep=;\n" + saved(delimiter=";"),
    "header repeated": saved([*ROWS[:30], HEADER, *ROWS[30:]]),
    "columns reversed": saved([row[::-1] for row in ROWS], HEADER[::-1]),
    "3.0 for 3": respelt(int, lambda n: float(n) if n < 100 else n),
    "3,0 for 3": respelt(int, lambda n: f"{n},0" if n < 100 else n),
    "1 for true": respelt(bool, int),
    "day first": dated("%d/%m/%Y"),
    "month first": dated("%m/%d/%Y", " %I:%M:%S %p"),
    "short years": dated("%d/%m/%y"),
    "dotted dates": dated("%d.%m.%Y"),
    "month names": dated("%d-%b-%y"),
    "long dates": dated("%A, %B %d, %Y"),
    "ISO with a zone": dated("%Y-%m-%d", "T%H:%M:%S.000Z"),
}


def file_of(tmp_path, content, name="table.csv"):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_result(form, tmp_path):
    path = file_of(tmp_path, FORMS[form])
    assert read(path, JOB) == CLEAN
    assert read(path, JOB, strict=False) == CLEAN
    check_dataset(Source(source=str(path)), HEADER, folder=tmp_path)


AMBIGUOUS = {
    "encoding": (saved().encode("cp1252"), "not UTF-8", {"encoding": "windows-1252"}),
    "unmarked UTF-16": (saved().encode("utf-16-le"), "not UTF-8", {"encoding": "utf-16-le"}),
    "totals": (saved([*ROWS, ["Total", "", "", "", 9e4, "", "", ""]]), "totals row", {"footer": 1}),
    "note": (saved([*ROWS, [], ["Source: the ward book"], ["1"]]), "a note", {"footer": 2}),
    "no header": (saved(ROWS[1:], ROWS[0]), "no header", {"header": HEADER}),
    "separator": (saved(delimiter="~"), "no header", {"delimiter": "~"}),
    "other name": (
        saved().replace("cost", "Costs"),
        "no column 'cost'",
        {"rename": {"costs": "cost"}},
    ),
    "other codes": (
        respelt(bool, lambda truth: "ja" if truth else "nein"),
        "column 'urgent': 60 of 60 values are not among .* such as 'ja', 'nein'",
        {"recode": {"urgent": {"Ja": True, "Nein": False}}},
    ),
}


@pytest.mark.parametrize("form", AMBIGUOUS)
def test_a_message_names_the_cause_and_the_setting_that_settles_it(form, tmp_path):
    content, cause, options = AMBIGUOUS[form]
    path = file_of(tmp_path, content)
    with pytest.raises(TableError, match=cause) as refusal:
        read(path, JOB)
    assert f"`{next(iter(options))}" in refusal.value.hint
    assert read(path, JOB, **options) == CLEAN


NUMBERS = job_of({"x": {"range": [0, 1e7]}})
DAYS = job_of({"x": {"range": ["1970-01-01", "1971-01-01"]}})


@pytest.mark.parametrize(
    ("job", "cells", "options", "right"),
    [
        (NUMBERS, ["1,234", "7"], {"decimal": ","}, [1.234, 7.0]),
        (NUMBERS, ["1,234", "7"], {"decimal": "."}, [1234.0, 7.0]),
        (NUMBERS, ["1.234", "7,5"], {"decimal": ","}, [1234.0, 7.5]),
        (NUMBERS, ["1,234", "7,5", "2.5"], {"decimal": ","}, [1.234, 7.5, 2.5]),
        (DAYS, ["01/02/1970"], {"dates": "day-first"}, [31.0]),
        (DAYS, ["01/02/1970"], {"dates": "month-first"}, [1.0]),
        (DAYS, ["01/02/1970", "01/13/1970", "1/1/70"], None, [1.0, 12.0, 0.0]),
        (NUMBERS, ["1,234", "7,5"], None, [1.234, 7.5]),
        (NUMBERS, ["1,234", "7.5", "1,234,567"], None, [1234.0, 7.5, 1234567.0]),
    ],
)
def test_a_cell_with_two_readings_needs_a_setting_or_clear_neighbours(
    job, cells, options, right, tmp_path
):
    path = file_of(tmp_path, "\n".join(["x", *cells]))
    if options:
        with pytest.raises(TableError, match=f"{cells[0]}' is ambiguous"):
            read(path, job)
        with pytest.raises(TableError, match="is ambiguous"):
            check_dataset(Source(source=str(path)), ["x"], folder=tmp_path)
    assert read(path, job, **options or {})["x"] == list(map(str, right))


def test_dates_in_both_orders_are_an_error(tmp_path):
    path = file_of(tmp_path, "x\n01/02/1970\n13/01/1970\n01/13/1970\n")
    with pytest.raises(TableError, match="the day or the month"):
        read(path, DAYS)
    assert read(path, DAYS, strict=False)["x"] == ["(other)", "12.0", "12.0"]


LETTERS = job_of({"a": {"values": ["x", "total"]}, "b": {"range": [0, 9]}}, id="id")
FAULTS = {
    "extra value": (b"id,a,b\n1,x,1\n2,x,1,5\n", "line 3: 4 values under 3 names"),
    "open quote": (b'id,a,b\n1,"x,1\n2,x,1\n', "line 2: a quote never ends"),
    "open last quote": (b'id,a,b\n1,x,"1\n2,x,1\n', "line 2: a quote never ends"),
    "bad bytes": (b"id,a,b\n1,x,1\n2,\xff,\xfe\n", "column 'a'.* is not UTF-8"),
    "code fence": (b"```\nid,a,b\n1,\0,1\n2,x,1\n```\n", "end with a note: row 5"),
    "bad id": (b"id,a,b\n\xff,x,1\n", "column 'id'.* is not UTF-8"),
    "repeated id": (
        b"id,a,b\n7,x,1\n\n007,x,1\n 7 ,x,1\n",
        "'7' is repeated, in line 2 and line 5",
    ),
    "blank id": (b"id,a,b\n1,x,1\n ,x,1\n", "line 3: the id 'id' is blank"),
    "units": (
        b"id,a,b\n1,x,3 kg\n2,x,\n",
        "1 of 1 values are not numbers from 0 to 9, such as '3 kg'",
    ),
    "scale": (b"id,a,b\n1,x,3000\n", "not numbers from 0 to 9, such as '3000'"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_row_stops_a_check_but_never_an_accepted_job(fault, tmp_path):
    content, cause = FAULTS[fault]
    path = file_of(tmp_path, content)
    with pytest.raises(TableError, match=cause):
        read(path, LETTERS)
    assert read(path, LETTERS, strict=False)["id"]


def test_a_nodes_log_names_faults_but_holds_no_cell(tmp_path, caplog):
    path = file_of(tmp_path, b'id,a,b\n1,MARK\xff,1\n2,x,"7,777"\nTotal MARK,,1\n')
    with caplog.at_level(logging.WARNING):
        read(path, LETTERS, strict=False)
    with pytest.raises(TableError) as at_start:
        check_dataset(Source(source=str(file_of(tmp_path, "MARK,x,1\n"))), ["a"], folder=tmp_path)
    log = caplog.text + str(at_start.value)
    assert all(cause in log for cause in ("not UTF-8", "ambiguous", "totals row", "no header"))
    assert "MARK" not in log
    assert "7,777" not in log


@pytest.mark.parametrize(
    ("content", "cause"),
    [("", "is empty"), ("id,a,b,A\n", "columns 2 and 4 are both 'a'"), ("id,a\n", "no column 'b'")],
)
def test_a_header_that_does_not_serve(content, cause, tmp_path):
    with pytest.raises(TableError, match=cause):
        read(file_of(tmp_path, content), LETTERS)


def test_a_header_alone_is_a_table_of_no_rows(tmp_path):
    assert read(file_of(tmp_path, "id,a,b\n"), LETTERS) == {"id": [], "a": [], "b": []}


def test_total_is_a_value_where_other_rows_hold_it(tmp_path):
    path = file_of(tmp_path, "a,b,id\ntotal,1,1\nx,1,2\ntotal,1,3\n")
    assert read(path, LETTERS)["a"] == ["total", "x", "total"]


def test_a_row_that_is_blank_only_in_the_jobs_columns_counts(tmp_path):
    path = file_of(tmp_path, "p,x,q,r\n,1,,\n,,kept,\n,,,\n,2,,\n")
    assert read(path, NUMBERS) == {"id": ["1", "2", "3"], "x": ["1.0", "(missing)", "2.0"]}


def test_a_short_row_far_down_loses_and_repeats_nothing(tmp_path):
    lines = [f"{row},x,1" if row % 50_000 else "" for row in range(1, 400_000)]
    lines[300_000] = "short,x"
    path = file_of(tmp_path, "\n".join(["id,a,b", *lines]))
    found = read(path, job_of({"a": {"values": ["x"]}}, id="id"))
    assert found["id"] == [line.partition(",")[0] for line in lines if line]


@pytest.mark.parametrize("others", [["2,5", "1,250"], ["2,5", *["1"] * 300_000, "1,250"]])
def test_no_job_can_make_one_row_decide_how_others_are_read(tmp_path, others):
    job = job_of({"x": {"values": ["2,5", 1.25, 1]}}, id="id")

    def encodings(cells):
        path = file_of(tmp_path, "id;x\n" + "".join(f"{n};{c}\n" for n, c in enumerate(cells)))
        check_dataset(Source(source=str(path)), ["id", "x"], folder=tmp_path)
        return read(path, job, strict=False)["x"]

    assert encodings(["7,5", *others])[1:] == encodings(others)
    assert encodings(others)[-1] == "1.25"


@pytest.mark.parametrize("cells", [["25/03/2020", "1,250"], ["2,5", *["1"] * 300_000, "01/04/20"]])
def test_a_node_checks_each_column_both_as_dates_and_as_numbers(tmp_path, cells):
    path = file_of(tmp_path, "x;y\n" + "".join(f"{cell};a\n" for cell in cells))
    with pytest.raises(TableError, match="is ambiguous"):
        check_dataset(Source(source=str(path)), ["x", "y"], folder=tmp_path)
