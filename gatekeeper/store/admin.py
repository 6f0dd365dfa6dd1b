"""Writes to what is in force: the rulebook, freezes, tokens and who is on call."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace
from sqlalchemy import Connection, Row, delete, func, insert, select, update

from gatekeeper.monitor.event import US_PER_MS
from gatekeeper.rules.access import Actor
from gatekeeper.rules.change import Record
from gatekeeper.rules.rota import Shift
from gatekeeper.rules.rulebook import Rulebook
from gatekeeper.rules.states import PENDING, State
from gatekeeper.rules.times import format_time
from gatekeeper.rules.world import Freeze
from gatekeeper.store import containments, documents, effects, endpoints, sign_ins, tables
from gatekeeper.store.tables import freezes, on_call, rulebooks, tokens
from gatekeeper.store.transaction import Transaction


def install_rulebook(tx: Transaction, rulebook: Rulebook, by: str | None = None) -> None:
    old = tx.world.rulebook
    if changed := rulebook.changed_since(old):
        effects.recheck_pending(tx.flush(), changed)
        tx.commit.timers = True
    if rulebook.destinations != old.destinations:  # a read-back may have come back
        effects.recheck_doubts(tx.flush())
        tx.commit.timers = True
    digests = {action: policy.digest for action, policy in rulebook.policies.items()}
    data = {"policies": digests, "rules_version": rulebook.rules_version}
    row = {"seq": tx.log_seq + 1, "document": documents.write(rulebook.document)}
    tx.change_what_is_in_force(
        insert(rulebooks).values(row),
        Record("rulebook_installed", by, data=data, content=rulebook.document),
    )
    tx.accounts.follow(old, rulebook)
    endpoints.follow(tx, old)


def count_pending(connection: Connection, action: str, *, unless_to: str) -> int:
    """With those being sent, which may yet come back."""
    c, states = tables.effects.c, list(map(str, PENDING | {State.SENDING}))
    which = (c.state.in_(states), c.action == action, c.destination != unless_to)
    return connection.scalar(select(func.count()).where(*which)) or 0


def setting_digests(connection: Connection) -> dict[str, str]:
    return {row.key: row.digest for row in connection.execute(select(tables.setting_digests))}


def keep_setting_digests(connection: Connection, digests: Mapping[str, str]) -> None:
    connection.execute(delete(tables.setting_digests))
    if rows := [{"key": key, "digest": digest} for key, digest in digests.items()]:
        connection.execute(insert(tables.setting_digests), rows)


def lift_freeze(tx: Transaction, freeze: Freeze, by: str) -> None:
    lifted = replace(freeze, lifted_seq=tx.log_seq + 1)
    containments.lift(tx.connection, lifted, tx.world.now.wall_ms * US_PER_MS)
    tx.change_what_is_in_force(
        delete(freezes).where(freezes.c.id == freeze.id),
        Record("unfrozen", by, data=freeze.as_logged),
    )
    effects.recheck_frozen(tx.flush(), freeze)
    tx.refresh_pending(freeze)
    tx.commit.timers = tx.commit.anything = True


def set_on_call(tx: Transaction, rota: str, shift: Shift) -> None:
    if tx.world.on_call.get(rota) == shift:
        return
    tx.connection.execute(delete(on_call).where(on_call.c.rota == rota))
    data = {"rota": rota, "people": shift.people, "until_ms": shift.until_ms}
    tx.change_what_is_in_force(
        insert(on_call).values(rota=rota, document=documents.write(shift)),
        Record("on_call_changed", data=data),
    )
    rulebook = tx.world.rulebook
    actions = [
        action for action in rulebook.policies if rota in rulebook.names(action) + rulebook.fallback
    ]
    effects.recheck_pending(tx.flush(), actions)
    tx.commit.timers = True


def add_token(
    tx: Transaction, holder: Actor, hash_: str, by: str, lasts_ms: int | None = None
) -> None:
    roles, now_ms = sorted(map(str, holder.roles)), tx.world.now.wall_ms
    expires_ms = None if lasts_ms is None else now_ms + lasts_ms
    row = {"id": holder.token_id, "hash": hash_, "name": holder.name, "roles": " ".join(roles)}
    data = {"token": holder.token_id, "name": holder.name, "roles": roles}
    if expires_ms is not None:
        data["expires_at"] = format_time(expires_ms)
    tx.change_what_is_in_force(
        insert(tokens).values(**row, created_ms=now_ms, expires_ms=expires_ms),
        Record("token_created", by, data=data),
    )


def replace_token(tx: Transaction, id_: str, new: Actor, ends_ms: int, by: str) -> None:
    values = {"expires_ms": ends_ms, "replaced_by": new.token_id}
    data = {"token": id_, "name": new.name, "replaced_by": new.token_id}
    tx.change_what_is_in_force(
        update(tokens).where(tokens.c.id == id_).values(values),
        Record("token_rotated", by, data=data | {"expires_at": format_time(ends_ms)}),
    )
    sign_ins.shorten(tx.connection, id_, ends_ms)


def revoke_token(tx: Transaction, holder: Actor, by: str) -> None:
    now_ms = tx.world.now.wall_ms
    tx.change_what_is_in_force(
        update(tokens).where(tokens.c.id == holder.token_id).values(revoked_ms=now_ms),
        Record("token_revoked", by, data={"token": holder.token_id, "name": holder.name}),
    )


def all_tokens(connection: Connection) -> list[Row[Any]]:
    return list(connection.execute(select(tokens).order_by(tokens.c.created_ms, tokens.c.id)))
