"""What each dataset has spent, for good, in exact rationals.

A cost is first held, in memory, so that racing jobs cannot overspend and a crash frees it. It is
then committed to SQLite, and never refunded.
"""

import hashlib
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory

from oddfellows.algorithms.plan import Cost
from oddfellows.mpc.errors import RefusedError
from oddfellows.party.storage import StorageError, flush, writing

FILE = "ledger.sqlite"
VERSION = 1

SCHEMA = f"""
BEGIN;
CREATE TABLE jobs (id TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE spent (
    account TEXT PRIMARY KEY, epsilon TEXT, delta TEXT, exact_jobs INTEGER, queries INTEGER
) WITHOUT ROWID;
CREATE TABLE approvals (digest TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE audit_head (number INTEGER, hash TEXT);
INSERT INTO audit_head VALUES (0, '');
CREATE TABLE seal (digest TEXT);
PRAGMA user_version = {VERSION};
COMMIT;
"""

RESTORE = "stop the node, and rebuild the ledger from the audit log: `oddfellows party recover DIR`"


@dataclass(frozen=True)
class Hold:
    """A cost that is set aside for a job."""

    account: str
    """Whose budget pays: a dataset's name."""
    cost: Cost
    approval: str | None = None
    """The digest whose approval the job uses up."""


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE
        self._holds: dict[str, list[Hold]] = {}
        self._lock = threading.RLock()

    def create(self) -> None:
        self.path.touch(mode=0o600, exist_ok=False)
        with closing(sqlite3.connect(self.path)) as database:
            database.executescript(SCHEMA)
            _seal(database)
            database.commit()

    def rebuild(self, job_ids: Iterable[str], spent: Iterable[Hold], head: tuple[int, str]) -> None:
        """Replace the ledger, in one step, with one that holds just this."""
        with writing("the ledger"), TemporaryDirectory(dir=self.path.parent) as scratch:
            draft = Ledger(Path(scratch))
            draft.create()
            with draft.transaction() as database:
                database.executemany("INSERT INTO jobs VALUES (?)", zip(set(job_ids)))
                for hold in spent:
                    _spend(database, hold)
                set_audit_head(database, *head)
            self.path.with_name(f"{FILE}-journal").unlink(missing_ok=True)
            draft.path.replace(self.path)
            flush(self.path.parent)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Exclude every other writer. The file is opened afresh, so that its loss is noticed."""
        if not self.path.exists():
            raise StorageError(f"the ledger, {FILE}, is missing", hint=RESTORE)
        address = f"{self.path.absolute().as_uri()}?mode=rw"
        try:
            with closing(sqlite3.connect(address, uri=True, timeout=30)) as database, database:
                database.execute("PRAGMA synchronous = EXTRA")
                database.execute("BEGIN IMMEDIATE")
                _check_version(database)
                _check_seal(database)
                yield database
        except sqlite3.DatabaseError as error:
            # Text that cannot be decoded is Python's own error, which has no name.
            name = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")
            if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERR")):
                raise _damaged() from None
            raise StorageError(
                f"cannot write the ledger: {error}",
                hint="check that the node's folder is writable and its disk has room",
            ) from None

    def verify(self) -> None:
        with self.transaction() as database:
            if database.execute("PRAGMA integrity_check").fetchone() != ("ok",):
                raise _damaged()

    def spent(self, account: str) -> Cost:
        with self.transaction() as database:
            return _spent(database, account)

    def used(self, account: str) -> Cost:
        """What is spent, and what running jobs hold."""
        with self._lock:
            held = [hold.cost for hold in self._held() if hold.account == account]
            return total([self.spent(account), *held])

    def claim(self, job_id: str) -> None:
        """Take a job id, which can then never be taken again."""
        with self.transaction() as database:
            if not database.execute("INSERT OR IGNORE INTO jobs VALUES (?)", (job_id,)).rowcount:
                raise RefusedError(
                    f"job id {job_id} has been used before", hint="submit it as a new job"
                )

    def approve(self, digest: str) -> None:
        with self.transaction() as database:
            database.execute("INSERT OR IGNORE INTO approvals VALUES (?)", (digest,))

    def is_approved(self, digest: str) -> bool:
        with self._lock, self.transaction() as database:
            found = database.execute("SELECT 1 FROM approvals WHERE digest = ?", (digest,))
            return bool(found.fetchone()) and all(hold.approval != digest for hold in self._held())

    def hold(self, job_id: str, hold: Hold, check: Callable[[], None]) -> None:
        """Set a cost aside, unless `check` raises. No other hold comes between the two."""
        with self._lock:
            check()
            self._holds.setdefault(job_id, []).append(hold)

    def commit(self, job_id: str) -> Cost:
        """Durably spend all that a job holds, and return it."""
        with self._lock:
            holds = self._holds.get(job_id, [])
            with self.transaction() as database:
                for hold in holds:
                    _spend(database, hold)
            self.release(job_id)
        return total(hold.cost for hold in holds)

    def raise_to(self, account: str, least: Cost) -> Cost:
        """Durably spend whatever an account is short of this total, and return that."""
        with self.transaction() as database:
            spent = _spent(database, account)
            short = Cost(
                max(least.epsilon - spent.epsilon, Fraction(0)),
                max(least.delta - spent.delta, Fraction(0)),
                max(least.exact_jobs - spent.exact_jobs, 0),
                max(least.queries - spent.queries, 0),
            )
            if short != Cost():
                _spend(database, Hold(account, short))
        return short

    def release(self, job_id: str) -> None:
        with self._lock:
            self._holds.pop(job_id, None)

    def _held(self) -> list[Hold]:
        return [hold for holds in self._holds.values() for hold in holds]


def total(costs: Iterable[Cost]) -> Cost:
    result = Cost()
    for cost in costs:
        result = Cost(
            result.epsilon + cost.epsilon,
            result.delta + cost.delta,
            result.exact_jobs + cost.exact_jobs,
            result.queries + cost.queries,
            result.exact_counts or cost.exact_counts,
        )
    return result


def audit_head(database: sqlite3.Connection) -> tuple[int, str]:
    """The number and hash of the audit log's last entry."""
    match database.execute("SELECT number, hash FROM audit_head").fetchall():
        case [(int(number), str(digest))]:
            return number, digest
    raise _damaged()


