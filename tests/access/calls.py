"""For each route: who may call it, and a call that would succeed.

The roles are written out, so that widening a route by mistake fails a test.
"""

from tests.access.site import revision, shown

AGENT, REVIEWER, OPERATOR = {"agent"}, {"reviewer"}, {"operator"}
PEOPLE = {"approver", "operator"}
AUDIT = {"auditor", "operator"}
WATCHERS = PEOPLE | AUDIT
READERS = WATCHERS | REVIEWER | AGENT
REPORTERS = AGENT | REVIEWER | OPERATOR


def nothing(_):
    return {}


def an_effect(site):
    return {"id": site.held().id}


def an_incident(site):
    return {"id": site.incident["id"]}


CALLS = {
    "request": (AGENT, lambda s: {"action": "mail.send", "args": {"id": s.unique()}, "run": "r"}),
    "list": (READERS, nothing),
    "get": (READERS, an_effect),
    "queue": (WATCHERS, nothing),
    "details": (WATCHERS, an_effect),
    "review": (REVIEWER, lambda s: shown(s.ready("docs.publish")) | {"outcome": "PASS"}),
    "open": (PEOPLE, an_effect),
    "approve": (PEOPLE, lambda s: shown(s.held())),
    "stop": (PEOPLE | AGENT, an_effect),
    "extend": (PEOPLE, an_effect),
    "revise": (PEOPLE | AGENT, lambda s: revision(s.held())),
    "claim": (AGENT, lambda s: {"id": s.ready().id}),
    "heartbeat": (AGENT, lambda s: s.claimed()),
    "complete": (AGENT, lambda s: s.claimed() | {"outcome": "delivered"}),
    "resolve": (PEOPLE, lambda s: {"id": s.in_doubt(), "outcome": "failed", "note": "Asked"}),
    "freeze": (PEOPLE, lambda s: {"run": s.unique(), "reason": "Look"}),
    "freezes": (WATCHERS, nothing),
    "unfreeze": (PEOPLE, lambda s: {"id": s.freeze()}),
    "backlog": (WATCHERS, lambda s: {"id": s.freeze()}),
    "budgets": (WATCHERS, nothing),
    "plan": (WATCHERS, lambda s: {"run": s.delivered_run()}),
    "rewind": (OPERATOR, lambda s: {"run": s.delivered_run(), "reason": "Wrong"}),
    "rewinds": (WATCHERS, nothing),
    "get_rewind": (WATCHERS, lambda s: {"id": s.rewind()}),
    "ledger": (WATCHERS, nothing),
    "tick": (PEOPLE, lambda s: {"id": s.ledger_entry(), "note": "Rang them"}),
    "findings": (WATCHERS, nothing),
    "get_finding": (WATCHERS, lambda s: {"id": s.incident["findings"][0]}),
    "incidents": (WATCHERS, nothing),
    "get_incident": (WATCHERS, an_incident),
    "postmortem": (AUDIT, an_incident),
    "quarantine": (PEOPLE, lambda s: {"incident": s.incident["id"]}),
    "quarantines": (READERS, lambda s: s.quarantine() and {"subject": "s1"}),
    "get_quarantine": (WATCHERS | REVIEWER, lambda s: {"id": s.quarantine()}),
    "log": (AUDIT, nothing),
    "search": (AUDIT, nothing),
    "ask": (AUDIT, lambda _: {"id": "sent"}),
    "erase": (OPERATOR, lambda _: {"values": ["zebedee@example.com"], "confirm": True}),
    "reload": (OPERATOR, nothing),
    "report": (AUDIT, nothing),
    "checkpoint": (AUDIT, nothing),
    "actions": (READERS, nothing),
    "me": (READERS, nothing),
    "events": (REPORTERS, lambda s: s.event()),
    "traces": (REPORTERS, lambda _: {"resourceSpans": []}),
    "metrics": (AUDIT | {"metrics"}, nothing),
}
