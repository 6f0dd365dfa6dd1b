"""The questions about what left: all of it, what nobody saw, and what no reviewer passed."""

from collections.abc import Callable, Iterable, Iterator

from gatekeeper.gate.search import Finder, Scope, Step, has
from gatekeeper.monitor.event import US_PER_MS
from gatekeeper.monitor.finding import Finding
from gatekeeper.rules import canary, limits, tags
from gatekeeper.rules.exact import Args
from gatekeeper.rules.history import ENDINGS, History
from gatekeeper.rules.text import ERASED
from gatekeeper.rules.times import format_time
from gatekeeper.store import documents
from gatekeeper.store import search as stored

EXECUTED = tags.label("event", "executed")
_SENDING = tags.label("type", "sending")
_ASKED_OF = ("requested", "sending", "event", *ENDINGS)
_END = 2**56  # past any record's number. A cursor holds the part of the answer above that.

Row = Callable[[Args, History], Args | None]


def sent(finder: Finder, given: Scope) -> Iterator[Step]:
    def row(record: Args, history: History) -> Args | None:
        if has(record, [{EXECUTED}]):
            event = tags.part(record, "content")
            args = ERASED if record["erased"] else event.get("args")
            told = {"state": event.get("outcome"), "args": args}
            return about(record) | {"source": record["actor"], "id": event.get("id")} | told
        if not _first_to_leave(record, history, given, lambda *_: True):
            return None
        effect = finder.records.masked_effect(record["effect"])
        args = effect and (ERASED if effect.erased else effect.request.args)
        return _of_effect(finder, record) | {"source": "gate", "args": args}

    return _steps(finder, given, _candidates(finder, given, {_SENDING, EXECUTED}), row)


def unseen(finder: Finder, given: Scope) -> Iterator[Step]:
    def nobody_looked(attempt: Args, before: History) -> bool:
        return not before.seen(before.digest_at(attempt))

    def row(record: Args, history: History) -> Args | None:
        if not _first_to_leave(record, history, given, nobody_looked):
            return None
        before = history.before(record["seq"])
        notices = before.of("notice_delivered", digest=before.digest_at(record))
        effect = finder.records.masked_effect(record["effect"])
        return _of_effect(finder, record) | {
            "effect": record["effect"],
            "told": sorted({notice["data"]["person"] for notice in notices}),
            "summary": effect and effect.summary,
        }

    return _steps(finder, given, _candidates(finder, given, {tags.UNSEEN}), row)


def unreviewed(finder: Finder, given: Scope) -> Iterator[Step]:
    """The gravest first: what left, the monitor's findings, what waits, and what ended."""
    parts = (_left, _findings, _pending, _ended)
    first, before = divmod(given.cursor, _END)
    for number, part in list(enumerate(parts))[first:]:
        rest = given.model_copy(update={"cursor": before if number == first else 0})
        yield from ((number * _END + seq, row) for seq, row in part(finder, rest))


def about(record: Args) -> Args:
    """What every row says of its record."""
    happened_ms = tags.times_ms(record)[-1]
    time = None if happened_ms is None else format_time(happened_ms, "milliseconds")
    return {"time": time, "record": record["seq"], **{name: record[name] for name in tags.SCOPE}}


def in_scope(record: Args, given: Scope) -> bool:
    return has(record, given.labels) and given.period.holds(tags.times_ms(record)[-1])


def _left(finder: Finder, given: Scope) -> Iterator[Step]:
    def row(record: Args, history: History) -> Args | None:
        if not _first_to_leave(record, history, given, lambda *at: bool(_lacks(finder, *at))):
            return None
        return _lacking(finder, record, history.before(record["seq"]), "left")

    return _steps(finder, given, _candidates(finder, given, {tags.LEFT_UNREVIEWED}), row)


