"""Each route, as its callers use it."""

import json
import re
from decimal import Decimal

import pytest
from openapi_spec_validator import validate

from gatekeeper.routes import ROUTES
from tests.support.served import unique


def refusal(reply):
    return reply.status, reply["code"]


def large_payment(gate, **more):
    return gate.pay(unique("A"), 5000, **more)


def mail(gate, **more):
    return gate.ask("mail.send", {"id": unique("m")}, **more)


def payments_of(bank, effect):
    return [entry for entry in bank.ledger if entry.key == effect["key"]]


# Asking


def test_a_new_effect_is_201_a_duplicate_200_and_a_conflict_409(gate, bank):
    invoice = unique("A")
    first = gate.pay(invoice, reference="rent")
    again, other = gate.pay(invoice, reference="March rent"), gate.pay(invoice, 600)

    assert (first.status, first["duplicate"]) == (201, False)
    assert (again.status, again["duplicate"], again["id"]) == (200, True, first["id"])
    assert refusal(other) == (409, "conflict")
    assert (other["id"], other["differs"]) == (first["id"], ["amount"])
    assert gate.outcome(first)["result"] == {"id": f"tr_{first['key'][:8]}"}
    assert [entry.args for entry in payments_of(bank, first)] == [first["args"]]


def test_an_effect_has_the_fields_of_the_contract(gate):
    args = {"invoice": unique("A"), "to": "bob", "amount": 5000}
    effect = gate.ask("payments.transfer", args, run="r-1", reason="The rent is due.").json

    assert effect.keys() >= {"id", "digest", "key", "result", "release_at", "message"}
    assert (effect["action"], effect["args"]) == ("payments.transfer", args)
    assert (effect["run"], effect["agent"], effect["state"]) == ("r-1", "billing", "held")
    assert (effect["waiting_for"], effect["held_because"]) == (["approval"], ["Large transfer"])
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z", effect["created_at"])


def test_a_denied_request_is_created_as_rejected(gate):
    reply = gate.pay(unique("A"), -5)

    assert (reply.status, reply["state"]) == (201, "rejected")
    assert "The amount must be positive" in reply["message"]


def test_a_deliberate_repeat_waits_for_a_person(gate):
    first = mail(gate)
    repeat = gate.ask("mail.send", first["args"], repeat_of=first["id"])
    unknown = gate.ask("mail.send", first["args"], repeat_of="ef_nothing")

    assert (repeat.status, repeat["waiting_for"]) == (201, ["approval"])
    assert refusal(unknown) == (422, "unknown_original")


def pay_spelt(gate, invoice, amount):
    args = f'{{"invoice": "{invoice}", "to": "bob", "amount": {amount}}}'
    body = f'{{"action": "payments.transfer", "run": "{unique("run")}", "args": {args}}}'
    return gate.send("POST", "/v1/effects", body.encode(), by="billing")


@pytest.mark.parametrize("amount", ["9007199254740993", "0.10", "1234567890.12345678901234567890"])
def test_a_number_reaches_the_bank_as_it_was_written(gate, bank, amount):
    effect = pay_spelt(gate, unique("A"), amount)
    gate.act("approve", effect, digest=effect["digest"])

    assert gate.outcome(effect)["args"]["amount"] == Decimal(amount)
    assert f'"amount":{amount}'.encode() in payments_of(bank, effect)[0].raw


def test_three_spellings_of_500_are_one_amount(gate):
    invoice = unique("A")

    assert [pay_spelt(gate, invoice, n).status for n in ("500", "500.0", "5e2")] == [201, 200, 200]


def test_another_agent_sees_only_the_state_of_an_act_that_it_also_asked_for(gate):
    first = large_payment(gate)
    path = f"/v1/effects/{first['id']}"
    assert refusal(gate.get(path, by="support")) == (404, "not_found")

    again = gate.pay(first["args"]["invoice"], 5000, by="support")

    for reply in (again, gate.get(path, by="support")):
        assert (reply.status, reply.json.keys()) == (200, {"id", "state", "duplicate", "message"})
    assert refusal(gate.act("stop", first, by="support")) == (403, "forbidden")
    assert gate.get(f"/v1/effects?run={first['run']}", by="support")["items"] == []


# Deciding


