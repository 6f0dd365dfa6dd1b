"""The gate: effects, the log, the outbox, rulebooks, freezes and tokens."""

import secrets
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _seq(name: str = "seq") -> sa.Column[Any]:
    serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    return sa.Column(name, serial, primary_key=True, autoincrement=False)


def _columns(type_: Any, names: str) -> list[sa.Column[Any]]:
    """A name that ends in `?` may be null."""
    return [sa.Column(n.rstrip("?"), type_, nullable=n.endswith("?")) for n in names.split()]


def _index(name: str, table: str, columns: str, where: str | None = None) -> None:
    only = None if where is None else sa.text(where)
    op.create_index(name, table, columns.split(), sqlite_where=only, postgresql_where=only)


def upgrade() -> None:
    head = op.create_table(
        "head",
        _seq("id"),
        *_columns(sa.BigInteger, "gate_ms wall_ms log_seq epoch"),
        *_columns(sa.Text, "secret log_hash"),
        sa.CheckConstraint("id = 1", name="head_is_one_row"),
    )
    start = {"gate_ms": 0, "wall_ms": 0, "log_seq": 0, "epoch": 0, "log_hash": "0" * 64}
    op.bulk_insert(head, [{"id": 1, "secret": secrets.token_hex(32), **start}])

    op.create_table(
        "effects",
        _seq(),
        *_columns(sa.BigInteger, "generation created_ms stands"),
        *_columns(sa.BigInteger, "no_at_ms? due_wall_ms? due_gate_ms? send_at_ms?"),
        *_columns(sa.Text, "id action agent run identity folded run_mark lookalike?"),
        *_columns(sa.Text, "destination state waiting_for document"),
        sa.UniqueConstraint("id", name="effects_id"),
        sa.UniqueConstraint("identity", "generation", name="effects_one_for_each_key"),
        sa.CheckConstraint(
            "state IN ('held', 'ready', 'sending', 'delivered', 'reversed', 'failed', "
            "'in_doubt', 'stopped', 'rejected', 'expired')",
            name="effects_state",
        ),
        sa.CheckConstraint(
            "send_at_ms IS NULL OR state IN ('ready', 'sending')", name="effects_sent_if_cleared"
        ),
        sa.CheckConstraint(
            "due_wall_ms IS NOT NULL OR state NOT IN ('held', 'ready', 'sending')",
            name="effects_never_forgotten",
        ),
    )
    for name, columns, where in [
        ("by_state", "state seq", None),
        ("by_action", "action seq", None),
        ("by_agent", "agent seq", None),
        ("by_run", "run seq", None),
        ("standing_folded", "folded seq", "stands = 1"),
        ("standing_lookalike", "lookalike seq", "stands = 1 AND lookalike IS NOT NULL"),
        ("no_folded", "folded no_at_ms", "no_at_ms IS NOT NULL"),
        ("no_lookalike", "lookalike no_at_ms", "no_at_ms IS NOT NULL"),
        ("no_run", "run_mark no_at_ms", "no_at_ms IS NOT NULL"),
        ("due_wall", "due_wall_ms", "due_wall_ms IS NOT NULL"),
        ("due_gate", "due_gate_ms", "due_gate_ms IS NOT NULL"),
        ("to_send", "destination send_at_ms seq", "send_at_ms IS NOT NULL"),
    ]:
        _index(f"effects_{name}", "effects", columns, where)

    op.create_table(
        "log",
        _seq(),
        *_columns(sa.BigInteger, "gate_ms"),
        *_columns(sa.Text, "time type actor? effect? action? agent? run? state? policy? data"),
        *_columns(sa.Text, "content_digest? prev hash salt? content?"),
    )
    _index("log_by_effect", "log", "effect seq")
    op.create_table("checkpoints", _seq(), *_columns(sa.Text, "document"))
    op.create_table("rulebooks", _seq(), *_columns(sa.Text, "document"))

    op.create_table(
        "outbox",
        sa.Column("id", sa.Text, primary_key=True),
        *_columns(sa.BigInteger, "due_ms attempts"),
        *_columns(sa.Text, "effect channel document"),
    )
    _index("outbox_due", "outbox", "channel due_ms")

    op.create_table(
        "freezes",
        sa.Column("id", sa.Text, primary_key=True),
        *_columns(sa.BigInteger, "created_ms"),
        *_columns(sa.Text, "document"),
    )
    op.create_table(
        "tokens",
        sa.Column("id", sa.Text, primary_key=True),
        *_columns(sa.BigInteger, "created_ms revoked_ms?"),
        *_columns(sa.Text, "hash name roles"),
        sa.UniqueConstraint("hash", name="tokens_hash"),
    )
