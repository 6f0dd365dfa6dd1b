"""Every operation, where it lives in the HTTP API, and who may call it."""

from dataclasses import dataclass

from gatekeeper.rules.access import OVERSEERS, PEOPLE, Role


@dataclass(frozen=True, slots=True)
class Route:
    method: str
    path: str
    roles: frozenset[Role]
    summary: str


_AGENT = frozenset({Role.AGENT})
_REVIEWER = frozenset({Role.REVIEWER})
_OPERATOR = frozenset({Role.OPERATOR})
_READERS = OVERSEERS | _AGENT
_AUDIT = frozenset({Role.AUDITOR, Role.OPERATOR})
_WATCHERS = PEOPLE | _AUDIT
_REPORTERS = frozenset({Role.AGENT, Role.REVIEWER, Role.OPERATOR})
_ONE = "/v1/effects/{id}"

ROUTES = {
    "request": Route("POST", "/v1/effects", _AGENT, "Ask for an effect"),
    "list": Route("GET", "/v1/effects", _READERS, "List effects, oldest first"),
    "get": Route("GET", _ONE, _READERS, "Read an effect, or wait until you can act on it"),
    "queue": Route("GET", "/v1/queue", _WATCHERS, "List what waits for a person, by deadline"),
    "details": Route(
        "GET", f"{_ONE}/details", _WATCHERS, "Read an effect with its twin, history and notices"
    ),
    "review": Route("POST", f"{_ONE}/reviews", _REVIEWER, "Give a verdict on a digest"),
    "open": Route("POST", f"{_ONE}/open", PEOPLE, "Read an effect, and say that you have looked"),
    "approve": Route("POST", f"{_ONE}/approve", PEOPLE, "Approve a digest"),
    "stop": Route("POST", f"{_ONE}/stop", PEOPLE | _AGENT, "Stop an effect"),
    "extend": Route("POST", f"{_ONE}/extend", PEOPLE, "Lengthen an effect's window"),
    "revise": Route("POST", f"{_ONE}/revise", PEOPLE | _AGENT, "Change the arguments"),
    "claim": Route("POST", f"{_ONE}/claim", _AGENT, "Win the right to perform an effect"),
    "heartbeat": Route("POST", f"{_ONE}/heartbeat", _AGENT, "Extend a lease"),
    "complete": Route("POST", f"{_ONE}/complete", _AGENT, "Say how a claimed effect went"),
    "resolve": Route("POST", f"{_ONE}/resolve", PEOPLE, "Settle an effect that is in doubt"),
    "freeze": Route("POST", "/v1/freezes", PEOPLE, "Release nothing in a scope"),
    "freezes": Route("GET", "/v1/freezes", _WATCHERS, "List the freezes in force"),
    "unfreeze": Route("DELETE", "/v1/freezes/{id}", PEOPLE, "Lift a freeze"),
    "backlog": Route(
        "GET", "/v1/freezes/{id}/backlog", _WATCHERS, "See what lifting a freeze would let go"
    ),
    "budgets": Route("GET", "/v1/budgets", _WATCHERS, "List what has been spent of each budget"),
    "plan": Route("GET", "/v1/rewinds/plan", _WATCHERS, "See what a rewind would do"),
    "rewind": Route("POST", "/v1/rewinds", _OPERATOR, "Freeze a scope, stop it and undo it"),
    "rewinds": Route("GET", "/v1/rewinds", _WATCHERS, "List rewinds, newest first"),
    "get_rewind": Route("GET", "/v1/rewinds/{id}", _WATCHERS, "Read a rewind, with its steps"),
    "ledger": Route("GET", "/v1/ledger", _WATCHERS, "List what could not be undone"),
    "tick": Route("POST", "/v1/ledger/{id}/tick", PEOPLE, "Say that it has been put right"),
    "findings": Route(
        "GET", "/v1/findings", _WATCHERS, "List findings, in order of their last change"
    ),
    "get_finding": Route("GET", "/v1/findings/{id}", _WATCHERS, "Read a finding"),
    "incidents": Route("GET", "/v1/incidents", _WATCHERS, "List incidents, oldest first"),
    "get_incident": Route("GET", "/v1/incidents/{id}", _WATCHERS, "Read an incident"),
    "postmortem": Route(
        "GET", "/v1/incidents/{id}/postmortem", _AUDIT, "Explain an incident from its evidence"
    ),
    "quarantine": Route(
        "POST", "/v1/quarantines", PEOPLE, "Send unreviewed subjects for review again"
    ),
    "quarantines": Route("GET", "/v1/quarantines", _READERS, "List quarantines"),
    "get_quarantine": Route(
        "GET", "/v1/quarantines/{id}", OVERSEERS, "Read a quarantine, with its progress"
    ),
    "log": Route("GET", "/v1/log", _AUDIT, "Read the log, oldest first"),
    "search": Route("GET", "/v1/log/search", _AUDIT, "Search the log, newest first"),
    "ask": Route("GET", "/v1/log/questions/{id}", _AUDIT, "Answer one of the auditor's questions"),
    "erase": Route("POST", "/v1/erasures", _OPERATOR, "Erase one person's data"),
    "reload": Route("POST", "/v1/reload", _OPERATOR, "Have this node read its files again"),
    "report": Route("GET", "/v1/report", _AUDIT, "Measure whether people look in time"),
    "checkpoint": Route("POST", "/v1/log/checkpoints", _AUDIT, "Sign the log as it is now"),
    "actions": Route("GET", "/v1/actions", _READERS, "List the gated actions, and the reads"),
    "me": Route("GET", "/v1/me", frozenset(Role) - {Role.METRICS}, "Say who this token speaks as"),
}
# These take or give something other than one JSON object.
EVENTS = Route("POST", "/v1/events", _REPORTERS, "Report events, in any format that `audit` reads")
TRACES = Route("POST", "/v1/traces", _REPORTERS, "Report spans, as OTLP over HTTP")
METRICS = Route("GET", "/metrics", _AUDIT | {Role.METRICS}, "Metrics, for Prometheus")
