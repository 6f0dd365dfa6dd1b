"""Queries on findings."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from sqlalchemy import Connection, bindparam, delete, func, literal_column, select

from gatekeeper.monitor.dossier import Ruling
from gatekeeper.monitor.finding import Finding
from gatekeeper.monitor.incidents import Brief, Group
from gatekeeper.store import bulk, documents
from gatekeeper.store.tables import findings

c = findings.c

_STANDS = c.withdrawn == literal_column("0")  # a literal, or the partial index goes unused
_OF_MANY = select(c.dossier, c.document).where(bulk.among(c.dossier, "names"), _STANDS)
_OF_ONE = select(c.document).where(
    c.dossier == bindparam("name"),
    c.time_us.between(bindparam("since"), bindparam("until")),
    _STANDS,
)
_ORDER = (c.check_name, c.action, c.timed, c.time_us, c.id)
_BRIEFS = select(*_ORDER, c.agent, c.run, c.subject).where(_STANDS).order_by(*_ORDER)
_DELETE = delete(findings).where(bulk.among(c.id, "ids"))


def of_dossiers(connection: Connection, names: Collection[str]) -> Mapping[str, list[Finding]]:
    found = defaultdict(list)
    for name, document in connection.execute(_OF_MANY, {"names": names}) if names else ():
        found[name].append(documents.read(document, Finding))
    return found


def ruled_on(connection: Connection, name: str, ruling: Ruling) -> list[Finding]:
    span = {"name": name, "since": ruling.since_us, "until": ruling.until_us}
    return [documents.read(document, Finding) for document in connection.scalars(_OF_ONE, span)]


def row(seq: int, dossier: str | None, finding: Finding, *, withdrawn: bool) -> dict[str, Any]:
    return {
        "seq": seq,
        "id": finding.id,
        "dossier": dossier,
        "check_name": finding.check.value,
        "action": finding.action or "",
        "timed": int(finding.timed),
        "time_us": finding.time_us,
        "agent": finding.agent,
        "run": finding.run,
        "subject": finding.subject,
        "withdrawn": int(withdrawn),
        "document": documents.write(finding),
    }


def save(connection: Connection, rows: list[dict[str, Any]]) -> None:
    """Each replaces what was known of its finding."""
    if latest := {row["id"]: row for row in rows}:
        connection.execute(_DELETE, {"ids": list(latest)})
        bulk.insert(connection, findings, list(latest.values()))


def by_id(connection: Connection, id_: str) -> tuple[Finding, bool] | None:
    """The finding, and whether it is withdrawn."""
    found = connection.execute(select(c.document, c.withdrawn).where(c.id == id_)).first()
    return (documents.read(found.document, Finding), bool(found.withdrawn)) if found else None


def page(
    connection: Connection,
    *,
    after: int,
    most: int,
    equal: dict[str, Any],
    group: Group | None,
    newest: bool,
) -> list[tuple[int, Finding]]:
    beyond = c.seq < after if newest and after else c.seq > after
    query = select(c.seq, c.document).where(beyond, *(c[k] == v for k, v in equal.items()))
    if group:
        first = group.first
        query = query.where(
            *(c.check_name == first.check, c.action == first.action, c.timed == int(first.timed)),
            c.time_us.between(first.time_us, group.last.time_us),
        )
    rows = connection.execute(query.order_by(c.seq.desc() if newest else c.seq).limit(most))
    return [(seq, documents.read(document, Finding)) for seq, document in rows]


def latest_seq(connection: Connection) -> int:
    """It moves whenever any finding does."""
    return connection.scalar(select(func.max(c.seq))) or 0


def briefs(connection: Connection) -> Iterator[Brief]:
    """Every finding that stands, in order, a few at a time."""
    with connection.execute(_BRIEFS.execution_options(yield_per=2_000)) as rows:
        for check, action, timed, *rest in rows:
            yield Brief(check, action, bool(timed), *rest)
