"""A job: the public question that the members agree to answer."""

import hashlib
import json
import math
from collections.abc import Mapping
from fractions import Fraction
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictFloat, StrictInt

from oddfellows.algorithms.columns import KINDS, Clustered, Column, Declaration, kind_of
from oddfellows.algorithms.documents import build, read_toml, refuse_oversized, suggest
from oddfellows.algorithms.rules import check_column_count, check_rules
from oddfellows.algorithms.taxonomy_file import read_pairs
from oddfellows.mpc.errors import InputError

Reveal = Literal["owner", "counts", "ids"]
Name = Annotated[str, Field(min_length=1, max_length=200)]


class Job(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, ser_json_inf_nan="constants")

    algorithm: str = "avf"
    partition: Literal["horizontal", "vertical", "outsourced"] = "horizontal"
    dataset: Name | None = None
    id: Name | None = None
    top: StrictInt = 10
    epsilon: StrictFloat | None = None
    cutoff: Literal["exact", "private", "site"] = "exact"
    reveal: Reveal = "owner"
    shuffle: Literal["fast", "paillier"] = "fast"
    seed: StrictInt = 0
    neighbours: StrictInt = 5
    asker: Name | None = None
    within: StrictFloat | None = None
    servers: tuple[Name, Name] | None = None
    columns: dict[str, Column]

    @property
    def counts_values(self) -> bool:
        """Whether the algorithm is a count-based detector."""
        return self.algorithm not in ("knn", "knn-query")

    @property
    def exact_epsilon(self) -> Fraction | None:
        """Epsilon as it was written, or None where there is no noise."""
        if self.epsilon is None or math.isinf(self.epsilon):
            return None
        return Fraction(str(self.epsilon))

    @property
    def table_columns(self) -> list[str]:
        """The columns that are read from tables, without `id`."""
        names: list[str] = []
        for name, column in self.columns.items():
            names += column.of if isinstance(column, Clustered) else [name]
        return list(dict.fromkeys(names))

    @property
    def named_columns(self) -> list[str]:
        """The `table_columns`, and then `id`."""
        return [*self.table_columns, *([self.id] if self.id else [])]

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()


JobSource = Job | Mapping[str, Any] | str | PathLike[str]


def load_job(source: JobSource) -> Job:
    """Read and check a job that the local user wrote. Taxonomy files are read into it."""
    if isinstance(source, Job):
        return parse_job(source.model_dump_json())
    if isinstance(source, Mapping):
        settings, where, folder = source, "the job", Path()
    else:
        path = Path(source)
        settings, where, folder = read_toml(path), str(path), path.parent
    job = _build_job(settings, where, folder)
    check_rules(job, where, written=settings.keys())
    refuse_oversized(len(job.model_dump_json().encode()), where)
    return job


def parse_job(text: str | bytes) -> Job:
    """Check a job that arrived as JSON. It can name no file."""
    refuse_oversized(len(text), "the job")
    try:
        settings = json.loads(text)
    except ValueError, RecursionError:
        settings = None
    if not isinstance(settings, dict):
        raise InputError("the job is not a JSON object")
    job = _build_job(settings, "the job", folder=None)
    check_rules(job, "the job", written=())
    return job


def _build_job(settings: Mapping[str, Any], where: str, folder: Path | None) -> Job:
    declared = settings.get("columns")
    if isinstance(declared, Mapping):
        check_column_count(len(declared), where)
        columns = {
            name: _build_column(name, declaration, f"{where}: column {name!r}", folder)
            for name, declaration in declared.items()
        }
        settings = {**settings, "columns": columns}
    return build(Job, settings, where)


def _build_column(name: str, declaration: object, where: str, folder: Path | None) -> Declaration:
    if isinstance(declaration, Declaration):
        return declaration
    if not isinstance(declaration, Mapping):
        raise InputError(
            f"{where} is not a declaration",
            hint=f"move `{name}` above [columns]"
            if name in Job.model_fields
            else f'write {name} = {{ values = ["a", "b"] }} or {name} = {{ range = [0, 100] }}',
        )
    if (kind := kind_of(declaration)) is None:
        raise InputError(
            f"{where} does not say what kind of column it is",
            hint=suggest(str(next(iter(declaration), "")), KINDS),
        )
    if isinstance(file := declaration.get("taxonomy"), str | PathLike):
        if folder is None:
            raise InputError(f"{where}: a job that is sent to a node cannot name a file")
        declaration = {**declaration, "taxonomy": read_pairs(folder / file)}
    return build(KINDS[kind], declaration, where)
