"""Release to an HTTP destination: retry transport, never judgement."""

import threading
from contextlib import contextmanager
from decimal import Decimal

import pytest

from gatekeeper import Conflict, Forbidden
from gatekeeper.client import loop
from gatekeeper.config.load import load
from gatekeeper.rules.rulebook import Contract
from tests.support.bank import Answer, Bank, refusal
from tests.support.postgres import free_port
from tests.support.served import eventually
from tests.support.story import ms

DEDUPES = {"dedupes_for": "1h"}
DOUBTFUL = {
    "hangs up": Answer(None),
    "500": Answer(500),
    "503": Answer(503),
    "408": Answer(408),
    "409": Answer(409),
    "redirect": Answer(307, headers={"Location": "/elsewhere"}),
}


@contextmanager
def while_the_bank_is_answering(gate, bank, answer):
    answer.after, attempts = threading.Event(), len(bank.attempts)
    bank.will(answer)
    sending = loop.submit(gate.rig.advance(0))
    try:
        bank.wait_until(lambda: len(bank.attempts) > attempts)
        yield
    finally:
        answer.after.set()
        sending.result()


def test_the_bank_gets_the_exact_arguments_its_credential_and_the_gates_key(gate, bank):
    gate.start(hold="0s", bank={"headers": {"Authorization": "Bearer bank-credential"}})
    effect = gate.pay(9007199254740993, Decimal("0.10"), fee=Decimal("5e2"), memo="a\0\u202eé")
    gate.advance()

    [attempt] = bank.attempts
    assert b'"amount":0.10,"fee":500,"invoice":9007199254740993' in attempt.raw
    assert attempt.args["memo"] == "a\0\u202eé"
    assert attempt.key == effect.key
    assert attempt.headers["Authorization"] == "Bearer bank-credential"
    assert gate.now(effect).result == {"id": f"tr_{effect.key[:8]}"}


@pytest.mark.parametrize("status", [400, 401, 402, 404, 422])
def test_a_refusal_fails_it_and_is_never_retried(gate, bank, status):
    effect = gate.start(hold="0s", bank=DEDUPES).pay()
    bank.will(refusal(status, '{"error": "insufficient funds"}'))
    gate.advance(hours=1)

    assert (gate.now(effect).state, len(bank.attempts)) == ("failed", 1)
    assert "insufficient funds" in gate.now(effect).message


def test_a_429_is_retried_when_the_bank_says(gate, bank):
    effect = gate.start(hold="0s").pay()
    bank.will(refusal(429, Retry_After="120"))

    gate.advance(seconds=119)
    assert (gate.now(effect).state, len(bank.attempts)) == ("ready", 1)
    gate.advance(seconds=1)

    assert bank.payments == [("A-7", 500)]


def test_while_the_bank_is_unreachable_it_is_retried_and_can_be_stopped(gate):
    port = free_port()
    gate.start(hold="0s", bank={"url": f"http://127.0.0.1:{port}/transfers"})
    kept, stopped = gate.pay("A"), gate.pay("B")
    gate.advance(minutes=1)
    assert gate.dana.stop(stopped.id).state == "stopped"

    bank = Bank(port)
    gate.advance(minutes=10)
    bank.close()

    assert bank.payments == [("A", 500)]
    assert gate.now(kept).attempts > 2


def test_a_failed_tls_handshake_proves_that_nothing_was_sent(gate, bank):
    effect = gate.start(
        hold="0s", bank={"url": bank.url.replace("http", "https"), "timeout": "1s"}
    ).pay()
    gate.advance()

    assert (gate.now(effect).state, gate.now(effect).attempts) == ("ready", 1)


@pytest.mark.parametrize("answer", DOUBTFUL.values(), ids=DOUBTFUL)
def test_doubt_is_left_to_a_person_where_the_bank_does_not_dedupe(gate, bank, answer):
    effect = gate.start(hold="0s").pay()
    bank.will(answer)
    gate.advance(days=3)

    assert (gate.now(effect).state, bank.payments) == ("in_doubt", [("A-7", 500)])
    told = [r["data"]["person"] for r in gate.log(effect) if r["type"] == "notice_delivered"]
    assert told == ["dana", "lee"]


