"""Two nodes on PostgreSQL have a bad day, and one real Prometheus scrapes them both."""

import time
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial

import pytest
import yaml

from gatekeeper.client import loop
from gatekeeper.gate import tokens
from gatekeeper.rules.access import Role
from tests.monitor.logs import PUBLISH, Log
from tests.support.bank import Answer, Bank, refusal
from tests.support.served import Served, eventually
from tests.support.setup import PEOPLE
from tests.support.smtp import Mailbox
from tests.watch.prometheus import ALERTS, OF_ANY_NODE, PANELS, RULES, running

REFUND = {
    "action": "payments.refund",
    "kind": "transfer",
    "identity": ["args"],
    "destination": "bank",
}
PAYMENTS = {
    "hold": "300ms",
    "notify": ["dana"],
    "undo": {"action": "payments.refund", "args": {"invoice": "args.invoice"}},
    "budgets": [{"per": "run", "tokens": 1000}, {"per": "agent", "count": 50, "window": "1h"}],
    "rules": [{"when": "args.amount > 1000", "hold": "1h"}],
}
MAIL = {
    "action": "mail.send",
    "kind": "send",
    "identity": ["args"],
    "hold": "1h",
    "notify": ["sam"],
}


@pytest.fixture(scope="module")
def day(tmp_path_factory, cluster):
    directory, database = tmp_path_factory.mktemp("busy"), cluster.new_database()
    with ExitStack() as ending:
        bank, receiver, mailbox = Bank(), Bank(), ending.enter_context(Mailbox())
        ending.callback(bank.close)
        ending.callback(receiver.close)
        mailbox.refused["sam@example.com"] = "550 No such user"
        a, b = (
            ending.enter_context(
                Served(
                    directory,
                    database,
                    bank,
                    REFUND,
                    MAIL,
                    PUBLISH | {"reviewers": ["fraud"]},
                    **PAYMENTS,
                )
            )
            for _ in range(2)
        )
        more = {
            "canary": {"every": "5s"},
            "email": mailbox.settings(),
            "people": PEOPLE | {"sam": {"email": "sam@example.com"}},
            "webhooks": {"all": {"url": receiver.url, "secret": "whsec_" + "A" * 32}},
        }
        a.config.write_text(yaml.safe_dump(yaml.safe_load(a.config.read_text()) | more))
        job = {
            "job_name": "gatekeeper",
            "scrape_interval": "1s",
            "authorization": {"credentials": a.tokens["prometheus"]},
            "static_configs": [{"targets": [f"127.0.0.1:{node.start().port}" for node in (a, b)]}],
        }
        config = {
            "global": {"evaluation_interval": "1s"},
            "rule_files": [str(RULES)],
            "scrape_configs": [job],
        }
        prometheus = ending.enter_context(running(directory, config))
        eventually(lambda: prometheus("count(gatekeeper_freezes)") == {"": 2}, "a first scrape")
        live_a_bad_day(a, b, bank)
        after = f"count(timestamp(gatekeeper_freezes) > {time.time()})"
        eventually(lambda: prometheus(after) == {"": 2}, "a last scrape")
        yield prometheus
        assert "Traceback" not in a.output + b.output


def live_a_bad_day(a, b, bank):
    """Each node takes half of the requests, and either may send them."""
    expiring = partial(tokens.create, name="temp", roles=[Role.AGENT], by="root", lasts_ms=2**36)
    a.on_store(lambda store: loop.block_on(expiring(store)))
    bank.will(Answer(500))
    assert a.outcome(a.pay("doubted"))["state"] == "in_doubt"
    for effect in [node.pay(f"A-{n}", run="wild") for n, node in enumerate((a, b, a, b))]:
        assert a.outcome(effect)["state"] == "delivered"
    for node in (a, b):
        node.act("stop", node.pay(f"large-{node.port}", 5000))
        node.ask("mail.send", {"to": node.port})
        suite = node.ask("suite.publish", {"suite": node.port, "version": 1})
        node.act("reviews", suite, by="fraud", outcome="TIMEOUT", digest=suite["digest"])

        log = Log()
        log.approve(f"s{node.port}")
        log.add("usage", agent="billing", run="talkative", tokens=400)
        log.pay(f"around-{node.port}", key="made-up")
        now = {"time": datetime.now(UTC).isoformat()}
        node.post("/v1/events", events=[e | now | {"id": f"{node.port}-{e['id']}"} for e in log])
    b.post("/v1/freezes", action="suite.publish", reason="Approvals lack a PASS.")

    bank.will(Answer(), Answer(), Answer(), refusal(400))
    assert a.post("/v1/rewinds", run="wild", reason="It ran wild.").status < 300

    def logged(type_):
        return sum(record["type"] == type_ for record in a.everything("/v1/log"))

    eventually(lambda: logged("rewind_ended") and logged("notice_failed") == 2, "the day's end")


def test_no_panel_and_no_series_of_an_alert_comes_back_empty(day):
    eventually(
        lambda: day(
            "gatekeeper_canary_tries_total > 0 and rate(gatekeeper_canary_tries_total[1h]) > 0"
        ),
        "a canary",
    )

    assert [query for query in OF_ANY_NODE if not day(query)] == []


def test_counters_sum_and_gauges_agree_over_the_nodes(day):
    def each(series):
        return list(day(f"gatekeeper_{series}").values())

    pay = 'action="payments.transfer"'
    assert each(f'records_total{{type="requested", {pay}}}') in ([4, 3], [3, 4])
    assert sum(each(f"effects_attempted_total{{{pay}}}")) == 5
    assert sum(each(f"buffer_to_write_seconds_count{{{pay}}}")) == 4
    assert sum(each("effects_reversed_total")) == 3
    assert sum(each("stops_total")) == sum(each('idempotency_keys_total{origin="model"}')) == 2
    assert each("model_tokens_reported_total") == [400, 400]
    assert each("model_tokens_spent") == [800, 800]
    assert each(f"undos_failed{{{pay}}}") == each('effects{state="in_doubt"}') == [1, 1]

    def panel(title):
        return day(PANELS[title][0])[""]

    assert (panel("Nodes up"), panel("Held"), panel("In doubt")) == (2, 4, 1)
    assert (panel("Failed undos"), panel("Open in the ledger")) == (1, 1)
    assert panel("Approvals lacking a PASS") == 2


def test_each_node_holds_the_one_canary(day):
    held = 'gatekeeper_canary_tries_total{outcome="held"} > 0'

    eventually(lambda: len(day(held)) == 2, "each node's try")

    assert day("max(gatekeeper_canary_releases)") == {"": 0}


def test_prometheus_runs_the_rules_and_the_days_alerts_fire(day):
    expected = {"IncidentOpen", "ModelMadeKeys", "NoticesFailing", "UndoFailed"}

    def firing():
        names = day('count by (alertname) (ALERTS{alertstate="firing"})')
        return {name.removeprefix("Gatekeeper") for name in names}

    eventually(lambda: firing() == expected, "the alerts")

    rules = [rule for group in day.get("rules")["groups"] for rule in group["rules"]]
    assert {rule["name"]: rule["health"] for rule in rules} == dict.fromkeys(ALERTS, "ok")