def set_audit_head(database: sqlite3.Connection, number: int, digest: str) -> None:
    database.execute("UPDATE audit_head SET number = ?, hash = ?", (number, digest))


def _spent(database: sqlite3.Connection, account: str) -> Cost:
    row = database.execute("SELECT * FROM spent WHERE account = ?", (account,)).fetchone()
    if row is None:
        return Cost()
    return Cost(Fraction(row[1]), Fraction(row[2]), row[3], row[4])


def _spend(database: sqlite3.Connection, hold: Hold) -> None:
    spent = total([_spent(database, hold.account), hold.cost])
    database.execute(
        "REPLACE INTO spent VALUES (?, ?, ?, ?, ?)",
        (hold.account, str(spent.epsilon), str(spent.delta), spent.exact_jobs, spent.queries),
    )
    database.execute("DELETE FROM approvals WHERE digest = ?", (hold.approval,))
    _seal(database)


def _digest(database: sqlite3.Connection) -> str:
    rows = database.execute("SELECT * FROM spent ORDER BY account").fetchall()
    return hashlib.sha256(ascii(rows).encode()).hexdigest()


def _seal(database: sqlite3.Connection) -> None:
    """SQLite checks a file's structure, and would not notice a changed digit."""
    database.execute("REPLACE INTO seal (rowid, digest) VALUES (1, ?)", (_digest(database),))


def _check_seal(database: sqlite3.Connection) -> None:
    if database.execute("SELECT digest FROM seal").fetchall() != [(_digest(database),)]:
        raise _damaged()


def _check_version(database: sqlite3.Connection) -> None:
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version == 0:
        raise _damaged()
    if version != VERSION:
        raise StorageError(
            f"the ledger has format version {version}, and this release reads {VERSION}",
            hint="use the release that wrote it",
        )


def _damaged() -> StorageError:
    return StorageError(f"the ledger, {FILE}, is damaged", hint=RESTORE)
