"""A window counts only the time in which a person could have stopped the effect."""

import signal
import time

import pytest

HOLD_SECONDS = 4


def killed(gate):
    gate.kill()
    return gate.start


def paused(gate):
    gate.process.send_signal(signal.SIGSTOP)
    return lambda: gate.process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("take_down", [killed, paused])
def test_nothing_leaves_until_the_lost_time_has_been_given_back(configure, bank, take_down):
    gate = configure(hold=f"{HOLD_SECONDS}s").start()
    asked = time.monotonic()
    wanted, mistaken = gate.pay("A-7"), gate.pay("A-8")

    bring_back = take_down(gate)
    down = time.monotonic()
    time.sleep(HOLD_SECONDS + 0.5)  # the outage itself
    lost = time.monotonic() - down
    bring_back()

    assert gate.now(wanted)["waiting_for"] == ["window"]
    assert gate.act("stop", mistaken).status == 200
    bank.wait_until(lambda: bank.ledger)
    assert time.monotonic() - asked >= HOLD_SECONDS + lost - 0.05  # a signal takes a moment
    assert gate.terminate() == 0
    assert bank.payments == [("A-7", 500)]