def _ended(finder: Finder, given: Scope) -> Iterator[Step]:
    def row(record: Args, history: History) -> Args | None:
        ended = record["effect"] and record["type"] in ENDINGS
        return _lacking(finder, record, history.before(record["seq"]), "ended") if ended else None

    return _steps(finder, given, _candidates(finder, given, {tags.ENDED_UNREVIEWED}), row)


def _pending(finder: Finder, given: Scope) -> Iterator[Step]:
    def row(record: Args, history: History) -> Args | None:
        return _lacking(finder, record | {"data": {}}, history, "pending")  # its latest digest

    before, most = given.cursor or _END, limits.SEARCH_RECORDS + 1
    return _steps(finder, given, stored.pending_reviews(finder.connection, before, most), row)


def _findings(finder: Finder, given: Scope) -> Iterator[Step]:
    before, most = given.cursor or _END, limits.SEARCH_RECORDS + 1
    for seq, document in stored.unreviewed_findings(finder.connection, before, most):
        row = None
        if finding := documents.readable(document, Finding):
            scope = {name: getattr(finding, name) for name in tags.SCOPE}
            time_ms = finding.time_us // US_PER_MS
            if given.period.holds(time_ms) and _concerns(finding, given):
                row = scope | {"time": format_time(time_ms, "milliseconds"), "record": seq}
                row |= {"standing": "finding", "id": finding.id, "lacks": finding.message}
        yield seq, row


def _concerns(finding: Finding, given: Scope) -> bool:
    """One agent may approve a subject, and another execute it."""
    parties = [finding, *(e for e in finding.events if e.type in ("approved", "executed"))]
    wanted = {name: value for name in ("agent", "run") if (value := getattr(given, name))}
    return given.action in (None, "", finding.action) and any(
        all(getattr(party, name) == value for name, value in wanted.items()) for party in parties
    )


def _lacks(finder: Finder, record: Args, before: History) -> dict[str, str]:
    """Erasure takes the terms from the log. The effect's row still has them."""
    reviewers = before.reviewers
    if reviewers is None:
        if (effect := finder.records.effect(record["effect"])) is None:
            return {"its reviewers": "unknown"}
        reviewers = list(effect.terms.reviewers)
    return before.lacking(reviewers, before.digest_at(record))


def _lacking(finder: Finder, record: Args, before: History, standing: str) -> Args | None:
    if record["agent"] == canary.AGENT and standing != "left":  # it is meant to lack one
        return None
    if not (lacks := _lacks(finder, record, before)):
        return None
    said = ", ".join(f"{reviewer}: {verdict}" for reviewer, verdict in lacks.items())
    return _of_effect(finder, record) | {"standing": standing, "lacks": said}


def _first_to_leave(
    record: Args, history: History, given: Scope, test: Callable[[Args, History], bool]
) -> bool:
    """So that an effect is listed once, however many attempts it took."""
    if record["type"] != "sending":
        return False
    for attempt in history.departures():
        in_period = given.period.holds(tags.to_ms(attempt["time"]))
        if in_period and test(attempt, history.before(attempt["seq"])):
            return bool(attempt["seq"] == record["seq"])
    return False


def _of_effect(finder: Finder, record: Args) -> Args:
    effect = finder.records.effect(record["effect"])
    return about(record) | {"id": record["effect"], "state": effect and effect.state}


def _candidates(finder: Finder, given: Scope, one_of: set[str]) -> Iterator[int]:
    return finder.index.candidates([one_of, *given.labels], given.period, given.cursor)


def _steps(finder: Finder, given: Scope, seqs: Iterable[int], row: Row) -> Iterator[Step]:
    for batch in finder.batches(seqs):
        kept = {r["seq"]: r for r in batch if r["type"] in _ASKED_OF and in_scope(r, given)}
        histories = finder.records.histories({r["effect"] for r in kept.values() if r["effect"]})
        for record in batch:
            history = histories.get(record["effect"], History(()))
            yield record["seq"], row(record, history) if record["seq"] in kept else None
