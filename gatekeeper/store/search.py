"""Reading the log's index, which `index.py` writes. It says only which records may match.

For each block of records it has their span of time, and a row for each tag. So a search probes
once for each block, and a clock that steps back only widens a span.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from hashlib import blake2b
from itertools import islice

from sqlalchemy import Connection, bindparam, func, select

from gatekeeper.rules import tags
from gatekeeper.rules.states import PENDING
from gatekeeper.rules.tags import Period
from gatekeeper.store import bulk, tables
from gatekeeper.store.tables.chain import log_blocks, log_tags

BLOCK = 256  # so that a record's place in its block is one byte
DAMAGED = "not indexed"  # such a record may match anything

# For each set, a record must have one of its tags.
Wanted = Sequence[Collection[str]]

c, b, t = tables.log.c, log_blocks.c, log_tags.c
_FIRST_BLOCKS, _MOST_BLOCKS = 8, 512
_MOST_HOLDERS = 20_000
_POSTINGS = select(t.block, t.tag, t.in_chain, t.in_content).where(
    bulk.among(t.block, "blocks"), bulk.among(t.tag, "tags")
)


def hasher(secret: bytes) -> Callable[[str], int]:
    """Keyed, and so short that it is shared by countless words. A false match is only read."""
    keyed = blake2b(key=secret, person=b"log index", digest_size=4)

    def hashed(tag: str) -> int:
        state = keyed.copy()
        state.update(tag.encode(errors="replace"))
        return int.from_bytes(state.digest(), signed=True)

    return hashed


def blocks_indexed(connection: Connection) -> int:
    newest = connection.scalar(select(func.max(b.block)))
    return 0 if newest is None else int(newest) + 1


class Index:
    def __init__(self, connection: Connection, secret: bytes, log_seq: int) -> None:
        self._connection, self._hashed, self._end = connection, hasher(secret), log_seq + 1
        self.tail = blocks_indexed(connection) * BLOCK

    def candidates(
        self,
        wanted: Wanted,
        period: Period = tags.ALWAYS,
        before: int = 0,
        among: Collection[int] | None = None,
    ) -> Iterator[int]:
        """The numbers of all records that may match, newest first. A `before` of 0 is the end."""
        before = min(before or self._end, self._end)
        only = None if among is None else {seq // BLOCK for seq in among}
        not_yet_indexed = range(before - 1, self.tail - 1, -1)
        for seqs in (not_yet_indexed, self._indexed(wanted, period, before, only)):
            yield from (seq for seq in seqs if seq < before and (among is None or seq in among))

    def records_of(self, effect: str) -> set[int]:
        return set(self._connection.scalars(select(c.seq).where(c.effect == effect)))

    def sharing(self, arguments: Wanted) -> set[int] | None:
        """Records that may hold these, and all others of their effects. None if that is most."""
        holders = list(islice(self.candidates(arguments), _MOST_HOLDERS + 1))
        if len(holders) > _MOST_HOLDERS:
            return None
        theirs = tables.log.alias().c
        query = select(theirs.seq).where(c.seq.in_(holders), theirs.effect == c.effect)
        return {*holders, *self._connection.scalars(query)}

    def _indexed(
        self, wanted: Wanted, period: Period, before: int, only: set[int] | None
    ) -> Iterator[int]:
        keys = [{self._hashed(tag) for tag in _or_unknown(choices)} for choices in wanted]
        for blocks in self._blocks(period, before // BLOCK, only):
            found = self._postings(blocks, set().union(*keys)) if keys else {}
            for block in blocks:
                has = found.get(block, {})
                each = [b"".join(has.get(key, b"") for key in choices) for choices in keys]
                if all(each):
                    places = sorted(set(range(BLOCK)).intersection(*each), reverse=True)
                    yield from (block * BLOCK + place for place in places)

    def _blocks(self, period: Period, newest: int, only: set[int] | None) -> Iterator[list[int]]:
        """In ever larger batches, since what is common is found in the first."""
        query = select(b.block).where(
            b.latest_ms >= period.since_ms, b.earliest_ms <= period.until_ms
        )
        count = _FIRST_BLOCKS
        while blocks := self._connection.scalars(
            query.where(b.block <= newest).order_by(b.block.desc()).limit(count)
        ).all():
            if kept := [block for block in blocks if only is None or block in only]:
                yield kept
            newest, count = blocks[-1] - 1, min(4 * count, _MOST_BLOCKS)

    def _postings(self, blocks: list[int], keys: set[int]) -> dict[int, dict[int, bytes]]:
        found = defaultdict[int, dict[int, bytes]](dict)
        rows = self._connection.execute(_POSTINGS, {"blocks": blocks, "tags": list(keys)})
        for block, key, in_chain, in_content in rows:
            found[block][key] = in_chain + in_content
        return found


def _or_unknown(choices: Collection[str]) -> set[str]:
    unread = {tags.UNREAD} if any(map(tags.is_read_from_content, choices)) else set()
    return {*choices, DAMAGED, *unread}


def forget(connection: Connection, seqs: Collection[int]) -> None:
    """Drop what was indexed from these records' content. Call it as that content is erased."""
    places = defaultdict[int, bytearray](bytearray)
    for seq in seqs:
        places[seq // BLOCK].append(seq % BLOCK)
    for block, erased in places.items():
        here = t.block == block
        query = select(t.tag, t.in_content).where(here, t.in_content != b"")
        changed = [
            {"which": tag, "in_content": kept}
            for tag, before in connection.execute(query).all()
            if (kept := before.translate(None, erased)) != before
        ]
        if changed:
            connection.execute(log_tags.update().where(here, t.tag == bindparam("which")), changed)
            unused = (t.in_content == b"", t.in_chain == b"")
            connection.execute(log_tags.delete().where(here, *unused))


def forget_labels(connection: Connection, secret: bytes, seq: int, labels: Collection[str]) -> None:
    """An event's labels outlive its content, until they too are erased."""
    block, place = divmod(seq, BLOCK)
    here = t.block == block, t.tag.in_(list(map(hasher(secret), labels)))
    for tag, places in connection.execute(select(t.tag, t.in_chain).where(*here)).all():
        kept = places.translate(None, bytes([place]))
        connection.execute(log_tags.update().where(*here, t.tag == tag).values(in_chain=kept))
    connection.execute(log_tags.delete().where(*here, t.in_content == b"", t.in_chain == b""))


def pending_reviews(connection: Connection, before: int, most: int) -> list[int]:
    """The first records of the pending effects that wait for a reviewer, newest first."""
    e = tables.effects.c
    waits = e.state.in_(PENDING) & e.waiting_for.contains(" review:")
    query = select(e.seq).where(waits, e.seq < before).order_by(e.seq.desc())
    return list(connection.scalars(query.limit(most)))


def unreviewed_findings(connection: Connection, before: int, most: int) -> list[tuple[int, str]]:
    """Those that stand, newest first, each with the number of its latest record."""
    f = tables.findings.c
    query = select(f.seq, f.document).where(f.check_name == "unreviewed", f.withdrawn == 0)
    newest = query.where(f.seq < before).order_by(f.seq.desc())
    return [(seq, document) for seq, document in connection.execute(newest.limit(most))]


def released_under(connection: Connection, keys: Collection[str]) -> dict[str, str]:
    """The id of the effect that was released under each key, if one was."""
    e = tables.effects.c
    query = select(e.released_key, e.id).where(e.released_key.in_(keys))
    return {row.released_key: row.id for row in connection.execute(query)} if keys else {}