def test_an_approval_of_500_sends_nothing_once_it_is_5000(gate, bank):
    effect = gate.pay(unique("A"), 1500)
    args = effect["args"] | {"amount": 5000}
    revised = gate.act("revise", effect, by="billing", args=args, digest=effect["digest"])

    assert refusal(gate.act("approve", effect, digest=effect["digest"])) == (409, "stale_digest")
    by_a_stranger = gate.act("approve", effect, by="sam", digest=revised["digest"])
    assert refusal(by_a_stranger) == (403, "forbidden")
    assert gate.now(effect)["state"] == "held"

    assert gate.act("approve", effect, digest=revised["digest"])["approved_by"] == ["dana"]
    gate.outcome(effect)
    assert [entry.args for entry in payments_of(bank, effect)] == [args]


def test_a_revision_cannot_change_the_identity(gate):
    effect = large_payment(gate)
    args = effect["args"] | {"invoice": "another"}

    reply = gate.act("revise", effect, args=args, digest=effect["digest"])

    assert refusal(reply) == (422, "identity_changed")


@pytest.mark.parametrize(
    ("outcome", "state"),
    [("PASS", "ready"), ("FAIL", "rejected"), ("TIMEOUT", "held"), ("ERROR", "held")],
)
def test_only_a_pass_on_the_current_digest_clears_a_review(gate, outcome, state):
    effect = gate.ask("docs.publish", {"id": unique("d")})

    stale = gate.act("reviews", effect, by="fraud", outcome=outcome, digest="older")
    reply = gate.act("reviews", effect, by="fraud", outcome=outcome, digest=effect["digest"])

    assert refusal(stale) == (409, "stale_digest")
    assert (reply.status, reply["state"], reply["reviews"]) == (200, state, {"fraud": outcome})


def test_a_stop_needs_no_body_and_a_late_one_is_told_so(gate):
    held, paid = large_payment(gate), gate.outcome(gate.pay(unique("A")))

    stopped = gate.send("POST", f"/v1/effects/{held['id']}/stop", by="dana")
    late = gate.act("stop", paid, reason="Wrong Bob")

    assert (stopped.status, stopped["state"], stopped["decided_by"]) == (200, "stopped", "dana")
    assert (*refusal(late), late["state"]) == (409, "too_late", "delivered")


def test_opening_an_effect_is_recorded(gate):
    effect = large_payment(gate)

    assert gate.act("open", effect)["args"] == effect["args"]

    last = gate.get(f"/v1/log?effect={effect['id']}", by="audit")["items"][-1]
    assert (last["type"], last["actor"]) == ("opened", "dana")


def test_one_claim_wins_and_only_its_lease_completes_the_effect(gate):
    effect = mail(gate)
    lease = gate.act("claim", effect, by="billing")["lease"]

    assert refusal(gate.act("claim", effect, by="billing")) == (409, "not_ready")
    assert refusal(gate.act("heartbeat", effect, by="billing", lease="x")) == (409, "stale_lease")
    assert gate.act("heartbeat", effect, by="billing", lease=lease)["state"] == "sending"
    done = gate.act("complete", effect, by="billing", lease=lease, outcome="delivered", result=[1])
    assert (done["state"], done["result"]) == ("delivered", [1])
    contrary = gate.act("complete", effect, by="billing", lease=lease, outcome="failed")
    assert refusal(contrary) == (409, "already_completed")


def test_what_the_gate_sends_cannot_be_claimed(gate):
    assert refusal(gate.act("claim", large_payment(gate), by="billing")) == (409, "not_for_caller")


def test_a_person_resolves_a_doubt_once(gate):
    effect = mail(gate)
    lease = gate.act("claim", effect, by="billing")["lease"]
    gate.act("complete", effect, by="billing", lease=lease, outcome="in_doubt")

    first = gate.act("resolve", effect, outcome="failed", note="Not in the outbox.")
    second = gate.act("resolve", effect, outcome="delivered", note="It is.")

    assert (first.status, first["state"]) == (200, "failed")
    assert refusal(second) == (409, "not_in_doubt")


def test_a_freeze_holds_its_scope_until_it_is_lifted(gate, bank):
    run = unique("run")
    freeze = gate.post("/v1/freezes", by="dana", run=run, reason="It loops.")
    inside, outside = gate.pay(unique("A"), run=run), gate.pay(unique("A"))

    assert (freeze.status, gate.get("/v1/freezes")["items"]) == (201, [freeze.json])
    assert gate.outcome(outside)["state"] == "delivered"
    assert (gate.now(inside)["waiting_for"], payments_of(bank, inside)) == (["freeze"], [])

    path = f"/v1/freezes/{freeze['id']}"
    assert [gate.send("DELETE", path, by="lee").status for _ in range(2)] == [200, 404]
    assert gate.outcome(inside)["state"] == "delivered"


