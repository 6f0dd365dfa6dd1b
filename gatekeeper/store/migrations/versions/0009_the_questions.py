"""The log's index, and views for analysts. `docs/auditor/sql.md` promises the views."""

# ruff: noqa: S608

import re

import sqlalchemy as sa
from alembic import op

from gatekeeper.rules.rulebook import Rulebook
from gatekeeper.store import index

revision = "0009"
down_revision = "0008"

_SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

# TEXT(column, path), NUMBER(column, path) and TIME(milliseconds) are spelt out for each database.
# No view has arguments, results or free text, in which a secret could be.
_OF_EFFECT = "effect, action, agent, run"
# The canary would swamp every count. Only its log records, and a finding of it, are shown.
_NO_CANARY = "action <> 'gatekeeper.canary'"
_VIEWS = {
    "audit_records": f"""
        SELECT seq, time, type, actor, {_OF_EFFECT}, state, policy,
            CASE WHEN content_digest IS NOT NULL AND content IS NULL THEN 1 ELSE 0 END AS erased
        FROM log""",
    "audit_effects": f"""
        SELECT seq, id, action, agent, run, destination, state, TIME(created_ms) AS requested_at,
            TEXT(document, digest) AS digest, TEXT(document, key) AS key,
            TEXT(document, terms.policy) AS policy,
            COALESCE(NUMBER(document, terms.approvals), 0) AS approvals_needed,
            COALESCE(NUMBER(document, attempt.number), 0) AS attempts,
            TIME(NUMBER(document, clearance.opened.wall_ms)) AS opened_at,
            TIME(NUMBER(document, decision.at_ms)) AS decided_at,
            TEXT(document, decision.cause) AS cause, TEXT(document, decision.by) AS decided_by
        FROM effects WHERE {_NO_CANARY}""",
    "audit_decisions": f"""
        SELECT seq, time, {_OF_EFFECT}, type AS decision, actor AS decided_by,
            TEXT(data, cause) AS cause, TEXT(data, digest) AS digest
        FROM log WHERE {_NO_CANARY} AND type IN ('approved', 'revised', 'extended',
            'stopped', 'rejected', 'expired', 'delivered', 'failed', 'in_doubt', 'reversed')""",
    "audit_reviews": f"""
        SELECT seq, time, {_OF_EFFECT}, actor AS reviewer,
            TEXT(data, outcome) AS outcome, TEXT(data, digest) AS digest
        FROM log WHERE {_NO_CANARY} AND type = 'reviewed'""",
    "audit_notices": f"""
        SELECT id, kind, about, action, digest, person, channel, TIME(told_ms) AS told_at,
            TIME(delivered_ms) AS delivered_at, TIME(failed_ms) AS failed_at,
            TIME(opened_ms) AS opened_at, in_time, TIME(decided_ms) AS decided_at, decision
        FROM notices WHERE kind = 'incident' OR {_NO_CANARY}""",
    "audit_events": """
        SELECT seq, TEXT(document, id) AS id, TEXT(document, source) AS source,
            TIME(NUMBER(document, time_us) / 1000) AS time, TEXT(document, type) AS type,
            TEXT(document, action) AS action, TEXT(document, agent) AS agent,
            TEXT(document, run) AS run, TEXT(document, subject) AS subject,
            TEXT(document, version) AS version, TEXT(document, outcome) AS outcome
        FROM events""",
    "audit_findings": """
        SELECT seq, id, check_name, TIME(time_us / 1000) AS time, NULLIF(action, '') AS action,
            agent, run, subject, TEXT(document, version) AS version, withdrawn
        FROM findings""",
}


def upgrade() -> None:
    op.create_table(
        "log_blocks",
        sa.Column("block", _SERIAL, primary_key=True, autoincrement=False),
        sa.Column("earliest_ms", sa.BigInteger, nullable=False),
        sa.Column("latest_ms", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "log_tags",
        sa.Column("block", sa.BigInteger, primary_key=True),
        sa.Column("tag", sa.BigInteger, primary_key=True),
        sa.Column("in_chain", sa.LargeBinary, nullable=False),
        sa.Column("in_content", sa.LargeBinary, nullable=False),
        sqlite_with_rowid=False,
    )
    connection = op.get_bind()
    for name, query in _VIEWS.items():
        spelt = _spelt(query, sqlite=connection.dialect.name == "sqlite")
        connection.exec_driver_sql(f"CREATE VIEW {name} AS {spelt}")
    _index_what_is_there(connection)


def _spelt(query: str, *, sqlite: bool) -> str:
    def field(found: re.Match[str]) -> str:
        kind, column, path = found.groups()
        # Neither database reads JSON that has a NUL. Escaped backslashes are put out of the way
        # first. PostgreSQL's `json` leaves a number as text, where `jsonb` would parse it.
        json = rf"replace(replace({column}, '\\', '\u005c'), '\u0000', '\ufffd')"
        if sqlite:
            return f"json_extract({json}, '$.{path}')"
        text = f"({json}::json #>> '{{{path.replace('.', ',')}}}')"
        return text if kind == "TEXT" else f"{text}::bigint"

    def time(found: re.Match[str]) -> str:
        if sqlite:
            return f"strftime('%Y-%m-%dT%H:%M:%fZ', {found[1]} / 1000.0, 'unixepoch') AS"
        moment = f"to_timestamp({found[1]} / 1000) + mod({found[1]}, 1000) * interval '1 ms'"
        return f"""to_char(({moment}) AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"') AS"""

    return re.sub(
        r"(TEXT|NUMBER)\((\w+), ([\w.]+)\)", field, re.sub(r"TIME\((.+?)\) AS", time, query)
    )


def _index_what_is_there(connection: sa.Connection) -> None:
    """With today's code, since the index must be the one that today's searches read."""
    head = connection.exec_driver_sql("SELECT secret, log_seq FROM head").one()
    newest = "SELECT document FROM rulebooks ORDER BY seq DESC LIMIT 1"
    if document := connection.exec_driver_sql(newest).scalar():
        rulebook, written = Rulebook.model_validate_json(document), range(1, head.log_seq + 1)
        index.extend(connection, rulebook, bytes.fromhex(head.secret), written)
