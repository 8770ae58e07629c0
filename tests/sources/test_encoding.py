"""The same value encodes alike from every type, and no cell makes an encoding fail."""

import datetime as dt
import hashlib
import math
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddfellows.algorithms.columns import Hashed, Listed, Ranged, Vector
from oddfellows.algorithms.encoding import codes, ids, numbers, vectors
from oddfellows.mpc.errors import InputError
from oddfellows.party.sources import Source, repeats
from oddfellows.party.sources.cleaning import Cleaner
from support.reading import job_of

DAYS = Ranged(range=["1930-01-01", "2024-12-31"])
MOMENTS = Ranged(range=["2020-01-01 00:00", "2024-01-01 00:00"])
TIMES = Ranged(range=["00:00", "23:59"])
THREES = [
    *(pa.array([3], kind) for kind in (pa.int8(), pa.uint64(), pa.float32(), pa.float64())),
    *(pa.array([text]) for text in ("3", " 3.0 ", "+3", "03", "3e0", "３", b"3")),
    pa.array([Decimal("3.00")]),
    pa.array(["3"], pa.large_string()).dictionary_encode(),
    pa.array(["3"], pa.string_view()),
    pa.array([3, 1, 2] * 400, pa.int8()),
]


@pytest.mark.parametrize("cells", THREES, ids=lambda cells: f"{cells.type} {cells[0]}")
def test_three_is_three_in_every_type(cells):
    assert codes(cells, Listed(values=[1, 3]))[0] == 1
    assert codes(cells, Listed(values=["1", "3"]))[0] == 1
    assert numbers(cells).values[0] == 3
    bucket = int.from_bytes(hashlib.sha256(b"3").digest()[:8]) % 4096
    assert codes(cells, Hashed(buckets=4096))[0] == bucket


def test_codes_follow_the_jobs_order_and_end_with_other_and_missing():
    cells = pa.array(["STRASSE", "b", " ", None, "c", "(missing)"])
    assert codes(cells, Listed(values=["b", "Straße"])).tolist() == [1, 0, 3, 3, 2, 2]


def test_codes_that_differ_only_as_text_stay_apart():
    column = Listed(values=["250.0", "250.00"])
    assert codes(pa.array(["250.00", "250.0", "250"]), column).tolist() == [1, 0, 2]


def test_ids_are_trimmed_text():
    assert ids(pa.array([" 007 ", None])).to_pylist() == ["007", ""]
    for cells in ([2**53], [2.0**53], [Decimal(2**53)]):
        assert ids(pa.array(cells)).to_pylist() == ["9007199254740992"]


def test_blanks_and_what_does_not_parse_are_told_apart():
    found = numbers(pa.array(["", None, "NaN", "?", "1_0", "1,234", "-inf", "1e999", "−1 000.5"]))
    assert found.missing.nonzero()[0].tolist() == [0, 1, 2]
    assert found.other.nonzero()[0].tolist() == [3, 4, 5]
    assert found.values[6:].tolist() == [-math.inf, math.inf, -1000.5]


@pytest.mark.parametrize("unit", [1e-9, 1, 1e12])
@pytest.mark.parametrize("scale", ["linear", "log"])
def test_any_unit_scales_onto_the_same_interval(unit, scale):
    column = Ranged(range=(0, 10 * unit), scale=scale)
    low, middle, high, above = column.scaled(np.array([0, 5, 10, 11]) * unit)
    assert 0 == low < middle < high == 1 < above
    assert column.unscaled(np.array([middle])) == pytest.approx(5 * unit, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    "cell",
    [
        *("1955-03-25", "1955/3/25", "19550325", "25.03.1955", "25.3.55", "25MAR1955"),
        *("March 25th, 1955", "Fri, 25 Mar 1955 23:59:59 GMT", "1955-03-26T01:00+02:00"),
        *(19550325, dt.date(1955, 3, 25), dt.datetime(1955, 3, 25, 18)),
    ],
    ids=str,
)
def test_a_date_in_any_spelling(cell):
    right = (dt.date(1955, 3, 25) - dt.date(1970, 1, 1)).days
    assert numbers(pa.array([cell]), DAYS).values.tolist() == [right]
    assert numbers(pa.array([str(cell), "?"]), DAYS).values[0] == right