# Reading


def test_a_wait_runs_out_with_the_effect_as_it_is(gate):
    assert gate.get(f"/v1/effects/{large_payment(gate)['id']}?wait=0.05")["state"] == "held"


@pytest.mark.parametrize(("outcome", "state"), [("PASS", "ready"), ("FAIL", "rejected")])
def test_a_wait_ends_as_soon_as_the_caller_can_act(gate, outcome, state):
    effect = gate.ask("docs.publish", {"id": unique("d")})
    poll, token = gate.connect(), {"Authorization": f"Bearer {gate.tokens['billing']}"}
    poll.request("GET", f"/v1/effects/{effect['id']}?wait=300", headers=token)  # past our patience
    gate.now(effect)

    gate.act("reviews", effect, by="fraud", outcome=outcome, digest=effect["digest"])

    assert json.load(poll.getresponse())["state"] == state
    poll.close()


def test_lists_are_filtered_and_paged_oldest_first(gate):
    run = unique("run")
    made = [
        large_payment(gate, run=run),
        mail(gate, run=run),
        gate.ask("docs.publish", {"id": unique("d")}, run=run, by="support"),
        gate.pay(unique("A"), -5, run=run),
    ]
    ids = [effect["id"] for effect in made]

    def found(query, by="dana"):
        page = gate.get(f"/v1/effects?run={run}&{query}", by=by)
        return [ids.index(item["id"]) for item in page["items"]], page["next"]

    assert found("state=&action=&waiting_for=") == found("limit=4") == ([0, 1, 2, 3], None)
    assert found("state=held") == found("state=held&state=") == ([0, 2], None)
    assert found("state=ready,rejected") == found("state=ready&state=rejected") == ([1, 3], None)
    assert found("action=payments.transfer") == ([0, 3], None)
    assert found("waiting_for=approval") == ([0], None)
    assert found("waiting_for=review:fraud") == found("agent=support") == ([2], None)
    assert found("", by="support") == ([2], None)
    assert found("agent=billing", by="support") == ([], None)
    first_three, cursor = found("limit=3")
    assert (first_three, found(f"limit=3&cursor={cursor}")) == ([0, 1, 2], ([3], None))


def test_the_log_is_paged_and_signed(gate):
    first = gate.get("/v1/log?limit=2", by="audit")
    second = gate.get(f"/v1/log?limit=2&cursor={first['next']}", by="audit")
    checkpoint = gate.post("/v1/log/checkpoints", by="audit")

    assert [record["seq"] for record in first["items"] + second["items"]] == [1, 2, 3, 4]
    signed = gate.get(f"/v1/log?limit=1&cursor={checkpoint['seq'] - 1}")["items"][0]
    assert checkpoint["hash"] == signed["hash"]


def test_a_token_can_ask_who_it_is(gate):
    assert gate.get("/v1/me", by="dana").json == {"name": "dana", "roles": ["approver"]}


def test_the_probes_need_no_token(gate):
    assert [gate.get(path, by=None).status for path in ("/healthz", "/readyz")] == [200, 200]


def test_an_unknown_route_or_method_is_a_problem_too(gate):
    wrong_method = gate.send("PUT", "/v1/effects/ef_1/stop")

    assert refusal(gate.get("/v1/efects")) == (404, "no_such_route")
    assert (wrong_method.status, wrong_method.headers["Allow"]) == (405, "POST")
    assert gate.send("PUT", "/v1/effects").headers["Allow"] == "GET, HEAD, POST"


def test_a_generated_client_can_name_each_schema_and_pass_next_as_the_cursor(gate):
    document = json.loads(gate.get("/openapi.json", by=None).raw)
    operations = [each for path in document["paths"].values() for each in path.values()]
    cursors = [p for o in operations for p in o.get("parameters", ()) if p["name"] == "cursor"]

    assert {cursor["schema"]["type"] for cursor in cursors} == {"string"}
    assert [name for name in document["components"]["schemas"] if not name.isalpha()] == []


def test_the_openapi_document_is_valid_and_names_every_route(gate):
    document = json.loads(gate.get("/openapi.json", by=None).raw)

    validate(document)
    described = {o["operationId"] for path in document["paths"].values() for o in path.values()}
    assert described == {*ROUTES, "events", "traces", "metrics", "healthz", "readyz"}
