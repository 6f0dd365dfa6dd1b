"""Every page of the console, on real things, for everyone who can and cannot sign in."""

import json

import pytest

from gatekeeper.console.app import _PAGES
from tests.access.calls import AUDIT, CALLS, PEOPLE, WATCHERS, an_effect, an_incident, nothing
from tests.access.site import EVERY_ROUTE, HOLDERS, revision


def a_batch(site):
    return {"effect": site.held().id}


def a_reviewed_batch(site):
    effect = site.held()
    return {"effect": f"{effect.id}:{effect.digest}"}


def a_revision(site):
    fields = revision(site.held())
    return fields | {"args": json.dumps(fields["args"])}


PAGES = {
    "GET /": CALLS["queue"],
    "GET /effects/{id}": CALLS["details"],
    "POST /effects/{id}/open": CALLS["open"],
    "POST /effects/{id}/stop": (PEOPLE, an_effect),
    "POST /effects/{id}/approve": CALLS["approve"],
    "POST /effects/{id}/extend": CALLS["extend"],
    "POST /effects/{id}/resolve": CALLS["resolve"],
    "GET /effects/{id}/revise": (WATCHERS, an_effect),
    "POST /effects/{id}/revise": (PEOPLE, a_revision),
    "POST /batch/stop": (PEOPLE, a_batch),
    "POST /batch/review": (WATCHERS, a_batch),
    "POST /batch/approve": (PEOPLE, a_reviewed_batch),
    "GET /freezes": CALLS["freezes"],
    "POST /freezes": CALLS["freeze"],
    "GET /freezes/{id}/lift": CALLS["backlog"],
    "POST /freezes/{id}/lift": CALLS["unfreeze"],
    "GET /budgets": CALLS["budgets"],
    "GET /rewinds": CALLS["rewinds"],
    "POST /rewinds": CALLS["rewind"],
    "GET /rewinds/plan": CALLS["plan"],
    "GET /rewinds/{id}": CALLS["get_rewind"],
    "GET /ledger": CALLS["ledger"],
    "GET /ledger.csv": CALLS["ledger"],
    "POST /ledger/{id}/tick": CALLS["tick"],
    "GET /incidents": CALLS["incidents"],
    "GET /incidents/{id}": CALLS["get_incident"],
    "GET /incidents/{id}/postmortem.html": CALLS["postmortem"],
    "GET /incidents/{id}/postmortem.md": CALLS["postmortem"],
    "GET /incidents/{id}/quarantine": (PEOPLE, an_incident),
    "POST /incidents/{id}/quarantine": (PEOPLE, an_incident),
    "GET /quarantines/{id}": (WATCHERS, CALLS["get_quarantine"][1]),
    "GET /findings": CALLS["findings"],
    "GET /findings/{id}": CALLS["get_finding"],
    "GET /log": (AUDIT, nothing),
}
# What answers with no token and no sign-in, besides the console's static files.
PUBLIC = {
    *("GET /", "GET /healthz", "GET /readyz", "GET /openapi.json"),
    *("GET /console", "GET /console/{rest:path}", "POST /console/sign-out"),
    *("GET /console/sign-in", "POST /console/sign-in"),
    *("GET /console/sign-in/link", "POST /console/sign-in/link"),
}


@pytest.fixture(scope="module")
def desks(shared):
    """Each with the CSRF token of its session, so that only its sign-in can be what is wrong."""

    def signed_in(token):
        visitor = shared.visitor()
        assert visitor.sign_in(token).is_redirect
        return visitor, visitor.csrf()

    revoked, expiring = (
        shared.token("lee", "operator"),
        shared.expiring("lee", "operator", lasts_ms=1),
    )
    found = {role: signed_in(shared.tokens[role]) for role in WATCHERS}
    found |= {"revoked": signed_in(revoked), "expired": signed_in(expiring)}
    shared.revoke_elsewhere(revoked)
    shared.clock.elapsed_ms += 1
    for role in HOLDERS.keys() - WATCHERS:
        visitor = shared.visitor(headers={"Authorization": f"Bearer {shared.tokens[role]}"})
        assert visitor.sign_in(shared.tokens[role]).status_code == 403
        found[role] = visitor, visitor.csrf()
    nobody = shared.visitor()
    return found | {"nobody": (nobody, nobody.csrf())}


def visit(desk, address, fields):
    (visitor, csrf), (method, path), fields = desk, address.split(), dict(fields)
    path = "/console" + path.format(id=fields.pop("id", None))
    if method == "GET":
        return visitor.get(path, params=fields)
    return visitor.post(path, csrf=csrf, **fields)


def sent_to_sign_in(answer):
    return answer.headers.get("Location", "").startswith("/console/sign-in")


def test_every_address_that_the_gate_serves_has_an_entry(shared):
    served = {
        f"{method} {route.path}"
        for route in shared.app.routes
        for method in route.methods - {"HEAD"}
        if not route.path.startswith("/console/static/")
    }
    api = {f"{route.method} {route.path}" for route in EVERY_ROUTE.values()}

    assert PAGES.keys() == _PAGES.keys()
    assert served == api | {page.replace(" ", " /console") for page in PAGES} | PUBLIC


@pytest.mark.parametrize("address", _PAGES)
def test_a_page_serves_its_roles_and_changes_nothing_for_anyone_else(shared, desks, address):
    may, call = PAGES[address]
    fields = call(shared)
    before = shared.length

    for who in desks.keys() - may:
        answer = visit(desks[who], address, fields)
        no = 409 if "/batch/" in address else 403  # a batch lists its refusals
        assert answer.status_code == no if who in WATCHERS else sent_to_sign_in(answer), who
    assert shared.length == before

    for role in sorted(may):
        answer = visit(desks[role], address, fields)
        assert answer.status_code in (200, 303), role
        assert not sent_to_sign_in(answer)
        fields = call(shared) if address.startswith("POST") else fields