@pytest.mark.parametrize("cell", ["03/04/2020", "2020-02-30", "2020-01-01 25:00", "45000", "9:00"])
def test_what_is_no_one_date_is_other(cell):
    assert numbers(pa.array([cell]), DAYS).other.all()


@pytest.mark.parametrize(
    "cell",
    ["0:30:00.5", "12:30:00,5 AM", "2020-01-01 01:30:00.500+01", dt.time(0, 30, 0, 500_000)],
    ids=str,
)
def test_a_time_of_day_in_any_spelling(cell):
    assert numbers(pa.array([cell]), TIMES).values.tolist() == [1800.5]


TEXTS = st.text("0123456789.,:-/+ eTpm[]\u0660\x00") | st.text(max_size=5)
TEXTS |= st.sampled_from(["2020-01-01", "2020-01-01T10", "0000-01-01", "-nan(ind)", "1", "1,5"])
COLUMNS = st.one_of(
    st.lists(st.none() | cells, max_size=8).map(pa.array)
    for cells in (
        TEXTS,
        st.binary(max_size=4),
        st.floats(),
        st.integers(-(2**63), 2**63 - 1),
        st.datetimes() | st.datetimes(max_value=dt.datetime(1900, 1, 1)),
        st.timedeltas(dt.timedelta(0), dt.timedelta(9)),
        st.lists(st.none() | st.floats(), max_size=3),
        st.lists(TEXTS, max_size=3),
        st.fixed_dictionaries({"a": st.booleans()}),
    )
)


@pytest.mark.parametrize(
    "column",
    [
        Listed(values=[1.5, "a"]),
        Listed(values=["2020-01-01"]),
        Hashed(buckets=3),
        Ranged(range=(0, 1)),
        DAYS,
        MOMENTS,
        TIMES,
        Vector(vector=2, range=(0, 1)),
    ],
)
@given(columns=st.lists(COLUMNS, min_size=4, max_size=4))
def test_a_cells_encoding_never_fails_and_depends_on_it_alone(column, columns):
    def encoded(cells):
        clean = Cleaner(column, Source(source="-"), {})
        clean.settle({})
        cells = clean(cells)
        if isinstance(column, Listed | Hashed):
            return codes(cells, column).tolist()
        found = vectors(cells, column) if isinstance(column, Vector) else numbers(cells, column)
        return list(zip(map(str, found.values.tolist()), found.other, strict=True))

    for cells in columns:
        assert encoded(cells) == [encoded(cells[at : at + 1])[0] for at in range(len(cells))]


@given(st.lists(st.text("ab", max_size=20), max_size=30))
def test_fingerprints_agree_just_where_ids_do(texts):
    hashes = repeats.fingerprints(pa.array(["-", *texts])[1:]).tolist()
    assert len(set(zip(texts, hashes, strict=True))) == len(set(texts)) == len(set(hashes))


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        ({"values": ["a", " A"]}, "are the same"),
        ({"values": [3, 3.0]}, "are the same"),
        ({"values": ["(other)"]}, "cannot be listed"),
        ({"values": [math.nan]}, "not text, a finite number"),
        ({"range": [1, 1]}, "from low to high"),
        ({"range": [0, math.inf]}, "two finite ends"),
        ({"range": [-1e308, 1e308]}, "two finite ends"),
        ({"range": ["01/02/2020", "01/03/2020"]}, "two numbers, dates or times"),
        ({"range": [0, 1], "step": 2}, "wider than the whole range"),
        ({"buckets": 0}, "greater than or equal to 1"),
        ({"taxonomy": [["a", "b"], ["b", "a"]]}, "cycle"),
        ({"taxonomy": [["a", "b"], ["a", "c"]]}, "two parents"),
    ],
)
def test_a_declaration_that_cannot_serve(column, cause):
    with pytest.raises(InputError, match=f"column 'x'.*{cause}"):
        job_of({"x": column})
