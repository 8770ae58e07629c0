"""From a source to its parts. A reader's library is imported only when it is needed."""

import glob
from importlib import import_module
from pathlib import Path

from oddfellows.mpc.errors import TableError
from oddfellows.party.sources.parts import Part, Request, failing_as
lazy from oddfellows.party.sources import postgres

_READERS = {
    **dict.fromkeys((".parquet", ".parq", ".pq"), "parquet"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "excel"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".sqlite", ".sqlite3", ".db", ".db3"), "sqlite"),
}
_UNREAD = {".arff", ".zip", ".bz2", ".xz", ".zst", ".tar", ".pdf", ".xml", ".html", ".feather"}
_UNREAD |= {".sav", ".dta", ".sas7bdat", ".rds", ".orc", ".avro", ".npy", ".npz", ".pkl"}
_OWN_OPTIONS = {
    "text": {"encoding", "delimiter", "header", "footer"},
    "excel": {"sheet", "header", "footer"},
    "jsonl": {"encoding"},
    "parquet": set(),
    "sqlite": {"table"},
    "postgres": {"table", "password_env", "password_file"},
    "spark": {"spark", "delimiter"},
}
_FORMATS = "CSV, TSV, Parquet, Excel, JSON Lines, SQLite, PostgreSQL or Spark"


def open_parts(request: Request) -> list[Part]:
    scheme = request.source.scheme
    if scheme in ("postgresql", "postgres"):
        check_options(request, {"postgres"})
        return [postgres.open_part(request)]
    if scheme not in (None, "sqlite"):
        raise TableError(f"a {scheme}: source cannot be read here", hint=f"use {_FORMATS}")
    readers = {path: scheme or _reader(path) for path in _files(request)}
    check_options(request, set(readers.values()))
    return [
        import_module(f"{__package__}.{reader}").open_part(path, request)
        for path, reader in readers.items()
    ]


def check_options(request: Request, readers: set[str]) -> None:
    idle = set().union(*_OWN_OPTIONS.values()).difference(*map(_OWN_OPTIONS.__getitem__, readers))
    for option in sorted(idle):
        if getattr(request.source, option) not in (None, {}):
            raise TableError(f"`{option}` does not apply to this kind of source", hint="remove it")


def _reader(path: Path) -> str:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in _UNREAD:
        raise TableError(
            f"{path}: the {suffix[1:].upper()} format is not supported",
            hint="save the table as CSV or Parquet",
        )
    return _READERS.get(suffix, "text")


def _files(request: Request) -> list[Path]:
    """Find the file, the files of a folder, or those of a pattern. What exists is no pattern."""
    named = request.source.path
    path = Path.home() / named[2:] if named.startswith("~/") else request.folder / named
    with failing_as(f"cannot read {path}", "check the path", ValueError):
        if path.is_file():
            return [path]
        root = next(folder for folder in (path, *path.parents) if folder.is_dir())
        pattern = "*" if root == path else str(path.relative_to(root))
        found = [root / name for name in glob.glob(pattern, root_dir=root, recursive=True)]  # noqa: PTH207
        # Spark leaves `_SUCCESS` beside its files, and Excel a lock beside an open workbook.
        files = [f for f in found if f.is_file() and not f.name.startswith(("_SUCCESS", "~$"))]
    if not files:
        problem = "no file matches" if glob.escape(pattern) != pattern else "no such file:"
        raise TableError(f"{problem} {path}", hint="check the path")
    return sorted(files)
