"""A running worker takes new policies, and goes on under the last good ones."""

import signal

from tests.reload.files import set_keys, set_policy
from tests.streams.conftest import BILLING, OUTPUTS
from tests.support.kafka import request
from tests.support.served import eventually


def test_records_meet_the_reloaded_policy_and_a_broken_file_changes_nothing(
    topics, new_worker, bank
):
    topics.create("requests", *OUTPUTS)
    worker = new_worker(kafka=topics.settings(requests=BILLING)).start()

    def hang_up(expected):
        before = len(worker.output)
        worker.process.send_signal(signal.SIGHUP)
        worker.said(expected, before)

    def ask(*invoices):
        topics.send("requests", *map(request, invoices))
        eventually(lambda: (invoices[-1], 500) in bank.payments, "the last of them to be paid")

    ask("B-1")
    set_policy(worker.config, rules=[{"when": "args.invoice > 'B'", "deny": True, "reason": "No"}])
    hang_up("Reloaded, on SIGHUP. It changed payments.transfer")
    ask("B-2", "A-2")

    set_keys(worker.config, kafka=topics.settings(requests={"agents": ["support"]}))
    hang_up('A change to "kafka" needs a restart')
    set_keys(worker.config, kafka=topics.settings(requests=BILLING))
    set_policy(worker.config, rules=[], aprovals=1)
    hang_up('Did you mean "approvals"')
    ask("B-3", "A-3")

    assert bank.payments == [("B-1", 500), ("A-2", 500), ("A-3", 500)]
    states = [effect["state"] for effect in worker.everything("/v1/effects")]
    assert states.count("rejected") == 2
    assert (worker.readiness(), worker.metric("gatekeeper_reload_failed")) == ("ready", 1)
    assert worker.terminate() == 0
