"""Writing the log's index, a block at a time.

An index entry for each tag of each record would dirty a page for each, at every commit. So a block
is indexed once, by the transaction that fills it, in rows that lie together at the table's end.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from sqlalchemy import Connection

from gatekeeper.rules import history, tags
from gatekeeper.rules.effect import Effect
from gatekeeper.rules.exact import Args
from gatekeeper.rules.history import History
from gatekeeper.rules.rulebook import Rulebook
from gatekeeper.store import bulk, search
from gatekeeper.store.records import Records
from gatekeeper.store.tables.chain import log_blocks, log_tags

logger = logging.getLogger("gatekeeper")

# A stop may wait behind a block, so these bound the work on one.
_LONGEST_CHARS = 16_384
_MOST_TAGS = 200
_JUDGED = ("sending", *history.ENDINGS)
_ADD_BLOCK = log_blocks.insert()

Places = defaultdict[str, bytearray]


def extend(
    connection: Connection,
    rulebook: Rulebook,
    secret: bytes,
    written: range,
    known: Mapping[str, Effect] = {},
) -> None:
    """Index the blocks that the records just `written` have filled.

    It goes on from the last one indexed, and so catches up with whatever else has been writing.
    """
    full = written.stop // search.BLOCK
    if not (filled := full - written.start // search.BLOCK):
        return
    for block in range(search.blocks_indexed(connection), full)[: filled + 1]:
        _index(connection, Records(connection, rulebook, _LONGEST_CHARS, known), secret, block)


def _index(connection: Connection, reader: Records, secret: bytes, block: int) -> None:
    first = block * search.BLOCK
    records = reader.numbered(range(first, first + search.BLOCK), every_effect=False)
    in_chain, in_content = Places(bytearray), Places(bytearray)

    def note(
        postings: Places, places: bytes | bytearray, find: Callable[..., Any], *of: Any
    ) -> None:
        try:
            for tag in find(*of):
                postings[tag] += places
        except Exception:  # or one damaged record would fail every later write
            logger.exception("Record %s of the log could not be indexed.", first + places[0])
            in_chain[search.DAMAGED] += places

    for side, places in _sides(records):
        note(in_chain, places, _side_tags, side)
    for record in records:
        if (unread := record["seq"] in reader.unread) or record["content"] is not None:
            note(in_content, _place(record), _content_tags, record, unread)
    judged = [record for record in records if record["type"] in _JUDGED and record["effect"]]
    histories = reader.histories({record["effect"] for record in judged}, history.JUDGED_BY)
    for record in judged:
        note(in_chain, _place(record), _doubts, record, histories[record["effect"]])
    connection.execute(_ADD_BLOCK, {"block": block, **_span(records)})
    _insert(connection, block, secret, in_chain, in_content)


def _sides(records: list[Args]) -> Iterator[tuple[Callable[[], tags.Side], bytearray]]:
    """Each side that these records have, once, with the places of all that share it."""
    steps, scopes, data = (defaultdict[Any, bytearray](bytearray) for _ in range(3))
    by_id = {}
    for record in records:
        place, effect, type_ = record["seq"] % search.BLOCK, record["effect"], record["type"]
        steps[type_, record["actor"], record["state"]].append(place)
        if effect or type_ == "event":
            scopes[effect, record["action"], record["agent"], record["run"]].append(place)
        # The reader gives one object for each distinct `data`.
        data[key := (id(record["data"]), bool(effect), type_ == "event")].append(place)
        by_id[key] = record
    yield from ((partial(tags.of_step, *step), places) for step, places in steps.items())
    yield from ((partial(tags.of_scope, *scope), places) for scope, places in scopes.items())
    for key, places in data.items():
        given = tags.part(by_id[key], "data")
        yield partial(tags.of_data, given, of_effect=key[1], of_event=key[2]), places


def _side_tags(side: Callable[[], tags.Side]) -> list[str]:
    labels, values = side()
    return labels + tags.words(tags.text_of(values))


def _place(record: Args) -> bytes:
    return bytes([record["seq"] % search.BLOCK])


def _span(records: list[Args]) -> dict[str, int]:
    times_ms = [tags.to_ms(time) for time in {record["time"] for record in records}]
    times_ms += [
        tags.to_ms(tags.part(r, "content").get("time")) for r in records if r["type"] == "event"
    ]
    known_ms = [ms for ms in times_ms if ms is not None] or [0]
    return {"earliest_ms": min(known_ms), "latest_ms": max(known_ms)}


def _doubts(record: Args, its: History) -> Iterator[str]:
    """Where the terms cannot be read here, the question will have to look."""
    left, before = record["type"] == "sending", its.before(record["seq"])
    digest, reviewers = before.digest_at(record), before.reviewers
    if left and not before.seen(digest):
        yield tags.UNSEEN
    if reviewers is None or before.lacking(reviewers, digest):
        yield tags.LEFT_UNREVIEWED if left else tags.ENDED_UNREVIEWED


def _content_tags(record: Args, unread: bool) -> set[str]:
    found = tags.event_names(record)
    if unread:
        return found | {tags.UNREAD}
    if record["erased"]:
        return found
    read = set(tags.words(tags.content_text(record)))
    read.update(tags.arguments(tags.part(record, "content").get("args")))
    if len(read) > _MOST_TAGS:
        return found | {tags.UNREAD}
    read |= found
    return read


def _insert(
    connection: Connection, block: int, secret: bytes, in_chain: Places, in_content: Places
) -> None:
    hashed, rows = search.hasher(secret), dict[int, Args]()
    for column, postings in (("in_chain", in_chain), ("in_content", in_content)):
        for tag, places in postings.items():
            if (key := hashed(tag)) not in rows:  # two tags may share a hash
                rows[key] = {"block": block, "tag": key, "in_chain": b"", "in_content": b""}
            rows[key][column] += places
    bulk.insert(connection, log_tags, [rows[key] for key in sorted(rows)])
