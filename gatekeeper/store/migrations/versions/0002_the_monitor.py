"""The monitor: events, clues, findings, containments and sources. The outbox carries more."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def _seq() -> sa.Column[Any]:
    serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    return sa.Column("seq", serial, primary_key=True, autoincrement=False)


def _required(type_: Any, names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, type_, nullable=False) for name in names.split()]


def _partial(name: str, table: str, columns: str, where: str) -> None:
    only = sa.text(where)
    op.create_index(name, table, columns.split(), sqlite_where=only, postgresql_where=only)


def upgrade() -> None:
    op.execute('ALTER TABLE outbox RENAME COLUMN effect TO "key"')
    op.create_table(
        "events",
        _seq(),
        *_required(sa.Text, "uid digest document"),
        sa.Column("answer", sa.Text),
        sa.UniqueConstraint("uid", name="events_once"),
    )
    op.create_table(
        "clues",
        *_required(sa.Text, "dossier"),
        *_required(sa.BigInteger, "time_us event"),
        *_required(sa.Text, "label"),
        sa.PrimaryKeyConstraint("dossier", "time_us", "event"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "findings",
        _seq(),
        *_required(sa.BigInteger, "timed time_us withdrawn"),
        *_required(sa.Text, "id check_name action"),
        *(sa.Column(name, sa.Text) for name in ("dossier", "agent", "run", "subject")),
        *_required(sa.Text, "document"),
        sa.UniqueConstraint("id", name="findings_id"),
    )
    op.create_index("findings_by_dossier", "findings", ["dossier", "time_us"])
    order = "check_name action timed time_us id"
    _partial("findings_standing", "findings", order, "withdrawn = 0")
    op.create_table(
        "containments",
        _seq(),
        *_required(sa.BigInteger, "time_us"),
        *_required(sa.Text, "kind action document"),
    )
    op.create_index("containments_by_action", "containments", ["kind", "action", "time_us"])
    op.create_table(
        "sources", sa.Column("name", sa.Text, primary_key=True), *_required(sa.Text, "document")
    )
    op.create_table(
        "lifted_freezes",
        sa.Column("id", sa.Text, primary_key=True),
        *_required(sa.BigInteger, "lifted_us"),
        *_required(sa.Text, "document"),
    )
    op.create_index("lifted_freezes_by_time", "lifted_freezes", ["lifted_us"])
    op.add_column("effects", sa.Column("released_key", sa.Text))
    _partial("effects_by_key", "effects", "released_key", "released_key IS NOT NULL")