@pytest.mark.parametrize("answer", DOUBTFUL.values(), ids=DOUBTFUL)
def test_doubt_is_retried_under_the_same_key_where_the_bank_dedupes(gate, bank, answer):
    effect = gate.start(hold="0s", bank=DEDUPES).pay()
    bank.will(answer, refusal(429))
    gate.advance(minutes=1)

    assert (gate.now(effect).state, bank.payments) == ("delivered", [("A-7", 500)])
    assert [attempt.key for attempt in bank.attempts] == [effect.key] * 3


def test_a_timeout_after_sending_is_doubt(gate, bank):
    effect = gate.start(hold="0s", bank={"timeout": "1s"}).pay()
    bank.will(Answer(after=(answered := threading.Event())))
    gate.advance(hours=1)
    answered.set()

    assert (gate.now(effect).state, len(bank.payments)) == ("in_doubt", 1)


def test_retries_end_while_the_bank_still_remembers_the_key(gate, bank):
    effect = gate.start(hold="0s", bank=DEDUPES).pay()
    bank.will(*[Answer(500)] * 100)
    gate.advance(hours=1, seconds=-10)
    attempts = len(bank.attempts)

    bank.dedupes = False
    gate.advance(days=1)

    assert attempts > 10
    assert (gate.now(effect).state, len(bank.payments)) == ("in_doubt", 1)


def test_an_outage_that_outlasts_the_banks_memory_ends_the_retries(gate, bank):
    effect = gate.start(hold="0s", bank=DEDUPES).pay()
    bank.will(Answer(None))
    gate.advance()
    gate.down_for(hours=2)

    gate.start(hold="0s", bank=DEDUPES)
    bank.dedupes = False
    gate.advance(hours=1)

    assert (gate.now(effect).state, len(bank.payments)) == ("in_doubt", 1)


def test_doubt_is_not_retried_at_another_address(gate, bank):
    effect = gate.start(hold="0s", bank=DEDUPES).pay()
    bank.will(Answer(None))
    gate.advance()

    gate.start(hold="0s", bank=DEDUPES | {"url": f"{bank.url}/v2"}).advance(hours=1)

    assert (gate.now(effect).state, len(bank.attempts)) == ("in_doubt", 1)


def test_an_attempt_made_before_the_bank_deduped_is_not_retried(gate, bank):
    effect = gate.start(hold="0s").pay()
    with while_the_bank_is_answering(gate, bank, Answer(500)):
        deduping = load(gate.config).rulebook.model_copy(
            update={"destinations": {"bank": Contract(timeout="10s", dedupes_for="1h")}}
        )
        loop.block_on(gate.rig.node.gate.install(deduping))
    gate.advance(hours=1)

    assert (gate.now(effect).state, len(bank.payments)) == ("in_doubt", 1)


def test_a_retry_goes_before_what_was_asked_for_after_it_fell_due(gate, bank):
    gate.start(hold="0s", bank={"concurrency": 1}).pay("first")
    bank.will(refusal(429))
    gate.advance()
    gate.clock.elapsed_ms += ms(seconds=1)
    gate.pay("second")
    gate.advance()

    assert bank.payments == [("first", 500), ("second", 500)]


def test_a_slow_receipt_for_the_first_attempt_still_counts_after_a_second(gate, bank):
    effect = gate.start(hold="0s", bank=DEDUPES).pay()
    with while_the_bank_is_answering(gate, bank, Answer()):
        bank.will(refusal(401))
        sender = gate.sender()
        for _ in range(2):  # the lease lapses, then the retry falls due
            gate.clock.elapsed_ms += ms(minutes=1)
            gate.dana.open(effect.id)
        loop.block_on(sender.run_once())
        eventually(lambda: gate.now(effect).state == "in_doubt")

    assert (gate.now(effect).state, len(bank.payments)) == ("delivered", 1)


