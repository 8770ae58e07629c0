"""`job init`: a job that suits some sample tables."""

import re
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import tomli_w

from oddfellows.algorithms import limits
from oddfellows.algorithms.encoding import ids
from oddfellows.algorithms.spelling import fold
from oddfellows.declaring import Declaration, declare
from oddfellows.mpc.errors import InputError
from oddfellows.party.sources import Source
from oddfellows.party.sources.sampling import Sample, sample

_NOTICE = """\
# This job is public: every member reads it. It was drafted from the samples' values, with ranges
# rounded outward and rare values left out, so share it only if they are public or made up.
"""
_ID_NAME = re.compile(r"(.*[\W_])?(id|key|uuid|no|nr|number|index)|id[\W_].*")
_LABELS = {"label", "outlier", "is_outlier", "anomaly", "is_anomaly"}
_ROWS_FOR_GRIDS = 1000


def draft_job(sources: Sequence[Source]) -> str:
    """Return the text of a job file."""
    samples = [sample(source, Path()) for source in sources]
    rows = sum(one.rows for one in samples)
    if not rows:
        raise InputError("the samples have no rows", hint="give a sample with some rows in it")
    holders: dict[str, list[tuple[str, pa.Array]]] = {}
    for one in samples:
        for name, cells in one.columns.items():
            holders.setdefault(fold(name), []).append((name, cells))
    shared = [key for key, held in holders.items() if len(held) == len(samples)]
    is_vertical = len(samples) > 1 and len(shared) == 1 < len(holders)
    key = _id_column({key: holders[key] for key in shared}, is_vertical)
    is_vertical = is_vertical and key is not None

    declared: dict[str, Declaration] = {}
    left_out: dict[str, str] = {}
    for folded, held in holders.items():
        if folded == key:
            continue
        found: Declaration | str
        if len(held) != (1 if is_vertical else len(samples)):
            found = f"only {len(held)} of the {len(samples)} samples hold it"
        elif folded in _LABELS:
            found = "it seems to mark known outliers; give it to `simulate --label`"
        elif len(declared) == limits.COLUMNS:
            found = f"a job has at most {limits.COLUMNS:,} columns"
        else:
            found = declare(pa.concat_arrays([cells for _, cells in held]))
        if isinstance(found, str):
            left_out[held[0][0]] = found
        else:
            declared[held[0][0]] = found
    if not declared:
        reasons = "; ".join(f"{name!r}: {why}" for name, why in list(left_out.items())[:3])
        raise InputError(
            f"no column of the samples suits a job ({reasons or 'there is only an id'})",
            hint="give samples with more rows, that share their columns or just an id",
        )
    settings = _settings(
        list(declared.values()), holders[key][0][0] if key else None, is_vertical, samples
    )
    lines = [f"{_key(name)} = {_inline(fields)}" for name, fields in declared.items()]
    lines += [f"# {_key(name)} is left out: {why}" for name, why in left_out.items()]
    return "\n".join([_NOTICE, *settings, "", "[columns]", *lines, ""])


def _id_column(shared: dict[str, list[tuple[str, pa.Array]]], joins: bool) -> str | None:
    """Choose a column that tells each sample's rows apart, and has the name or place of an id."""
    named = sorted(filter(_ID_NAME.fullmatch, shared), key=lambda key: key != "id")
    for key in [*named, *list(shared)[:1]]:
        columns = [ids(cells) for _, cells in shared[key]]
        if all(
            len(pc.unique(cells.filter(pc.not_equal(cells, "")))) == len(cells) for cells in columns
        ):
            texts = pa.concat_arrays(columns)
            if (
                joins
                or key in named
                or not pc.match_substring_regex(
                    texts, r"[.,:/]|^-?\d{1,3}$|^\d{4}-\d\d-"
                ).true_count
            ):
                return key
    return None


def _settings(
    columns: Sequence[Declaration], key: str | None, is_vertical: bool, samples: Sequence[Sample]
) -> list[str]:
    rows = sum(one.rows for one in samples)
    if any("vector" in column for column in columns):
        algorithm, why = "knn", "compares whole rows, which vectors need"
    elif not any("range" in column for column in columns):
        algorithm, why = "avf", "finds rows of rare values, which suits categories"
    elif len(columns) > 1 and rows >= _ROWS_FOR_GRIDS and not is_vertical:
        algorithm, why = "subspace", "finds rare combinations, which suits many rows of numbers"
    else:
        algorithm, why = (
            "hbos",
            "judges each column alone, which suits numbers in few rows or apart",
        )
    lines = [(f'algorithm = "{algorithm}"', why)]
    if is_vertical:
        lines.append(
            ('partition = "vertical"', "the samples hold different columns of the same rows")
        )
    lines.append(('dataset = "table"', "the name under which each site offers its table"))
    if key is not None:
        lines.append((f"id = {_value(key)}", "the column that names a row"))
    lines.append(("top = 10", "how many outliers to find"))
    if algorithm != "knn" and not is_vertical:
        lines.append(
            ("epsilon = 1.0", "the privacy cost: a smaller one is more private, and noisier")
        )
    return [f"{setting:<27} # {comment}" for setting, comment in lines]


def _inline(fields: Declaration) -> str:
    return "{ " + ", ".join(f"{key} = {_value(value)}" for key, value in fields.items()) + " }"


def _value(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    return tomli_w.dumps({"v": value}).removeprefix("v = ").rstrip("\n")


def _key(name: str) -> str:
    return tomli_w.dumps({name: 0}).removesuffix(" = 0\n")
