"""The effects, what is in force, and what is on its way out."""

from sqlalchemy import CheckConstraint, Index, Table, UniqueConstraint

from gatekeeper.rules.states import State
from gatekeeper.store.tables.columns import (
    METADATA,
    Row,
    number_column,
    partial_index,
    seq_column,
    text_column,
)

# `|| ''` keeps a query from the index on `state`, where it would pass every effect in a window.
UNTIMED = "state || '' = 'held' AND due_gate_ms IS NULL"


class Head(Row, table=True):
    """One row. Every write locks it, so writers take turns, as the hash chain needs."""

    __tablename__ = "head"
    __table_args__ = (CheckConstraint("id = 1", name="head_is_one_row"),)

    id: int = seq_column()
    secret: str = text_column()  # keys the marks; stored, since losing it would forget every act
    gate_ms: int = number_column()
    wall_ms: int = number_column()
    log_seq: int = number_column()
    log_hash: str = text_column()
    epoch: int = number_column()  # counts changes to the rulebook, the freezes, tokens and on-call
    heard_gate_ms: int = number_column()  # see `rules.world.Hearing`
    deaf_ms: int = number_column()


class Effect(Row, table=True):
    """`document` is the effect. The other columns are copies from it, to search by."""

    __tablename__ = "effects"
    __table_args__ = (
        UniqueConstraint("id", name="effects_id"),
        UniqueConstraint("identity", "generation", name="effects_one_for_each_key"),
        CheckConstraint(f"state IN {tuple(map(str, State))}", name="effects_state"),
        CheckConstraint(
            "send_at_ms IS NULL OR state IN ('ready', 'sending')", name="effects_sent_if_cleared"
        ),
        CheckConstraint(
            "due_wall_ms IS NOT NULL OR state NOT IN ('held', 'ready', 'sending')",
            name="effects_never_forgotten",
        ),
        Index("effects_by_state", "state", "seq"),
        Index("effects_by_action", "action", "seq"),
        Index("effects_by_agent", "agent", "seq"),
        Index("effects_by_run", "run", "seq"),
        Index("effects_by_time", "created_ms"),
        partial_index("effects_standing_folded", "folded", "seq", where="stands = 1"),
        partial_index(
            "effects_standing_lookalike",
            *("lookalike", "seq"),
            where="stands = 1 AND lookalike IS NOT NULL",
        ),
        partial_index("effects_no_folded", "folded", "no_at_ms", where="no_at_ms IS NOT NULL"),
        partial_index(
            "effects_no_lookalike", "lookalike", "no_at_ms", where="no_at_ms IS NOT NULL"
        ),
        partial_index("effects_no_run", "run_mark", "no_at_ms", where="no_at_ms IS NOT NULL"),
        partial_index("effects_by_key", "released_key", where="released_key IS NOT NULL"),
        partial_index("effects_due_wall", "due_wall_ms", where="due_wall_ms IS NOT NULL"),
        partial_index("effects_due_gate", "due_gate_ms", where="due_gate_ms IS NOT NULL"),
        partial_index(
            "effects_queue_timed", "action", "due_gate_ms", "seq", where="due_gate_ms IS NOT NULL"
        ),
        partial_index("effects_queue_untimed", "action", "seq", where=UNTIMED),
        partial_index(
            "effects_to_send",
            *("destination", "agent", "send_at_ms", "seq"),
            where="send_at_ms IS NOT NULL",
        ),
        partial_index(
            "effects_to_look_up", "destination", "look_up_at_ms", where="look_up_at_ms IS NOT NULL"
        ),
    )

    seq: int = seq_column()  # of its first log record: unlike a sequence, this is in commit order
    id: str = text_column()
    action: str = text_column()
    agent: str = text_column()
    run: str = text_column()
    identity: str = text_column()
    generation: int = number_column()
    folded: str = text_column()
    run_mark: str = text_column()
    created_ms: int = number_column()
    lookalike: str | None = text_column()
    destination: str = text_column()
    state: str = text_column()
    stands: int = number_column()
    waiting_for: str = text_column()
    no_at_ms: int | None = number_column()
    due_wall_ms: int | None = number_column()
    due_gate_ms: int | None = number_column()
    send_at_ms: int | None = number_column()
    look_up_at_ms: int | None = number_column()
    left_ms: int | None = number_column()
    released_key: str | None = text_column()  # its key, once an attempt has begun
    document: str = text_column()  # text, since jsonb rewrites numbers and refuses NUL


class Outbox(Row, table=True):
    __tablename__ = "outbox"
    __table_args__ = (
        Index("outbox_due", "channel", "due_ms"),
        Index("outbox_by_key", "channel", "key", "id"),
    )

    id: str = text_column(primary_key=True)
    # An effect, a finding or an event; a notice's lane; or a message's place.
    key: str = text_column()
    channel: str = text_column()
    due_ms: int = number_column()
    attempts: int = number_column()
    document: str = text_column()


class Rulebook(Row, table=True):
    """Every rulebook that was ever in force. The newest is."""

    __tablename__ = "rulebooks"

    seq: int = seq_column()
    document: str = text_column()


class Freeze(Row, table=True):
    """Those in force."""

    __tablename__ = "freezes"

    id: str = text_column(primary_key=True)
    created_ms: int = number_column()
    document: str = text_column()


class LiftedFreeze(Row, table=True):
    __tablename__ = "lifted_freezes"
    __table_args__ = (Index("lifted_freezes_by_time", "lifted_us"),)

    id: str = text_column(primary_key=True)
    lifted_us: int = number_column()
    document: str = text_column()


class Token(Row, table=True):
    __tablename__ = "tokens"
    __table_args__ = (UniqueConstraint("hash", name="tokens_hash"),)

    id: str = text_column(primary_key=True)
    hash: str = text_column()
    name: str = text_column()
    roles: str = text_column()
    created_ms: int = number_column()
    revoked_ms: int | None = number_column()
    expires_ms: int | None = number_column()
    replaced_by: str | None = text_column()


class SettingDigest(Row, table=True):
    """Of each setting as a serving node last loaded it, so that the log can say what changed."""

    __tablename__ = "setting_digests"

    key: str = text_column(primary_key=True)
    digest: str = text_column()


head: Table = METADATA.tables["head"]
effects: Table = METADATA.tables["effects"]
outbox: Table = METADATA.tables["outbox"]
rulebooks: Table = METADATA.tables["rulebooks"]
freezes: Table = METADATA.tables["freezes"]
lifted_freezes: Table = METADATA.tables["lifted_freezes"]
tokens: Table = METADATA.tables["tokens"]
setting_digests: Table = METADATA.tables["setting_digests"]
