"""The rulebook, freezes, tokens and on-call. They seldom change, so each node keeps a copy."""

from dataclasses import dataclass
from functools import lru_cache

from sqlalchemy import Connection, select

from gatekeeper.rules.access import Actor, Role
from gatekeeper.rules.accounts import Accounts
from gatekeeper.rules.effect import Moment
from gatekeeper.rules.quarantine import Quarantined
from gatekeeper.rules.rota import Shift
from gatekeeper.rules.rulebook import Rulebook
from gatekeeper.rules.world import Freeze, Hearing, World
from gatekeeper.store import containments, documents, quarantines, tables


@dataclass(frozen=True, slots=True)
class InForce:
    epoch: int  # of the head row. When that has moved on, this copy is stale.
    rulebook: Rulebook
    freezes: tuple[Freeze, ...]
    actors: dict[str, Actor]  # by the hash of a token that is not revoked. It may have expired.
    expiries: dict[str | None, int | None]  # of the same tokens, by id
    on_call: dict[str, Shift]
    thaws: tuple[Freeze, ...]
    quarantined: Quarantined

    def works(self, token_id: str | None, now_ms: int) -> bool:
        """Whether this token is known, and neither revoked nor expired."""
        expires_ms = self.expiries.get(token_id, now_ms)
        return expires_ms is None or now_ms < expires_ms

    def world(self, now: Moment, hearing: Hearing, accounts: Accounts) -> World:
        return World(
            now,
            self.rulebook,
            self.freezes,
            self.on_call,
            hearing,
            self.thaws,
            accounts,
            self.quarantined,
        )


def load(connection: Connection, epoch: int) -> InForce:
    rulebooks, freezes, tokens = tables.rulebooks, tables.freezes, tables.tokens
    newest = select(rulebooks.c.document).order_by(rulebooks.c.seq.desc()).limit(1)
    frozen = select(freezes.c.document).order_by(freezes.c.created_ms, freezes.c.id)
    unrevoked = connection.execute(select(tokens).where(tokens.c.revoked_ms.is_(None))).all()
    actors = {
        token.hash: Actor(token.name, frozenset(map(Role, token.roles.split())), token.id)
        for token in unrevoked
    }
    return InForce(
        epoch,
        rulebook := _rulebook(connection.scalar(newest) or "{}"),
        tuple(documents.read(document, Freeze) for document in connection.scalars(frozen)),
        actors,
        {token.id: token.expires_ms for token in unrevoked},
        {
            r.rota: documents.read(r.document, Shift)
            for r in connection.execute(select(tables.on_call))
        },
        containments.thaws(
            connection, max((p.expire for p in rulebook.policies.values()), default=0)
        ),
        quarantines.in_force(connection),
    )


@lru_cache(maxsize=4)
def _rulebook(document: str) -> Rulebook:
    return Rulebook.model_validate_json(document)
