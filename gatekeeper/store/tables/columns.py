"""What every table is made of."""

from typing import Any

from sqlalchemy import BigInteger, Index, Integer, MetaData, Text, text
from sqlalchemy.orm import registry
from sqlmodel import Field, SQLModel

# An embedded gate shares its process with the user's own SQLModel tables.
METADATA = MetaData()
_SERIAL = BigInteger().with_variant(Integer(), "sqlite")


class Row(SQLModel, registry=registry(metadata=METADATA)):
    metadata = METADATA


def text_column(**options: Any) -> Any:
    return Field(sa_type=Text, **options)


def number_column(**options: Any) -> Any:
    return Field(sa_type=BigInteger, **options)


def seq_column() -> Any:
    return Field(sa_type=_SERIAL, primary_key=True, sa_column_kwargs={"autoincrement": False})


def partial_index(name: str, *columns: str, where: str) -> Index:
    return Index(name, *columns, sqlite_where=text(where), postgresql_where=text(where))
