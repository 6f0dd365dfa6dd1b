"""Tokens. Only a hash is stored, so a token is shown once, when it is made."""

import secrets
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from sqlalchemy import Row

from gatekeeper.gate import sign_ins
from gatekeeper.gate.hashes import hash_of
from gatekeeper.gate.ids import new_id
from gatekeeper.rules.access import Actor, Role
from gatekeeper.rules.errors import BadInput, NotFound, Unauthenticated, did_you_mean
from gatekeeper.rules.schema import check_name
from gatekeeper.rules.text import listed
from gatekeeper.rules.times import format_time
from gatekeeper.store import admin
from gatekeeper.store.in_force import InForce
from gatekeeper.store.store import Store
from gatekeeper.store.transaction import Snapshot, Transaction

_UNKNOWN = "The token is unknown or revoked. Make one with `gatekeeper token create`."


class Revoked(NamedTuple):
    tokens: list[str]
    sign_ins: int  # unused links count too


class Rotated(NamedTuple):
    token: str
    holder: Actor
    expires_ms: int | None
    old_id: str
    old_expires_ms: int


async def create(
    store: Store, name: str, roles: Iterable[Role], *, by: str, lasts_ms: int | None = None
) -> str:
    try:
        holder = Actor(check_name(name), frozenset(roles), new_id("tk"))
    except ValueError as error:
        raise BadInput(f"{error}.") from None
    token = _new_token()
    await store.write(lambda tx: admin.add_token(tx, holder, hash_of(token), by, lasts_ms))
    return token


async def rotate(
    store: Store, which: str, *, by: str, grace_ms: int, lasts_ms: int | None = None
) -> Rotated:
    """A token of the same name and roles, which lasts as long as the old one was given.

    Effects, claims and waits belong to the name, so either token can finish what the other began.
    """
    token, id_ = _new_token(), new_id("tk")

    def command(tx: Transaction) -> Rotated:
        old, now_ms = _to_replace(tx, _id_or_name(tx, which)), tx.world.now.wall_ms
        holder = replace(tx.in_force.actors[old.hash], token_id=id_)
        lasts = lasts_ms or (old.expires_ms and old.expires_ms - old.created_ms)
        ends_ms = min(now_ms + grace_ms, old.expires_ms or now_ms + grace_ms)
        admin.add_token(tx, holder, hash_of(token), by, lasts)
        admin.replace_token(tx, old.id, holder, ends_ms, by)
        return Rotated(token, holder, tx.in_force.expiries[id_], old.id, ends_ms)

    return await store.write(command, urgent=True)


async def revoke(store: Store, which: str, *, by: str) -> Revoked:
    """Revoke one token and its sign-ins by its id, or all of a name's tokens and sign-ins."""

    def command(tx: Transaction) -> Revoked:
        meant = _id_or_name(tx, which)
        known = list(tx.in_force.actors.values())  # expired ones too: a clock can be set back
        holders = [actor for actor in known if meant in (actor.token_id, actor.name)]
        for holder in holders:
            admin.revoke_token(tx, holder, by)
        ended = sign_ins.end_revoked(tx, meant, by)
        if not holders and not ended:
            hint = did_you_mean(which, {actor.name for actor in known})
            raise NotFound(f"No live token has that id or name, and no sign-in.{hint}")
        return Revoked([str(holder.token_id) for holder in holders], ended)

    return await store.write(command, urgent=True)


async def list_(store: Store) -> list[dict[str, Any]]:
    def query(snapshot: Snapshot) -> list[dict[str, Any]]:
        return [
            {
                "id": row.id,
                "name": row.name,
                "roles": row.roles.split(),
                "state": _state(row, snapshot),
                "created_at": format_time(row.created_ms),
                "expires_at": row.expires_ms and format_time(row.expires_ms),
                "revoked_at": row.revoked_ms and format_time(row.revoked_ms),
                "replaced_by": row.replaced_by,
            }
            for row in admin.all_tokens(snapshot.connection)
        ]

    return await store.read(query)


def current(snapshot: Snapshot) -> list[Row[Any]]:
    """Those that work, and have not been replaced."""
    return [row for row in admin.all_tokens(snapshot.connection) if _state(row, snapshot) == "live"]


async def authenticate(store: Store, token: str) -> Actor:
    """Usually from memory. `check_still_live` catches a revocation that memory has missed."""
    hash_, force = hash_of(token), store.in_force
    if force is None or hash_ not in force.actors:
        force = await store.read(lambda snapshot: snapshot.in_force)
    if hash_ not in force.actors:
        raise Unauthenticated(_UNKNOWN)
    actor = force.actors[hash_]
    _refuse_if_ended(force, actor, store.clock.wall_ms())
    return actor


def check_still_live(snapshot: Snapshot, actor: Actor) -> None:
    if actor.token_id is not None:
        _refuse_if_ended(snapshot.in_force, actor, snapshot.world.now.wall_ms)


def _refuse_if_ended(force: InForce, actor: Actor, now_ms: int) -> None:
    if force.works(actor.token_id, now_ms):
        return
    if (expired_ms := force.expiries.get(actor.token_id)) is None:
        raise Unauthenticated(_UNKNOWN)
    raise Unauthenticated(
        f"The token expired at {format_time(expired_ms)}. Use the one that replaced it, "
        "or make one with `gatekeeper token create`."
    )


def _new_token() -> str:
    return f"gk_{secrets.token_urlsafe(32)}"


def _state(row: Row[Any], snapshot: Snapshot) -> str:
    if row.revoked_ms is not None:
        return "revoked"
    if not snapshot.in_force.works(row.id, snapshot.world.now.wall_ms):
        return "expired"
    return "replaced" if row.replaced_by else "live"


def _id_or_name(snapshot: Snapshot, which: str) -> str:
    """Whoever finds a leaked token has only the token, so that stands for its id."""
    holder = snapshot.in_force.actors.get(hash_of(which))
    return str(holder.token_id) if holder else which


def _to_replace(snapshot: Snapshot, which: str) -> Row[Any]:
    live = current(snapshot)
    found = [row for row in live if which in (row.id, row.name)]
    if len(found) > 1:
        ids = listed([row.id for row in found], "or")
        raise BadInput(f"{which} has {len(found)} live tokens. Give the id of one: {ids}.")
    if not found:
        hint = did_you_mean(which, {row.name for row in live}) or " See `gatekeeper token list`."
        raise NotFound(f"No token of that id or name is live, and not yet replaced.{hint}")
    return found[0]
