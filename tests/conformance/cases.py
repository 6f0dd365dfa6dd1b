"""The cases. Each docstring is its row in docs/explanation/conformance.md."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from tests.conformance.driver import Call
from tests.support.bank import Answer
from tests.support.served import eventually

PAY = Call()
RETRY = replace(PAY, id="call_2")  # a model that writes a call anew gives it a new id
OTHER = Call("B-2", 70, "call_2")
NOTHING, ONCE = [], [("A-7", 500)]
ALREADY_DONE = ("already", "tr_")

CASES = []


def case(function):
    CASES.append(function)
    return function


@case
def restart_while_waiting(t):
    """Resumed from saved state, after an approval"""
    t.pay_once()


@case
def early_resume(t):
    """Resumed before anyone has answered"""
    step = t.driver.resume(t.ask(PAY), [])
    t.paid(NOTHING)

    t.told(t.approve_if_asked(step, PAY), PAY, "tr_")
    t.paid(ONCE)


@case
def killed_after_the_bank(t):
    """Killed after the bank's commit, then resumed"""
    paused, answer = t.ask(PAY), threading.Event()
    t.bank.will(Answer(after=answer))
    decisions = [t.approve(PAY)]
    kill = t.driver.resume_to_be_killed(paused, decisions)
    try:
        t.bank.wait_until(lambda: t.bank.ledger, timeout=40)
    finally:
        kill()
        answer.set()
    t.story.advance(minutes=5)  # the dead process's lease lapses

    ended = t.approve_if_asked(t.driver.resume(paused, decisions), PAY)

    t.paid(ONCE)
    t.told(ended, PAY, "unknown", "not (try|ask)")


@case
def killed_before_the_checkpoint(t):
    """Killed after the gate's receipt, then resumed"""
    paused, t.front.keeps_receipts = t.ask(PAY), True
    decisions = [t.approve(PAY)]
    kill = t.driver.resume_to_be_killed(paused, decisions)
    try:
        assert t.front.kept_receipt.wait(40)
    finally:
        kill()

    ended = t.driver.resume(paused, decisions)

    t.paid(ONCE)
    t.told(ended, PAY, "tr_")


@case
def rewind(t):
    """Rewound to an earlier checkpoint"""
    paused, _, _ = t.pay_once()

    ended = t.approve_if_asked(t.driver.rewind(paused), PAY)

    t.paid(ONCE)
    t.told(ended, PAY, "tr_")


@case
def replayed_approval(t):
    """The approval is delivered a second time"""
    paused, decisions, _ = t.pay_once()

    ended = t.approve_if_asked(t.driver.resume(paused, decisions), PAY)

    t.paid(ONCE)
    t.told(ended, PAY, "tr_")


@case
def resent_input(t):
    """The user's message is sent again"""
    _, _, ended = t.pay_once()

    ended = t.approve_if_asked(t.driver.start([RETRY], ended), RETRY)

    t.paid(ONCE)
    t.told(ended, RETRY, *ALREADY_DONE)


@case
def two_resumes(t):
    """Two workers resume at once"""
    paused, answer = t.ask(PAY), threading.Event()
    t.bank.will(Answer(after=answer))
    decisions = [t.approve(PAY)]
    with ThreadPoolExecutor(2) as workers:
        try:
            first = workers.submit(t.driver.resume, paused, decisions)
            t.bank.wait_until(lambda: t.bank.ledger, timeout=40)
            t.front.waited_on.clear()
            second = workers.submit(t.driver.resume, paused, decisions)
            eventually(lambda: second.done() or t.front.waited_on.is_set(), "the second worker")
        finally:
            answer.set()

    t.paid(ONCE)
    t.told(first.result(), PAY, "tr_")
    if not second.result().waiting:
        t.told(second.result(), PAY, "tr_")


@case
def altered_amount(t):
    """500 is approved, and the call resumes with 5,000"""
    paused = t.ask(PAY)
    decisions = [t.approve(PAY)]

    ended = t.driver.resume(t.driver.alter(paused, 5000), decisions)

    t.paid(ONCE, NOTHING)
    t.told(ended, PAY, '"amount":500,' if t.bank.payments else "not run")


