"""Schemathesis, on every route of a served gate, with every role's token.

No answer may be a 500, take long, or differ from what the OpenAPI document says.
"""

import random
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from itertools import cycle

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis.errors import Unsatisfiable
from schemathesis import GenerationMode, checks

from gatekeeper.routes import EVENTS, METRICS, ROUTES, TRACES
from tests.api.conftest import MAIL, PUBLISH, RULES
from tests.support.served import CAST, PATIENCE_SECONDS, Served, unique
from tests.support.sizes import size

GUARDED = ROUTES | {"events": EVENTS, "traces": TRACES, "metrics": METRICS}
HOLDERS = {role: name for name, role in reversed(CAST.items())}
EXAMPLES = size(2, full=30)  # of each route: so many that fit the document, and so many that do not
CHECKS = [
    checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]


@pytest.fixture(scope="module", params=size(["sqlite"], full=["sqlite", "postgresql"]))
def gate(request, tmp_path_factory, bank):
    directory = tmp_path_factory.mktemp("gate")
    database = f"sqlite:///{directory}/gate.db"
    if request.param == "postgresql":
        database = request.getfixturevalue("cluster").new_database()
    with Served(directory, database, bank, MAIL, PUBLISH, rules=RULES) as gate:
        now, about = datetime.now(UTC).isoformat(), {"action": "docs.publish", "subject": "s"}
        gate.start().post("/v1/events", id="1", time=now, type="approved", **about)
        gate.post("/v1/quarantines", incident=newest(gate, "incidents"))
        sent = gate.act("claim", gate.ask("mail.send", {"id": 0}, run="undone"), by="billing")
        gate.act("complete", sent, by="billing", lease=sent["lease"], outcome="delivered")
        gate.post("/v1/rewinds", run="undone")
        assert newest(gate, "ledger")
        yield gate


@pytest.fixture(scope="module")
def schema(gate):
    schema = schemathesis.openapi.from_dict(gate.get("/openapi.json").json)
    schema.config.generation.update(with_security_parameters=False)  # or most would be a 401
    return schema


@cache  # what is ticked off leaves the ledger
def newest(gate, things):
    return gate.get(f"/v1/{things}")["items"][-1]["id"]


def real_values(gate, name, path):
    """What no generator could guess, so that some calls get past the look-up."""
    things = path.split("/")[2] if "{id}" in path else None
    found = {"action": "mail.send" if name == "request" else "docs.publish"}
    if name == "quarantine":
        found["incident"] = newest(gate, "incidents")
    elif things == "freezes":
        found["id"] = gate.post("/v1/freezes", run=unique("run"), reason="A test")["id"]
    elif things == "effects":
        effect = gate.ask("docs.publish", {"id": unique("page")}).json
        if name in ("claim", "heartbeat", "complete", "resolve"):
            effect = gate.ask("mail.send", {"id": unique("mail")}).json
        if name in ("heartbeat", "complete", "resolve"):
            effect |= gate.act("claim", effect, by="billing").json
        if name == "resolve":
            gate.act("complete", effect, by="billing", lease=effect["lease"], outcome="in_doubt")
        found |= {key: effect[key] for key in ("id", "digest", "lease") if key in effect}
        found["identity"] = effect["args"]
    elif things not in (None, "log"):
        found["id"] = newest(gate, things)
    return found


def make_real(case, values):
    identity = values.pop("identity", {"id": unique("mail")})
    for part in (case.path_parameters, case.query, case.body):
        if isinstance(part, dict):
            part.update({key: values[key] for key in values.keys() & part.keys()})
            if isinstance(part.get("args"), dict):
                part["args"] |= identity
    if case.query and "wait" in case.query:
        case.query["wait"] = 0  # or it would wait, as it was asked to


def sound_case(gate, operation, name):
    """For the routes whose fields must agree with each other, or with an effect's state."""
    match name:
        case "extend":
            return operation.Case(path_parameters={"id": gate.pay(unique("A"))["id"]}, body={})
        case "plan":
            return operation.Case(query={"run": "undone"})
        case "rewind":
            return operation.Case(body={"run": "undone"})
        case "erase":
            return operation.Case(body={"values": ["ada@example.com"], "confirm": True})
    return None


def cases_of(operation):
    cases = []
    for mode in GenerationMode:

        @settings(
            max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
        )
        @given(operation.as_strategy(generation_mode=mode))
        def draw(case):
            cases.append(case)

        with suppress(Unsatisfiable):  # nothing misfits a route that takes nothing
            draw()
    return cases


@pytest.mark.parametrize("name", [*GUARDED, "healthz", "readyz"])
def test_every_answer_fits_the_document(gate, schema, name):
    operation, chance = schema.find_operation_by_id(name), random.Random(name)
    allowed = sorted(GUARDED[name].roles if name in GUARDED else HOLDERS)
    cases = cases_of(operation)
    calls = [(role, cases[0]) for role in HOLDERS] + list(zip(cycle(allowed), cases[1:]))

    def call(role, case):
        token = {"Authorization": f"Bearer {gate.tokens[HOLDERS[role]]}"}
        answer = case.call(gate.url, session, headers=token, timeout=PATIENCE_SECONDS)
        case.validate_response(answer, checks=CHECKS)
        if name in ("freeze", "rewind") and answer.status_code == 201:
            for freeze in gate.get("/v1/freezes")["items"]:
                gate.send("DELETE", f"/v1/freezes/{freeze['id']}")
        return answer

    with requests.Session() as session:
        session.trust_env = False
        if case := sound_case(gate, operation, name):
            assert call(allowed[0], case).status_code in (200, 201)
        for role, case in calls:
            if role in allowed and chance.random() < 0.5:
                make_real(case, real_values(gate, name, operation.path))
            call(role, case)

    assert "Traceback" not in gate.output
