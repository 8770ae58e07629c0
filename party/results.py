"""A site's own results: a folder for each job, which appears whole or not at all."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Literal

import pyarrow as pa
from pydantic import BaseModel, ConfigDict

from oddfellows.algorithms.job import Job
from oddfellows.algorithms.outcome import Kept
from oddfellows.algorithms.plan import Cost
from oddfellows.algorithms.table import Batches
from oddfellows.mpc.errors import InputError
from oddfellows.party.storage import StorageError, flush, load_versioned, writing

JOB_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")
UNFINISHED = ".unfinished"
SUMMARY = "result.json"
SCORES = "scores.arrow"
_RESTORE = "restore it from a backup"


class SiteResult(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, ser_json_inf_nan="constants")

    version: Literal[1] = 1
    job_id: str
    site: str
    asker: str
    finished: datetime
    job: Job
    cost: Cost
    disclosed: dict[str, tuple[str, ...]]
    kept: Kept
    seconds_by_phase: dict[str, float]
    bytes_by_phase: dict[str, int]


class Results:
    def __init__(self, folder: Path) -> None:
        self._folder = folder / "results"

    def save(self, result: SiteResult, scores: Batches | None) -> None:
        with writing("the result"), self._draft(result.job_id) as draft:
            (draft / SUMMARY).write_text(result.model_dump_json(), encoding="utf-8")
            if scores is not None:
                _write_scores(draft / SCORES, scores)

    @contextmanager
    def _draft(self, job_id: str) -> Iterator[Path]:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        draft = self._folder / f"{job_id}{UNFINISHED}"
        draft.mkdir()
        try:
            yield draft
            for path in [*draft.iterdir(), draft]:
                flush(path)
            draft.rename(self._folder / job_id)
            flush(self._folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def discard_unfinished(self) -> None:
        for draft in self._folder.glob(f"*{UNFINISHED}"):
            shutil.rmtree(draft)

    def job_ids(self) -> list[str]:
        """Oldest first."""
        paths = sorted(self._folder.glob(f"*/{SUMMARY}"), key=lambda path: path.stat().st_mtime_ns)
        return [path.parent.name for path in paths if JOB_ID.fullmatch(path.parent.name)]

    def load(self, job_id: str) -> SiteResult:
        path = self._folder / job_id / SUMMARY
        if not JOB_ID.fullmatch(job_id) or not path.is_file():
            raise InputError(
                f"{self._folder.parent} has no result for job {job_id!r}",
                hint=f"list its jobs with `oddfellows party results {self._folder.parent}`",
            )
        return load_versioned(SiteResult, path, str(path), _RESTORE)

    def scores(self, job_id: str) -> Batches | None:
        """Each row's `id` and `score`, where the job gave them."""
        path = self._folder / job_id / SCORES
        return _read_scores(path) if path.exists() else None


def _write_scores(path: Path, scores: Batches) -> None:
    no_rows = pa.record_batch({"id": pa.array([], pa.string()), "score": pa.array([], "float64")})
    first = next(scores, no_rows)
    with path.open("wb") as file, pa.ipc.new_file(file, first.schema) as writer:
        writer.write_batch(first)
        for batch in scores:
            writer.write_batch(batch)


def _read_scores(path: Path) -> Batches:
    try:
        with path.open("rb") as file, pa.ipc.open_file(file) as reader:
            yield from map(reader.get_batch, range(reader.num_record_batches))
    except pa.ArrowInvalid, OSError:
        raise StorageError(f"{path} is damaged", hint=_RESTORE) from None