def test_a_key_mismatch_is_doubt_and_retrying_it_is_pointless(gate, bank):
    effect = gate.start(hold="0s", bank=DEDUPES).pay()
    bank.will(refusal(422, '{"title": "Idempotency-Key is already used"}'))
    gate.advance(hours=1)

    assert (gate.now(effect).state, len(bank.attempts)) == ("in_doubt", 1)


def test_a_refusal_after_doubt_does_not_mean_that_it_failed(gate, bank):
    effect = gate.start(hold="0s", bank=DEDUPES).pay()
    bank.will(Answer(None), refusal(401))
    gate.advance(hours=1)

    assert (gate.now(effect).state, len(bank.payments)) == ("in_doubt", 1)


def test_a_stop_after_doubt_is_too_late_but_ends_the_retries(gate, bank):
    effect = gate.start(hold="0s", bank=DEDUPES).pay()
    bank.will(Answer(None), refusal(429, Retry_After="60"))
    gate.advance(seconds=10)

    with pytest.raises(Conflict, match=r"Too late\. It is unknown"):
        gate.dana.stop(effect.id)
    gate.advance(hours=1)

    assert (gate.now(effect).state, len(bank.attempts)) == ("in_doubt", 2)


def test_a_freeze_ends_the_retries_for_good(gate, bank):
    effect = gate.start(hold="0s", bank=DEDUPES).pay()
    bank.will(Answer(None))
    gate.advance()

    freeze = gate.dana.freeze("Bank is misbehaving")
    gate.advance()
    gate.dana.unfreeze(freeze.id)
    gate.advance(hours=1)

    assert (gate.now(effect).state, len(bank.attempts)) == ("in_doubt", 1)


def test_a_retry_while_the_bank_is_still_answering_pays_once(gate, bank):
    first = gate.start(hold="0s").pay(reference="rent")
    with while_the_bank_is_answering(gate, bank, Answer()):
        again = gate.pay(reference="rent, again")
    gate.advance(hours=1)

    assert (again.id, again.state) == (first.id, "sending")
    assert bank.payments == [("A-7", 500)]


@pytest.mark.parametrize(
    ("answer", "state"),
    [(Answer(200), "delivered"), (refusal(429), "stopped"), (Answer(500), "in_doubt")],
)
def test_a_stop_during_an_attempt_is_too_late_but_prevents_the_next(gate, bank, answer, state):
    effect = gate.start(hold="0s", bank=DEDUPES).pay()
    with while_the_bank_is_answering(gate, bank, answer), pytest.raises(Conflict, match="Too late"):
        gate.dana.stop(effect.id)
    gate.advance(hours=1)

    assert (gate.now(effect).state, len(bank.attempts)) == (state, 1)


def test_a_receipt_that_comes_after_its_lease_settles_the_doubt(gate, bank):
    effect = gate.start(hold="0s").pay()
    with while_the_bank_is_answering(gate, bank, Answer()):
        gate.clock.elapsed_ms += ms(minutes=1)
        assert gate.dana.open(effect.id).state == "in_doubt"

    assert (gate.now(effect).state, len(bank.payments)) == ("delivered", 1)


@pytest.mark.parametrize("sees_it", ["wall_ms", "monotonic_ms"])
def test_a_node_that_is_paused_after_the_last_check_checks_again_before_it_sends(
    gate, bank, sees_it
):
    effect = gate.start(hold="0s").pay()
    store, write = gate.rig.node.gate.store, gate.rig.node.gate.store.write

    async def pause_after_release(*args, **kwargs):
        answer = await write(*args, **kwargs)
        if isinstance(answer, tuple) and isinstance(released := answer[0], list) and released:
            before = getattr(gate.clock, sees_it)
            setattr(gate.clock, sees_it, lambda: before() + ms(minutes=1))
        return answer

    store.write = pause_after_release
    gate.advance()

    assert (gate.now(effect).state, gate.now(effect).attempts, bank.attempts) == ("ready", 1, [])


