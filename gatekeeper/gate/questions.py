"""The auditor's questions, each answered in words and in rows. `departures.py` has three more."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain
from typing import Any

from msgspec import Struct
from pydantic import Field

from gatekeeper.gate import departures, inputs
from gatekeeper.gate.departures import EXECUTED, about, in_scope
from gatekeeper.gate.search import Finder, Scope, Step, has
from gatekeeper.rules import tags
from gatekeeper.rules.access import Actor
from gatekeeper.rules.errors import BadInput, NotFound
from gatekeeper.rules.exact import Args
from gatekeeper.rules.history import WORDINGS, History
from gatekeeper.rules.questions import FORMS, Question, tally
from gatekeeper.rules.text import ERASED, counted, listed, quoted
from gatekeeper.store import search as stored
from gatekeeper.store.transaction import Snapshot

_REQUESTED = tags.label("type", "requested")
_could_be_the_gates = re.compile("[0-9a-f]{32}").fullmatch


class Asked(Scope):
    id: Question
    about: inputs.Label | None = Field(default=None, description="The effect, key or event.")


class AnswerPage(Struct, frozen=True):
    """`answer` is in plain words. Each of the `items` has the `columns`, in that order."""

    question: str
    answer: str
    columns: list[str]
    items: list[dict[str, Any]]
    next: str | None


def answer(snapshot: Snapshot, _: Actor, given: Asked) -> AnswerPage:
    _check(given)
    finder, form, cursor = Finder(snapshot), FORMS[given.id], None
    if given.id is Question.APPROVED:
        said, rows = _approved(finder, given.about or "")
    elif given.id is Question.CAUSE:
        said, rows = _cause(finder, given.about or "", given.limit)
    else:
        rows, cursor = finder.page(_LISTS[given.id](finder, given), given.limit)
        whole = not (cursor or given.cursor)
        if whole and not rows:
            _check_names(finder, given, snapshot.world.rulebook.all_policies)
        if given.about:
            said = _maker(finder, given.about, rows, whole=whole)
        else:
            said = tally(given.id, rows, whole=whole)
    columns = form.columns.split()
    items = [{name: row.get(name) for name in columns} for row in rows]
    return AnswerPage(form.words, said, columns, items, cursor)


def _check(given: Asked) -> None:
    """A filter that was ignored would make the answer seem to be about something else."""
    form, name = FORMS[given.id], quoted(given.id)
    if given.about and not form.about:
        raise BadInput(f"{name} is about no one thing. Narrow it by action, agent, run or time.")
    if not form.scoped and not given.about:
        raise BadInput(f"{name} needs {form.about}.")
    if not form.scoped and (given.labels or given.since or given.until or given.cursor):
        raise BadInput(f"{name} takes {form.about}, and no filter.")


def _check_names(finder: Finder, given: Asked, actions: Collection[str]) -> None:
    """A misspelt name must not read as an all-clear."""
    for name in tags.SCOPE:
        value = getattr(given, name)
        if not value or (name == "action" and value in actions):
            continue
        if not any(finder.matching([{tags.label(name, value)}])):
            raise NotFound(f"The log has no {name} {quoted(value)}. A name must match exactly.")


def _approved(finder: Finder, id_: str) -> tuple[str, list[Args]]:
    history = finder.records.histories([id_], notices=True)[id_]
    if not history.records:
        raise NotFound(f"The log has no effect {quoted(id_)}.")
    approvals = history.of("approved")
    rows = [_approval(record, history) for record in approvals][::-1]
    if people := list(dict.fromkeys(row["person"] for row in rows[::-1] if row["latest"])):
        said = f"{listed(people)} approved it."
    else:
        said = "No approval of it still counts." if rows else "Nobody approved it."
        looks = history.of("opened", digest=history.digest)
        lookers = [look["actor"] for look in looks if tags.part(look, "data").get("in_time")]
        said += f" {listed(lookers) or 'Nobody'} opened it in time."
        if writers := {r["actor"] for r in history.of("revised") if r["actor"] != r["agent"]}:
            said += f" {listed(sorted(writers))} revised it."
    for why, count in Counter(filter(None, map(history.voided, approvals))).items():
        said += f" {why} voided {counted(count, 'earlier approval')}."
    if effect := finder.records.effect(id_):
        said += f" It is {effect.state.replace('_', ' ')}."
    return said, rows


def _approval(record: Args, history: History) -> Args:
    person, before = record["actor"], history.before(record["seq"])
    digest = before.digest_at(record)
    args = [
        _content(wording).get("args", ERASED) for wording in before.of(*WORDINGS, digest=digest)
    ]
    notices = [
        n for n in before.of("notice_delivered", digest=digest) if n["data"]["person"] == person
    ]
    looks = [look for look in before.of("opened", digest=digest) if look["actor"] == person]
    return about(record) | {
        "person": person,
        "latest": digest == history.digest and not history.voided(record),
        "args": args[-1] if args else None,
        "notices": [{"channel": n["data"]["channel"], **_content(n)} for n in notices],
        "notified": notices[0]["time"] if notices else None,
        "opened": looks[0]["time"] if looks else None,
        "digest": digest,
    }


def _content(record: Args) -> Args:
    return {"summary": ERASED} if record["erased"] else tags.part(record, "content")


def _keys(finder: Finder, given: Asked) -> Iterator[Step]:
    """Each executed call. For one key, also the request that the gate made it for."""
    wanted = (
        [{EXECUTED, _REQUESTED}, {tags.label("key", given.about)}] if given.about else [{EXECUTED}]
    )
    seqs = finder.index.candidates(wanted + given.labels, given.period, given.cursor)
    for batch in finder.batches(seqs):
        kept = {r["seq"]: r for r in batch if has(r, wanted) and in_scope(r, given)}
        issued = _issued(finder, {key for record in kept.values() if (key := _key(record))})
        for seq in (record["seq"] for record in batch):
            yield seq, _use(kept[seq], issued) if seq in kept else None


def _key(record: Args) -> str | None:
    return tags.part(record, "data" if record["effect"] else "content").get("key")


def _issued(finder: Finder, keys: set[str]) -> dict[str, str]:
    """The effect that the gate made each for, whether or not it ever released it."""
    keys = set(filter(_could_be_the_gates, keys))
    found = stored.released_under(finder.connection, keys)
    others = {tags.label("key", key) for key in keys if key not in found}
    for record in finder.matching([{_REQUESTED}, others]) if others else ():
        found[record["data"]["key"]] = record["effect"]
        if len(found) == len(keys):
            break
    return found


def _use(record: Args, issued: dict[str, str]) -> Args:
    key = _key(record)
    made_by = key and ("gate" if key in issued else "model")
    if key and record["erased"] and not record["effect"]:
        made_by = tags.part(record, "data").get("key_origin", "unknown")
    return about(record) | {
        "key": key,
        "made_by": made_by,
        "source": "gate" if record["effect"] else record["actor"],
        "id": record["effect"] or tags.part(record, "content").get("id"),
        "issued_for": issued.get(key or ""),
    }


def _maker(finder: Finder, key: str, rows: list[Args], *, whole: bool) -> str:
    uses = counted(sum(row["source"] != "gate" for row in rows), "executed call")
    used = f"Events report {'' if whole else 'at least '}{uses} with it."
    if effect := _issued(finder, {key}).get(key):
        return f"The gate made this key, for {effect}. {used}"
    if rows or not whole:
        return f"The model or its code made this key: the gate never did. {used}"
    return (
        "The gate never made this key. No executed call that matches has it, unless one was erased."
    )


def _cause(finder: Finder, id_: str, most: int) -> tuple[str, list[Args]]:
    """The event, and then each one's parent."""
    named = finder.matching([{tags.label("id", id_)}])
    if (event := next(named, None)) is None:
        raise NotFound(
            f"The log has no event {quoted(id_)}, or it is erased. Give the id that its source "
            "gave it, as `gatekeeper log search --type event` shows."
        )
    notes = ["Other events have this id too, and this is the newest."] if next(named, None) else []
    line = {event["seq"]: event}
    while True:
        name, parent_id = quoted(event["content"]["id"]), event["content"].get("parent")
        if not parent_id:
            said = f"It goes back {counted(len(line) - 1, 'step')} to {name}, which names no cause."
            said = said if len(line) > 1 else "It names no parent, so its cause is unknown."
        elif len(line) == most:
            said = f"It goes back to {name}, and further than these {counted(most, 'event')}."
        elif (parent := _parent(finder, event)) is None:
            said = f"It goes back to {quoted(parent_id)}, which was never reported, or is erased."
        elif parent["seq"] in line:
            said = f"It has no first cause: {name} names {quoted(parent_id)}, which makes a circle."
        else:
            if parent["actor"] != event["actor"]:
                notes.append(f"The parent of {name} was reported by another source.")
            event = line[parent["seq"]] = parent
            continue
        rows = [r["content"] | about(r) | {"source": r["actor"]} for r in line.values()]
        return " ".join([said, *notes[:3]]), rows


def _parent(finder: Finder, event: Args) -> Args | None:
    """An id is its source's own, so the event's source comes first. A parent may arrive late."""
    wanted, other = [{tags.label("id", event["content"]["parent"])}], None
    for found in chain(finder.matching(wanted, event["seq"]), finder.matching(wanted)):
        if (found["actor"], found["content"].get("source")) == (
            (event["actor"], event["content"].get("source"))
        ):
            return found
        other = other or found
    return other


_LISTS = {
    Question.UNSEEN: departures.unseen,
    Question.SENT: departures.sent,
    Question.UNREVIEWED: departures.unreviewed,
    Question.KEY: _keys,
}
