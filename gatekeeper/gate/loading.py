"""Putting a configuration in force: what it changes, what it must not do unasked, its record."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Struct, structs
from pydantic import Field

from gatekeeper.gate import inputs, sign_ins
from gatekeeper.rules import exact
from gatekeeper.rules.change import Record
from gatekeeper.rules.errors import BadInput, Conflict
from gatekeeper.rules.rulebook import Rulebook
from gatekeeper.rules.schema import OneOrMany
from gatekeeper.rules.text import counted
from gatekeeper.store import admin
from gatekeeper.store.transaction import Snapshot, Transaction


class Asked(inputs.Input):
    drop: Annotated[tuple[inputs.Line, ...], OneOrMany] = Field(
        default=(),
        description="Actions that may lose their policy or their destination, "
        "which rejects their pending effects.",
    )


class ChangedNames(Struct, frozen=True):
    added: list[str]
    changed: list[str]
    removed: list[str]

    @classmethod
    def between(cls, old: Mapping[str, object], new: Mapping[str, object]) -> "ChangedNames":
        changed = sorted(key for key in old.keys() & new.keys() if old[key] != new[key])
        return cls(sorted(new.keys() - old.keys()), changed, sorted(old.keys() - new.keys()))

    @property
    def keys(self) -> list[str]:
        return sorted([*self.added, *self.changed, *self.removed])


class Reloaded(Struct, frozen=True):
    """`policies` are by action, for the whole gate. `settings` are by key, for this `node`."""

    node: str
    policies: ChangedNames
    settings: ChangedNames
    warnings: list[str]


@dataclass(frozen=True, slots=True)
class Occasion:
    """Who or what loads a configuration, and where."""

    how: Literal["start", "signal", "request"]
    node: str
    by: str | None = None
    drop: Collection[str] = ()


Reload = Callable[[str, Collection[str]], Awaitable[Reloaded]]


async def not_served(_by: str, _drop: Collection[str]) -> Reloaded:
    raise Conflict("Only a running `serve` or `worker` can reload.", code="not_served")


def install(tx: Transaction, rulebook: Rulebook, by: str | None = None) -> None:
    """For every node that shares the database."""
    if not is_in_force(rulebook, tx):
        admin.install_rulebook(tx, rulebook.succeeding(tx.world.rulebook), by)
        sign_ins.end_removed(tx)


def load(
    occasion: Occasion,
    rulebook: Rulebook,
    settings: Mapping[str, str],
    before: Mapping[str, str] | None,
    tx: Transaction,
) -> Reloaded:
    """`settings` and `before` are digests by key. With no `before`, those last loaded are used."""
    _refuse_what_was_not_meant(tx, rulebook, occasion)
    now = _keyed(settings, tx)
    was = admin.setting_digests(tx.connection) if before is None else _keyed(before, tx)
    policies = ChangedNames.between(_actions(tx.world.rulebook), _actions(rulebook))
    changed = ChangedNames.between(was, now)
    install(tx, rulebook, occasion.by)
    if policies.keys or changed.keys or occasion.how != "start":
        admin.keep_setting_digests(tx.connection, now)
        data = {
            "how": occasion.how,
            "node": occasion.node,
            "policies": structs.asdict(policies),
            "settings": {key: now.get(key) for key in changed.keys},
            "drop": sorted(occasion.drop),
        }
        tx.record(Record("configuration_loaded", occasion.by, data=data))
    return Reloaded(occasion.node, policies, changed, [])


def refused(occasion: Occasion, code: str, tx: Transaction) -> None:
    """Not the mistakes themselves, which quote files that may hold secrets."""
    data = {"how": occasion.how, "node": occasion.node, "code": code}
    tx.record(Record("configuration_refused", occasion.by, data=data))


def is_in_force(rulebook: Rulebook, snapshot: Snapshot) -> bool:
    in_force = snapshot.world.rulebook
    return rulebook.succeeding(in_force).document == in_force.document


def other_than_last_loaded(settings: Mapping[str, str], snapshot: Snapshot) -> list[str]:
    """The keys in which `settings` differ from what was last loaded, by any node."""
    last = admin.setting_digests(snapshot.connection)
    return ChangedNames.between(last, _keyed(settings, snapshot)).keys


def _refuse_what_was_not_meant(tx: Transaction, new: Rulebook, occasion: Occasion) -> None:
    """A directory that is half copied, or a file that is half written, can be valid.

    A start with nothing pending is let through, since a gate that is down protects nobody.
    """
    losses = {}
    for action, was in tx.world.rulebook.policies.items():
        now = new.policies.get(action)
        if action in occasion.drop or (now and now.destination == was.destination):
            continue
        pending = admin.count_pending(tx.flush(), action, unless_to=now.destination if now else "")
        if pending or occasion.how != "start":
            fate = f"go to {now.destination}, not {was.destination}" if now else "lose its policy"
            cost = f", which rejects {counted(pending, 'pending effect')}" if pending else ""
            losses[action] = f"{action} would {fate}{cost}."
    if losses:
        command = "serve" if occasion.how == "start" else "reload"
        word = " ".join(f"--drop {action}" for action in losses)
        fix = f"Put the files right or, if that is meant, run `gatekeeper {command} {word}`."
        raise BadInput("\n".join([*losses.values(), fix]), code="would_drop", actions=list(losses))


def _actions(rulebook: Rulebook) -> dict[str, str]:
    digests = {action: policy.digest for action, policy in rulebook.policies.items()}
    return dict.fromkeys(rulebook.reads, "") | digests


def _keyed(digests: Mapping[str, str], snapshot: Snapshot) -> dict[str, str]:
    """With the gate's secret, so that no password can be guessed from the log."""
    return {key: exact.digest([key, it], snapshot.secret.hex())[:16] for key, it in digests.items()}
