"""Tokens. Only a hash is stored, so a token is shown once, when it is made."""

import hashlib
import secrets
from collections.abc import Iterable
from typing import Any

from gatekeeper.gate.ids import new_id
from gatekeeper.rules.access import Actor, Role
from gatekeeper.rules.errors import BadInput, NotFound, Unauthenticated, did_you_mean
from gatekeeper.rules.schema import check_name
from gatekeeper.rules.times import format_time
from gatekeeper.store import admin
from gatekeeper.store.store import Store
from gatekeeper.store.transaction import Snapshot, Transaction

_UNKNOWN = "The token is unknown or revoked. Make one with `gatekeeper token create`."


async def create(store: Store, name: str, roles: Iterable[Role], *, by: str) -> str:
    try:
        holder = Actor(check_name(name), frozenset(roles), new_id("tk"))
    except ValueError as error:
        raise BadInput(f"{error}.") from None
    token = f"gk_{secrets.token_urlsafe(32)}"
    await store.write(lambda tx: admin.add_token(tx, holder, _hash(token), by))
    return token


async def revoke(store: Store, which: str, *, by: str) -> list[str]:
    """Revoke one token by its id, or all that speak as a name."""

    def command(tx: Transaction) -> list[str]:
        live = list(tx.in_force.actors.values())
        holders = [actor for actor in live if which in (actor.token_id, actor.name)]
        if not holders:
            hint = did_you_mean(which, {actor.name for actor in live})
            raise NotFound(f"No live token has that id or name.{hint}")
        for holder in holders:
            admin.revoke_token(tx, holder, by)
        return [str(holder.token_id) for holder in holders]

    return await store.write(command, urgent=True)


async def list_(store: Store) -> list[dict[str, Any]]:
    return [
        {
            "id": row.id,
            "name": row.name,
            "roles": row.roles.split(),
            "created_at": format_time(row.created_ms),
            "revoked_at": row.revoked_ms and format_time(row.revoked_ms),
        }
        for row in await store.read(lambda snapshot: admin.all_tokens(snapshot.connection))
    ]


async def authenticate(store: Store, token: str) -> Actor:
    """Usually from memory. `check_still_live` catches a revocation that memory has missed."""
    hash_ = _hash(token)
    actor = store.in_force and store.in_force.actors.get(hash_)
    actor = actor or await store.read(lambda snapshot: snapshot.in_force.actors.get(hash_))
    if actor is None:
        raise Unauthenticated(_UNKNOWN)
    return actor


def check_still_live(snapshot: Snapshot, actor: Actor) -> None:
    if actor.token_id is not None and actor.token_id not in snapshot.in_force.token_ids:
        raise Unauthenticated(_UNKNOWN)


def _hash(token: str) -> str:
    # A token is 256 random bits, so a fast hash is as safe as a slow one.
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