def test_where_a_retry_is_unsafe_no_connection_is_kept_to_go_stale(gate, bank):
    gate.start(hold="0s").pay()
    gate.advance()

    assert bank.attempts[0].headers["Connection"] == "close"


def test_a_person_settles_doubt_and_only_doubt(gate, bank):
    gate.start(hold="0s")
    bank.will(Answer(None), Answer(None, commit=False))
    paid = gate.pay("A")
    with pytest.raises(Conflict, match="Only an effect in doubt"):
        gate.dana.resolve(paid.id, "failed", "A guess")
    gate.advance()
    lost = gate.pay("B")
    gate.advance()

    with pytest.raises(Forbidden):
        gate.client("billing", "approver").resolve(paid.id, "failed", "I would like another go")
    gate.dana.resolve(paid.id, "delivered", "It is on the statement")
    gate.dana.resolve(lost.id, "failed", "The bank has no record of it")
    retries = gate.pay("A"), gate.pay("B")
    gate.advance()

    assert [effect.duplicate for effect in retries] == [True, False]
    assert bank.payments == [("A", 500), ("B", 500)]


def test_one_slow_destination_never_delays_another(gate, bank):
    slow, answered = Bank(), threading.Event()
    slow.will(*[Answer(after=answered)] * 5)
    destinations = {
        "bank": {"type": "http", "url": bank.url},
        "slow": {"type": "http", "url": slow.url, "concurrency": 2, "timeout": "2m"},
    }
    mail = {"action": "mail.send", "kind": "send", "identity": ["args"], "destination": "slow"}
    gate.start(mail, hold="0s", settings={"destinations": destinations})
    up = gate.rig.node.up()
    loop.block_on(up.__aenter__())

    mails = [gate.agent.request("mail.send", {"n": n}) for n in range(5)]
    slow.wait_until(lambda: len(slow.attempts) == 2)
    gate.pay()
    bank.wait_until(lambda: bank.payments)

    assert len(slow.attempts) == 2
    assert gate.dana.stop(mails[-1].id).state == "stopped"
    answered.set()
    slow.wait_until(lambda: len(slow.attempts) == 4)
    loop.block_on(up.__aexit__(None, None, None))
    gate.close()
    slow.close()


def test_a_credential_that_the_bank_echoes_is_not_stored(gate, bank):
    secret = "sk_live/4eC39HqLyjWD"
    gate.start(hold="0s", bank={"headers": {"Authorization": f"Bearer {secret}"}})
    bank.will(refusal(401, f'{{"error": "bad key {secret}", "was": "sk_live\\/4eC39HqLyjWD"}}'))
    effect = gate.pay()
    gate.advance()

    assert "bad key [secret]" in gate.now(effect).message
    assert "4eC39HqLyjWD" not in repr((gate.now(effect), gate.log()))


@pytest.mark.parametrize(
    ("body", "result"),
    [("", None), ("OK", "OK"), ('{"fee": NaN}', '{"fee": NaN}'), ("x" * 300_000, None)],
    ids=["empty", "text", "bad JSON", "huge"],
)
def test_a_2xx_is_delivered_whatever_its_body(gate, bank, body, result):
    effect = gate.start(hold="0s").pay()
    bank.will(Answer(201, body=body))
    gate.advance()

    assert (gate.now(effect).state, gate.now(effect).result) == ("delivered", result)


def test_a_token_in_the_url_is_blanked_and_what_is_no_secret_is_kept(gate, bank):
    token = "T0KEN" * 5
    gate.start(hold="0s", bank={"url": f"{bank.url}/{token}", "headers": {"Account": "12345678"}})
    bank.will(Answer(body=f'{{"at": "/{token}", "account": 12345678, "id": "tr_12345678"}}'))
    effect = gate.pay()
    gate.advance()

    assert gate.now(effect).result == {"at": "/[secret]", "account": 12345678, "id": "tr_12345678"}
