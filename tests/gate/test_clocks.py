"""Someone sets the wall clock while an attempt is unsettled. The bank keeps its own time."""

from tests.destinations.shop import BY_STATUS, shop  # noqa: F401
from tests.support.bank import Answer
from tests.support.story import ms

PAID_SILENTLY = Answer(status=None)


def set_clock(story, **span):
    before = story.clock.wall_ms
    story.clock.wall_ms = lambda: before() + ms(**span)


def tick_for(story, seconds):
    """As a real node does, which counts no long silence as uptime."""
    story.clock.longest_silence_ms = ms(seconds=2)
    for _ in range(seconds):
        story.advance(seconds=1)


def test_a_clock_set_back_brings_no_retry_after_the_bank_has_forgotten_the_key(story, bank):
    story.start(hold="0s", bank={"dedupes_for": "30s", "timeout": "1s"})
    bank.will(Answer(503, headers={"Retry-After": "20"}))
    effect = story.pay()
    story.advance()

    for _ in range(4):
        tick_for(story, 8)
        set_clock(story, seconds=-5)
    bank.dedupes = False
    tick_for(story, 10)

    assert bank.payments == [("A-7", 500)]
    assert story.now(effect).state == "in_doubt"


def test_a_clock_set_ahead_does_not_fail_a_payment_that_is_slow_to_show(story, bank):
    story.start(hold="0s", bank={"read_back": BY_STATUS})
    bank.indexed = False
    bank.will(PAID_SILENTLY)
    story.pay()
    story.advance()

    set_clock(story, minutes=11)
    story.advance(minutes=1)
    story.pay()
    story.advance()

    assert bank.payments == [("A-7", 500)]


def test_the_delay_runs_on_though_nothing_else_keeps_the_gate_clock(story, bank):
    story.start(hold="0s", bank={"read_back": BY_STATUS | {"delay": "20s"}, "timeout": "1s"})
    bank.will(Answer(status=None, commit=False))
    effect = story.pay()
    story.advance()

    tick_for(story, 27)

    assert story.now(effect).state == "failed"
