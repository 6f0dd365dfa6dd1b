"""Searching the log as people may see it. The index says where to look, and each record decides."""

import shlex
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Annotated

from pydantic import AfterValidator, Field

from gatekeeper.gate import inputs
from gatekeeper.rules import limits, tags, views
from gatekeeper.rules.access import Actor
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.exact import Args
from gatekeeper.rules.schema import OneOrMany
from gatekeeper.rules.states import State
from gatekeeper.rules.tags import Period
from gatekeeper.rules.text import quoted
from gatekeeper.rules.times import ms_of
from gatekeeper.store.records import Records
from gatekeeper.store.search import Index, Wanted
from gatekeeper.store.transaction import Snapshot

_AT_ONCE = 50
_MOST_WORDS = 8  # to look up. Any more are only checked.

# One record that was read: the cursor to go on from, and its item, or None if it did not match.
Step = tuple[int, Args | None]


def _arguments(text: str) -> list[str]:
    found = []
    for pair in shlex.split(text):
        path, equals, value = pair.partition("=")
        if not (path and equals):
            raise ValueError(f'{quoted(pair)} is not NAME=VALUE. Quote spaces, as to="Bob Smith"')
        found.append(tags.argument(path.removeprefix("args."), value))
    return found


def _check_arguments(text: str) -> str:
    _arguments(text)
    return text


class Scope(inputs.Page):
    action: inputs.Label | None = None
    agent: inputs.Label | None = None
    run: inputs.Label | None = None
    since: inputs.Time | None = None
    until: inputs.Time | None = None

    @property
    def period(self) -> Period:
        ends = {"since_ms": self.since, "until_ms": self.until}
        period = Period(**{name: ms_of(time) for name, time in ends.items() if time})
        if period.since_ms > period.until_ms:
            raise BadInput('"since" must be before "until".')
        return period

    @property
    def labels(self) -> list[set[str]]:
        return [{tags.label(name, value)} for name in tags.SCOPE if (value := getattr(self, name))]


class Search(Scope):
    text: Annotated[str, Field(max_length=limits.RUN_CHARS)] | None = Field(
        default=None, description="Whole words, in any letter case. One with * may be part of one."
    )
    arg: Annotated[str, Field(max_length=1_000), AfterValidator(_check_arguments)] | None = Field(
        default=None, description='Arguments and their values, such as to="Bob Smith" amount=500.'
    )
    type: inputs.Line | None = None
    state: Annotated[tuple[State, ...], OneOrMany] = ()
    person: inputs.Line | None = None
    effect: inputs.Line | None = None


class Finder:
    """One page's reading of the log."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.connection = snapshot.connection
        self.index = Index(snapshot.connection, snapshot.secret, snapshot.log_seq)
        self.records = Records(snapshot.connection, snapshot.world.rulebook)

    def batches(self, seqs: Iterable[int]) -> Iterator[list[Args]]:
        rest = iter(seqs)
        while batch := list(islice(rest, _AT_ONCE)):
            yield self.records.numbered(batch)

    def matching(self, wanted: Wanted, before: int = 0) -> Iterator[Args]:
        """Newest first, and looking no further than the caller does."""
        seqs = self.index.candidates(wanted, before=before)
        for misses, seq in enumerate(seqs):
            not_indexed = islice(seqs, min(max(seq - self.index.tail, 0), 4 * misses, _AT_ONCE))
            yield from (r for r in self.records.numbered([seq, *not_indexed]) if has(r, wanted))

    def page(self, steps: Iterable[Step], limit: int) -> tuple[list[Args], str | None]:
        """A page does bounded work, so `next` may follow one that found little or nothing."""
        items, last, chars = list[Args](), 0, 0
        for count, (cursor, item) in enumerate(steps):
            # What has been read is used up first, so every page gets somewhere.
            if count == limits.SEARCH_RECORDS or limits.SEARCH_BYTES < chars < self.records.chars:
                return items, str(last)
            if item and len(items) == limit:
                return items, str(last)
            if item or len(items) < limit:
                last = cursor
            items += [item] if item else []
            chars = self.records.chars
        return items, None


def has(record: Args, labels: Wanted) -> bool:
    found = tags.lasting_labels(record) | tags.event_names(record)
    return not any(found.isdisjoint(choices) for choices in labels)


def page(snapshot: Snapshot, _: Actor, given: Search) -> views.LogPage:
    finder, period = Finder(snapshot), given.period
    labels = given.labels
    labels += [{tags.label(n, value)} for n in ("type", "person") if (value := getattr(given, n))]
    labels += [{tags.label("state", state) for state in given.state}] if given.state else []
    phrases = (given.text or "").casefold().split()
    words = {word for phrase in phrases if "*" not in phrase for word in tags.words(phrase)}
    parts = [part for phrase in phrases for part in phrase.split("*")]
    arguments = _arguments(given.arg or "")

    def matches(record: Args) -> bool:
        if not has(record, labels) or not any(map(period.holds, tags.times_ms(record))):
            return False
        if arguments and not set(tags.arguments(_args(finder, record))).issuperset(arguments):
            return False
        text = f"{tags.chain_text(record)}\n{tags.content_text(record)}" if parts else ""
        return all(part in text for part in parts) and words.issubset(tags.words(text))

    among = None
    if given.effect:
        among = finder.index.records_of(given.effect)
    elif arguments:
        among = finder.index.sharing([{tag} for tag in arguments[:_MOST_WORDS]])
    telling = sorted(words, key=lambda word: (-len(word), word))[:_MOST_WORDS]
    wanted = labels + [{word} for word in telling]
    batches = finder.batches(finder.index.candidates(wanted, period, given.cursor, among))
    steps = ((r["seq"], r if matches(r) else None) for batch in batches for r in batch)
    return views.LogPage(*finder.page(steps, given.limit))


def _args(finder: Finder, record: Args) -> object:
    """A record with no arguments of its own goes by those that its effect has now."""
    content = tags.part(record, "content")
    if "args" in content or not record["effect"]:
        return content.get("args")
    effect = finder.records.masked_effect(record["effect"])
    return effect and effect.request.args
