"""The nine targets, and the table that sets a run's figures beside them."""

import operator
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from benchmarks.bench import POSTGRESQL, SQLITE, number

IN_PROCESS = ("DBOS", "LangGraph", "agent-saga")
PEERS = {SQLITE: (*IN_PROCESS, "Temporal"), POSTGRESQL: IN_PROCESS}
_RATE = "lives_per_second"
_NOT_RUN, _NO_SUCH = "not run", "not offered by its dev server"


class Check(NamedTuple):
    """`value` is given the figures, and raises KeyError for one that was not measured."""

    label: str
    value: Callable[[dict], float]
    holds: Callable[[float, float], bool]
    bound: float
    unit: str = "x"
    database: str = ""


def _on_both(*checks):
    """Each is a function of the database's name."""
    return [check(db)._replace(database=db) for db in (SQLITE, POSTGRESQL) for check in checks]


def _of(subject, name):
    return lambda figures: figures[subject][name]


def _ratio(subject, name, *under):
    return lambda figures: figures[subject][name] / sum(figures[subject][n] for n in under)


def _lead(subject, others):
    """Over the fastest. If one of them did not run there is no saying which that is."""
    return lambda f: f[subject][_RATE] / max(f[other][_RATE] for other in others)


def _embedded(db):
    lead = _lead(f"Embedded, {db}", [f"{peer}, {db}" for peer in IN_PROCESS])
    return Check("", lead, operator.ge, 10 if db == SQLITE else 5)


def _ahead(db):
    lead = _lead(f"HTTP, {db}", [f"{peer}, {db}" for peer in PEERS[db]])
    return Check("to the fastest peer", lead, operator.gt, 1)


def _near_bare_http(db):
    return Check("to bare HTTP", _lead(f"HTTP, {db}", ["Bare HTTP"]), operator.ge, 0.5)


def _accept(db):
    ratio = _ratio(f"Accept, {db}", "gate_ms", "bare_commit_ms", "bare_http_ms")
    return Check("", ratio, operator.le, 3)


def _when_full(name, label):
    def check(db):
        ratio = _ratio(f"Million, {db}", f"full_{name}_ms", f"empty_{name}_ms")
        return Check(label, ratio, operator.le, 2)

    return check


def _below(subject, name, label, bound, unit):
    return lambda db: Check(label, _of(f"{subject}, {db}", name), operator.lt, bound, unit)


def _all_delivered(db):
    return Check("delivered once", _of(f"Burst, {db}", "delivered_once"), operator.ge, 10_000, "")


def _a_million(db):
    return Check("waiting", _of(f"Million, {db}", "waiting"), operator.ge, 1_000_000, "")


ROWS = [
    (
        "Lives a second, embedded, 64 clients",
        "10x the fastest in-process peer on SQLite; 5x on PostgreSQL",
        _on_both(_embedded),
    ),
    (
        "The same through the HTTP API",
        "Ahead of every peer, and half of bare HTTP",
        _on_both(_ahead, _near_bare_http),
    ),
    (
        "One client's accept, p50",
        "Within 3x a bare commit plus a bare round trip",
        _on_both(_accept),
    ),
    (
        "Lateness of release, p99, at half of peak",
        "Under 50 ms",
        _on_both(_below("Lateness", "p99_ms", "", 50, " ms")),
    ),
    (
        "A million effects waiting",
        "Accept, stop and the queue within 2x an empty gate's; under 300 MB; ready within 5 s",
        _on_both(
            _a_million,
            _when_full("accept", "accept"),
            _when_full("stop", "stop"),
            _when_full("queue", "`/v1/queue`"),
            _when_full("page", "queue page"),
            _below("Million", "memory_mb", "memory", 300, " MB"),
            _below("Million", "ready_s", "ready in", 5, " s"),
        ),
    ),
    (
        "10,000 windows ending in one second",
        "All delivered once; every stop within 200 ms",
        _on_both(_all_delivered, _below("Burst", "slowest_stop_ms", "slowest stop", 200, " ms")),
    ),
    (
        "`audit`, native events, one core",
        "Within 3x `json.loads`; at ten times the size, an event costs at most 1.25x",
        [
            Check(
                "to `json.loads`", _ratio("Audit, large", "cpu_s", "json_loads_s"), operator.le, 3
            ),
            Check("cost of an event", _of("Audit, large", "growth"), operator.le, 1.25),
        ],
    ),
    (
        "Kafka to findings",
        "Half the rate of a Faust agent that does nothing",
        [Check("", _ratio("Kafka", "worker_per_second", "faust_per_second"), operator.ge, 0.5)],
    ),
    (
        "`gatekeeper --help`, and importing the client",
        "Under 300 ms",
        [
            Check("`--help`", _of("Start", "help_ms"), operator.lt, 300, " ms"),
            Check("import", _of("Start", "import_ms"), operator.lt, 300, " ms"),
        ],
    ),
]


def judge(checks, figures):
    """What was measured, with each miss in bold, and the verdict. A gap is never `met`."""
    shown, outcomes = defaultdict(list), set()
    for check in checks:
        try:
            value = check.value(figures)
        except KeyError:
            outcome, text = None, _NOT_RUN
        else:
            outcome, text = check.holds(value, check.bound), f"{number(value)}{check.unit}"
        text = f"**{text}**" if outcome is False else text
        shown[check.database].append(f"{check.label} {text}".strip())
        outcomes.add(outcome)
    if outcomes == {None}:
        return "", _NOT_RUN
    verdict = "missed" if False in outcomes else "partly run" if None in outcomes else "met"
    lines = (f"{db}: {', '.join(texts)}".removeprefix(": ") for db, texts in shown.items())
    return "<br>".join(lines), verdict


def table(figures, *, whole):
    """Unless the run was of the `whole`, a row with no figure is left out."""
    rows = [(name, target, *judge(checks, figures)) for name, target, checks in ROWS]
    return _markdown(("Figure", "Target", "Measured", "Verdict"), rows, whole)


def standings(figures, *, whole):
    """Every contender's lives a second, and its CPU time for each, on both databases."""

    def cell(name, db):
        if name in PEERS[SQLITE] and name not in PEERS[db]:
            return _NO_SUCH
        if not (found := figures.get(name if name == "Bare HTTP" else f"{name}, {db}")):
            return _NOT_RUN
        return f"{number(found[_RATE])} ({number(found['cpu_ms_per_life'])} ms)"

    ours = {"Embedded": "Gatekeeper, embedded", "HTTP": "Gatekeeper, through HTTP"}
    rows = [
        (ours.get(name, name), cell(name, SQLITE), cell(name, POSTGRESQL))
        for name in (*ours, *PEERS[SQLITE], "Bare HTTP", "Bare commits")
    ]
    return _markdown(("Lives a second (CPU time a life)", SQLITE, POSTGRESQL), rows, whole)


def _markdown(head, rows, whole):
    rows = [row for row in rows if whole or not {*row[-2:]} <= {"", _NOT_RUN, _NO_SUCH}]
    lines = (head, ["---"] * len(head), *rows) if rows else ()
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
