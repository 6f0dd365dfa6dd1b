"""A person's queue costs the same however many effects are waiting."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    for name, columns, condition in (
        ("effects_queue_timed", ["action", "due_gate_ms", "seq"], "due_gate_ms IS NOT NULL"),
        (
            "effects_queue_untimed",
            ["action", "seq"],
            "state || '' = 'held' AND due_gate_ms IS NULL",
        ),
    ):
        where = sa.text(condition)
        op.create_index(name, "effects", columns, sqlite_where=where, postgresql_where=where)
