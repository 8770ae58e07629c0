"""PostgreSQL tables and views. One statement reads them, and so one snapshot."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from urllib.parse import quote, unquote

from adbc_driver_postgresql import StatementOptions, dbapi

from oddfellows.algorithms.table import Batches
from oddfellows.mpc.errors import TableError
from oddfellows.party.sources.parts import Part, Request, failing_as, gathered, numbered
from oddfellows.party.sources.sql import choose_table, quoted

_SESSION = (
    "SET default_transaction_read_only = on",
    "SET TimeZone = 'UTC'",
    "SET DateStyle = 'ISO'",
    "SET client_encoding = 'UTF8'",
    "SET synchronize_seqscans = off",
)
_TABLES = """
    SELECT c.oid::int8, n.nspname::text, c.relname::text, pg_table_is_visible(c.oid)
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')
      AND n.nspname <> 'information_schema' AND n.nspname !~ '^pg_'
    ORDER BY 2, 3"""
_COLUMNS = """
    SELECT attname::text, atttypid::regtype::text FROM pg_attribute
    WHERE attrelid = {:d} AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""
# Other types come as text: Arrow has no place for some of their values, such as infinite dates.
_EXACT = {"boolean", "smallint", "integer", "bigint", "real", "double precision", "text"}
_EXACT |= {"real[]", "double precision[]"}
_PASSWORD = re.compile(r"://[^:/@]*:(.*)@|[?&]\w*password=([^&]*)")


def open_part(request: Request) -> Part:
    # Nothing before the last `@` or after a `?` is shown, since either may hold a password.
    address = request.source.source.partition("://")[2]
    place = "the database " + re.sub(r"[?&]\w+=.*", "", address).rpartition("@")[2]
    with _cursor(place, request) as cursor:
        cursor.execute(_TABLES)
        rows = cursor.fetchall()
        tables = {row[2] if row[3] else f"{row[1]}.{row[2]}": row for row in rows}
        qualified = {f"{row[1]}.{row[2]}": row for row in rows}
        if request.source.table in qualified:
            tables = qualified | tables
        name = choose_table(list(tables), place, request)
        oid, schema, table, _ = tables[name]
        cursor.execute(_COLUMNS.format(oid))
        columns = cursor.fetchall()

    def batches(positions: Sequence[int]) -> Batches:
        cells = ", ".join(f"{_selected(*columns[at])} AS c{at}" for at in positions)
        advice = "check the user's rights, and that a view can compute every row"
        with (
            _cursor(place, request) as cursor,
            failing_as(f"cannot read {place}", advice, dbapi.Error, private=request.private),
        ):
            hint = {StatementOptions.BATCH_SIZE_HINT_BYTES.value: str(8 << 20)}
            cursor.adbc_statement.set_options(**hint)
            cursor.execute(f"SELECT {cells} FROM {quoted(schema)}.{quoted(table)}")
            yield from cursor.fetch_record_batch()

    header = [column for column, _ in columns]
    return Part(f"{place}, table {name!r}", header, lambda at: numbered(gathered(batches(at))))


def _selected(name: str, kind: str) -> str:
    if kind == "numeric":
        return f"nullif(trim_scale({quoted(name)}), 'NaN')::text"
    return quoted(name) if kind in _EXACT else f"{quoted(name)}::text"


@contextmanager
def _cursor(place: str, request: Request) -> Iterator[dbapi.Cursor]:
    uri = "postgresql://" + request.source.source.partition("://")[2]
    if "connect_timeout=" not in uri:
        uri += ("&" if "?" in uri else "?") + "connect_timeout=10"
    if (password := _password(request)) is not None:
        uri += "&password=" + quote(password, safe="")
    hint = "check the address and the user's rights, and set `password_env` or `password_file`"
    try:
        with (
            failing_as(f"cannot read {place}", hint, dbapi.Error),
            dbapi.connect(uri, autocommit=True) as connection,
            connection.cursor() as cursor,
        ):
            for statement in _SESSION:
                cursor.execute(statement)
            yield cursor
    except TableError as error:
        raise TableError(_without_passwords(error.message, place, uri), hint=error.hint) from None


def _without_passwords(message: str, place: str, uri: str) -> str:
    """libpq quotes the pieces of a URL that it cannot parse, so keep none of its words then."""
    for secret in filter(None, (text for found in _PASSWORD.findall(uri) for text in found)):
        if quote(unquote(secret), safe="") != secret and message.startswith("cannot read"):
            return f"cannot read {place}; the password in its URL may need percent-encoding"
        message = message.replace(secret, "***").replace(unquote(secret), "***")
    return message


def _password(request: Request) -> str | None:
    source = request.source
    if source.password_file:
        path = request.folder / source.password_file
        with failing_as(f"cannot read {path}", "check `password_file`"):
            return path.read_text("utf-8-sig", errors="replace").rstrip("\r\n")
    if source.password_env and source.password_env not in os.environ:
        raise TableError(
            "the variable that `password_env` names is not set",
            hint="set it in the environment that starts the node",
        )
    return os.environ[source.password_env] if source.password_env else None