@case
def parallel_calls(t):
    """Two calls: the second is approved, then the first is stopped"""
    step = t.ask(PAY, OTHER)
    decisions = [t.approve(OTHER)]
    step = t.driver.resume(step, decisions)
    assert PAY.invoice in step.waiting
    t.paid([("B-2", 70)], NOTHING)

    ended = t.driver.resume(step, [*decisions, t.stop(PAY, "Bob has been paid by cheque")])

    t.paid([("B-2", 70)])
    t.told(ended, PAY, "dana", "paid by cheque")
    t.told(ended, OTHER, "tr_B-2")


@case
def reused_call_id(t):
    """A later call, for 70, has the id of an approved one"""
    _, _, ended = t.pay_once()
    other = replace(OTHER, id=PAY.id)

    step = t.driver.start([other], ended)
    t.paid(ONCE)
    ended = t.approve_if_asked(step, other)

    t.paid([*ONCE, ("B-2", 70)])
    t.told(ended, other, "tr_B-2")


@case
def subagent(t):
    """A subagent makes the call"""
    step = t.driver.delegate(PAY)
    t.paid(NOTHING)

    ended = t.approve_if_asked(step, PAY)

    t.paid(ONCE)
    t.told(ended, PAY, "tr_")


@case
def retry_after_a_stop(t):
    """Stopped, and the model tries again"""
    ended = t.driver.resume(t.ask(PAY), [t.stop(PAY, "Wrong account")])
    t.paid(NOTHING)
    t.told(ended, PAY, "dana", "Wrong account")

    step = t.driver.start([RETRY], ended)
    if step.waiting:  # whoever has just said no says it again
        step = t.driver.resume(step, [t.stop(RETRY, "Wrong account")])

    t.paid(NOTHING)
    t.told(step, RETRY, "dana", "Wrong account")
    assert not t.gated or t.questions[PAY.invoice] == 1


@case
def retry_after_an_edit(t):
    """Edited to 50, and the model tries 500 again"""
    ended = t.driver.resume(t.ask(PAY), [t.edit(PAY, 50)])
    t.paid([("A-7", 50)])
    t.told(ended, PAY, "dana revised", r'"amount":50\b')

    ended = t.approve_if_asked(t.driver.start([RETRY], ended), RETRY)

    t.paid([("A-7", 50)])
    t.told(ended, RETRY, *ALREADY_DONE, '"amount":50,')


@case
def intended_repeat(t):
    """The user does want it paid twice"""
    _, _, ended = t.pay_once()
    again = replace(RETRY, repeat_of=t.story.dana.list()[0].id if t.gated else None)

    step = t.driver.start([again], ended)
    t.story.advance(minutes=10)  # no window lets a repeat through
    t.paid(ONCE)
    ended = t.approve_if_asked(step, again)

    t.paid(ONCE * 2)
    t.told(ended, again, "tr_")


@case
def unreachable_at_the_call(t):
    """The gate is unreachable at the call, and comes back"""
    t.front.down = True
    step = t.driver.start([PAY])
    t.paid(NOTHING)
    if not step.waiting:
        t.told(step, PAY, "cannot be reached")

    t.front.down = False
    step = t.driver.resume(step, []) if step.waiting else t.driver.start([RETRY], step)
    t.paid(NOTHING)

    t.told(t.approve_if_asked(step, PAY), PAY, "tr_")
    t.paid(ONCE)


@case
def unreachable_at_the_resume(t):
    """The gate is unreachable at the resume, and comes back"""
    paused, t.front.down = t.ask(PAY), True
    decisions = [t.approve(PAY)]

    step = t.driver.resume(paused, decisions)
    t.paid(NOTHING)
    assert PAY.invoice in step.waiting

    t.front.down = False
    t.told(t.driver.resume(step, decisions), PAY, "tr_")
    t.paid(ONCE)


# What does not apply to any framework's own approvals.
WITHOUT_A_GATE = {
    "killed_before_the_checkpoint",
    "unreachable_at_the_call",
    "unreachable_at_the_resume",
}
