"""The log, its checkpoints, and its index."""

from sqlalchemy import Index, LargeBinary, Table
from sqlmodel import Field

from gatekeeper.store.tables.columns import METADATA, Row, number_column, seq_column, text_column


class LogRecord(Row, table=True):
    __tablename__ = "log"
    __table_args__ = (Index("log_by_effect", "effect", "seq"),)

    seq: int = seq_column()
    time: str = text_column()
    gate_ms: int = number_column()
    type: str = text_column()
    actor: str | None = text_column()
    effect: str | None = text_column()
    action: str | None = text_column()
    agent: str | None = text_column()
    run: str | None = text_column()
    state: str | None = text_column()
    policy: str | None = text_column()
    data: str = text_column()
    content_digest: str | None = text_column()
    prev: str = text_column()
    hash: str = text_column()
    salt: str | None = text_column()
    content: str | None = text_column()


class Checkpoint(Row, table=True):
    __tablename__ = "checkpoints"

    seq: int = seq_column()
    document: str = text_column()


class Block(Row, table=True):
    """A block of the log that has been indexed, and the times that its records lie between."""

    __tablename__ = "log_blocks"

    block: int = seq_column()
    earliest_ms: int = number_column()
    latest_ms: int = number_column()


class Tag(Row, table=True):
    """Which records of a block have a tag, as one byte for each. See `store/search.py`."""

    __tablename__ = "log_tags"
    __table_args__ = ({"sqlite_with_rowid": False},)

    block: int = number_column(primary_key=True)
    tag: int = number_column(primary_key=True)  # a keyed hash
    in_chain: bytes = Field(sa_type=LargeBinary)
    in_content: bytes = Field(sa_type=LargeBinary)  # these go when the content is erased


log: Table = METADATA.tables["log"]
checkpoints: Table = METADATA.tables["checkpoints"]
log_blocks: Table = METADATA.tables["log_blocks"]
log_tags: Table = METADATA.tables["log_tags"]
