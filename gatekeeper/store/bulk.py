"""Many rows or keys in one statement, in the way that is quickest on each database.

SQLAlchemy's `executemany` takes longer over a row than the database does. Columns here are text,
whole numbers or bytes, which need none of its conversions.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain
from operator import itemgetter
from typing import Any

from sqlalchemy import ColumnElement, Connection, Dialect, Table, TypeDecorator, bindparam, exc
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.types import NullType

from gatekeeper.store import documents

Rows = Sequence[dict[str, Any]]  # all with the same keys, of which there are at least two

_WORTH_A_COPY = 8
_MOST_VALUES = 256


def insert(connection: Connection, table: Table, rows: Rows) -> None:
    if not rows:
        return
    into = f"{table.name} ({', '.join(map(_quoted, rows[0]))})"
    if connection.dialect.name == "sqlite":
        for values, given in _as_values(rows):
            connection.exec_driver_sql(f"INSERT INTO {into} {values}", given)
    elif len(rows) < _WORTH_A_COPY:
        connection.execute(table.insert(), rows)
    else:
        _copy(connection, f"COPY {into} FROM STDIN", rows)


def update(connection: Connection, table: Table, rows: Rows) -> None:
    """A row's first key, which must be text, says which it is. No column may be bytes."""
    key, *changed = map(_quoted, rows[0])
    name = table.name
    if connection.dialect.name == "sqlite":
        sets = ", ".join(f"{column} = given.column{n}" for n, column in enumerate(changed, 2))
        for values, given in _as_values(rows):
            connection.exec_driver_sql(
                f"UPDATE {name} SET {sets} FROM ({values}) AS given "  # noqa: S608
                f"WHERE {name}.{key} = given.column1",
                given,
            )
        return
    sets = ", ".join(f"{column} = given.{column}" for column in changed)
    # The list of keys keeps any plan to the index, however few rows the table had when it was made.
    connection.exec_driver_sql(
        f"UPDATE {name} SET {sets} FROM json_populate_recordset(NULL::{name}, %s) AS given "  # noqa: S608
        f"WHERE {name}.{key} = given.{key} AND {name}.{key} = ANY(%s)",
        (documents.write(rows), [next(iter(row.values())) for row in rows]),
    )


def among(column: ColumnElement[Any], name: str) -> ColumnElement[bool]:
    """`column IN :name`, as one statement for lists of any length, so that it is prepared once."""
    return _Among(column, bindparam(name, type_=_List()))


class _List(TypeDecorator[Any]):
    impl, cache_ok = NullType, True

    def process_bind_param(self, value: Any, dialect: Dialect) -> Any:
        return documents.write(list(value)) if dialect.name == "sqlite" else list(value)


class _Among(FunctionElement[bool]):
    inherit_cache = True


@compiles(_Among)
def _spell_among(among: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, given = (compiler.process(part, **options) for part in among.clauses)
    if compiler.dialect.name == "sqlite":
        return f"{column} IN (SELECT value FROM json_each({given}))"  # noqa: S608
    return f"{column} = ANY({given})"


def _as_values(rows: Rows) -> Iterator[tuple[str, tuple[Any, ...]]]:
    """In powers of two, so that SQLite has few statements to keep prepared."""
    values, start = itemgetter(*rows[0]), 0
    while left := len(rows) - start:
        count = min(1 << (left.bit_length() - 1), _MOST_VALUES)
        given = chain.from_iterable(map(values, rows[start : start + count]))
        yield _places(len(rows[0]), count), tuple(given)
        start += count


@cache
def _places(columns: int, rows: int) -> str:
    return "VALUES " + ",".join([f"({','.join('?' * columns)})"] * rows)


def _copy(connection: Connection, statement: str, rows: Rows) -> None:
    driver: Any = connection.connection.driver_connection
    values, errors = itemgetter(*rows[0]), connection.dialect.loaded_dbapi.Error
    try:
        with driver.cursor() as cursor, cursor.copy(statement) as copy:
            for row in rows:
                copy.write_row(values(row))
    except errors as error:
        raise exc.DBAPIError.instance(statement, None, error, errors) from None


def _quoted(name: str) -> str:
    return f'"{name}"'
