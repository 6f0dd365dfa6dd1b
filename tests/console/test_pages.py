"""What the pages say and do, over plain HTTP."""

import re

import pytest

from gatekeeper.channels import Undelivered
from gatekeeper.client import loop
from gatekeeper.console import queue
from tests.console.visitors import fields, words
from tests.support.bank import Answer
from tests.support.pager import Pager


def at(effect, verb=""):
    return f"/console/effects/{effect.id}{verb and '/'}{verb}"


def rows(page):
    return re.findall(r'<li class="row" id="(\w+)"', page.text)


def test_the_queue_has_doubt_first_then_deadlines_in_my_own_zone(office, bank):
    dana, lee = office.open().signed_in(), office.signed_in("lee")
    large = office.pay("A-1", 5000)
    bank.will(Answer(500))
    doubtful = office.pay("A-2")
    office.advance(minutes=5)
    extended, soonest = office.pay("A-3"), office.pay("A-4")
    dana.post(at(extended, "extend"))

    page = dana.get("/console/")

    assert rows(page) == [doubtful.id, soonest.id, extended.id, large.id]
    assert "If nobody acts, it leaves at 11:20:00 CET." in words(page)
    assert "If nobody acts, it leaves at 10:20:00 UTC." in words(lee.get("/console/"))


def test_my_queue_has_only_what_names_me(office):
    sam, effect = office.open().signed_in("sam"), office.pay()

    assert "Nothing waits for you" in words(sam.get("/console/"))
    assert rows(sam.get("/console/?everyone=1")) == [effect.id]


def test_stop_all_stops_the_burst_that_was_shown_and_says_which_had_left(office, bank):
    dana = office.open().signed_in()
    office.pay("A-0")
    office.advance(minutes=4)
    for n in range(1, 30):
        office.pay(f"A-{n}")
    large = office.pay("L-1", 5000)
    page = dana.get("/console/")
    burst = re.findall(r'type="hidden" name="effect" value="(\w+)"', page.text)
    office.advance(minutes=1)
    office.pay("B-1")

    done = dana.post("/console/batch/stop", effect=burst)

    assert "Stop all 30" in words(page)
    assert "29 effects stopped, and 1 not" in words(done)
    assert "Too late. It was delivered at 11:05:00 CET." in words(done)
    office.advance(minutes=5)
    assert bank.payments == [("A-0", 500), ("B-1", 500)]
    assert office.now(large).state == "held"


def test_a_queue_that_is_cut_says_so(office, monkeypatch):
    monkeypatch.setattr(queue, "MOST", 2)
    dana = office.open().signed_in()
    for n in range(3):
        office.pay(f"A-{n}")

    assert "only the 2 most urgent" in words(dana.get("/console/"))


def test_a_review_that_is_too_large_approves_only_what_it_shows(office, bank):
    dana = office.open().signed_in()
    chosen = [office.pay(f"A-{n}", 5000, scan="x" * 600_000).id for n in range(3)]

    page = dana.post("/console/batch/review", effect=chosen)
    dana.post("/console/batch/approve", effect=re.findall(r'value="(\w+:\w+)"', page.text))

    assert "Not shown, and not approved: 1 more effect" in words(page)
    assert "Show 599,000 more characters" in words(page)
    office.advance(minutes=5)
    assert sorted(bank.payments) == [("A-0", 5000), ("A-1", 5000)]


def test_no_get_opens_or_decides_anything(office, bank):
    dana = office.open(unopened="hold").signed_in(role="operator")
    effect = office.pay()
    before, query = office.log(), {"digest": effect.digest, "effect": effect.id}

    for route in office.app.routes:
        if route.path.startswith("/console/") and "sign-" not in route.path:
            dana.get(re.sub(r"{.*}", effect.id, route.path), params=query | {"csrf": dana.csrf()})

    assert office.log() == before
    office.advance(hours=1)
    assert bank.payments == []


def test_a_notice_that_failed_is_plain_to_see(office):
    dana = office.open(channel=Pager(Undelivered("No such user.", lasting=True))).signed_in()
    effect = office.pay()
    office.advance(seconds=1)

    assert "Could not reach dana and lee" in words(dana.get("/console/"))
    page = words(dana.get(at(effect)))
    assert "The window does not start until" in page
    assert "No such user." in page


def test_one_person_told_thrice_is_shown_what_each_notice_was_of(office, bank):
    dana, effect = office.open().signed_in(), office.pay()
    office.agent.revise(effect.id, effect.args | {"amount": 400}, digest=effect.digest)
    bank.will(Answer(500))
    office.advance(minutes=5)

    told = words(dana.get(at(effect))).partition("Who was told")[2]

    assert re.findall(r"dana ?console (.*?) ?Delivered", told) == [
        "Of earlier arguments",
        "",
        "Of the doubt",
    ]


def test_a_paused_window_shows_no_countdown(office):
    dana = office.open(channel=Pager(), channel_name="slack").signed_in()
    with_a_socket = office.store.in_force.rulebook.model_copy(update={"socket": True})
    loop.block_on(office.rig.node.gate.install(with_a_socket))
    effect = office.pay()
    office.advance(minutes=1)

    for page in (dana.get("/console/"), dana.get(at(effect))):
        assert "Paused" in words(page)
        assert "data-left-ms" not in page.text


def test_a_reason_can_follow_the_stop_and_a_second_person_is_told_who_was_first(office):
    dana, lee = office.open().signed_in(), office.signed_in("lee")
    effect = office.pay()
    dana.post(at(effect, "stop"))
    assert "Add the reason" in words(dana.get(at(effect)))

    dana.post(at(effect, "stop"), reason="Paid by cheque")

    assert "Paid by cheque" in office.agent.get(effect.id).message
    assert "Someone was first. It was stopped by dana" in words(lee.post(at(effect, "stop")))


def test_doubt_is_resolved_with_a_note_and_nothing_is_sent_again(office, bank):
    dana, effect = office.open().signed_in(), office.pay()
    bank.will(Answer(500))
    office.advance(minutes=5)
    assert effect.key in words(dana.get(at(effect)))

    assert dana.post(at(effect, "resolve"), outcome="delivered", note=" ").status_code == 422
    dana.post(at(effect, "resolve"), outcome="delivered", note="On the statement")

    office.advance(hours=1)
    assert office.now(effect).state == "delivered"
    assert bank.payments == [("A-7", 500)]


def test_a_lookalike_is_shown_beside_its_twin_with_no_secret(office):
    dana = office.open(lookalike=["args.to", "args.amount"]).signed_in(role="operator")
    office.pay("A-1", pin="hunter2-1", run="monday")
    office.advance(minutes=5)
    second = office.pay("A-2", pin="hunter2-2", run="monday")

    page = words(dana.get(at(second)))

    assert 'invoice Twin "A-1" This "A-2" pin It is secret, and it differs.' in page
    assert "recent steps Pay bob 500 (delivered)" in page
    review = dana.post("/console/batch/review", effect=second.id)
    assert "hunter2" not in page + review.text + dana.get("/console/log").text


@pytest.mark.parametrize(
    ("typed", "why"),
    [
        ("[1]", "must be a JSON object"),
        ('{"invoice": "A-7", "invoice": "A-8"}', "appears twice"),
        ('{"invoice": "A-8", "to": "bob", "amount": 1}', "identity"),
    ],
)
def test_a_revision_that_is_refused_changes_nothing(office, typed, why):
    dana, effect = office.open().signed_in(), office.pay()

    page = dana.post(at(effect, "revise"), args=typed, digest=effect.digest)

    assert why in words(page)
    assert typed in words(page)
    assert office.now(effect).digest == effect.digest


def test_a_revision_does_not_overwrite_one_that_it_has_not_seen(office):
    dana, effect = office.open().signed_in(), office.pay()
    form = fields(dana.get(at(effect, "revise")))
    office.lee.revise(effect.id, effect.args | {"amount": 450}, digest=effect.digest)

    page = dana.post(at(effect, "revise"), **form, args='{"invoice": "A-7", "amount": 1}')

    assert "someone else revised it first" in words(page)
    assert office.now(effect).args["amount"] == 450


@pytest.mark.parametrize("shape", [{"k" * 50_000: [0] * 100}, {"many": [0] * 50_000}])
def test_arguments_of_any_shape_make_a_page_of_bounded_size(office, shape):
    dana = office.open().signed_in()
    effect = office.pay(**shape, ghost="a\u200b" * 50_000)

    page = dana.get(at(effect))

    assert len(page.text) < 1_000_000
    assert page.text.count("\\u200b") == 50_000


def test_a_freeze_holds_everything_in_its_scope_until_it_is_lifted(office, bank):
    dana, effect = office.open().signed_in(), office.pay()
    assert 'href="/console/freezes?action=payments.transfer"' in dana.get(at(effect)).text
    typo = dana.post("/console/freezes", action="payments.transfr")
    assert "Nothing was frozen" in words(typo)
    assert "<option selected>payments.transfr<" in typo.text

    dana.post("/console/freezes", action="payments.transfer", agent="", run="", reason="")
    office.advance(hours=1)
    assert "Frozen: action payments.transfer." in words(dana.get("/console/effects/ef_nothing"))
    assert bank.payments == []

    dana.press(dana.click(dana.get("/console/freezes"), "and lift it"), "Lift the freeze")
    office.advance(minutes=5)
    assert bank.payments == [("A-7", 500)]


def test_an_auditor_reads_everything_and_can_change_nothing(office, bank):
    kay, effect = office.open().signed_in("kay", "auditor"), office.pay()
    form = {"effect": effect.id, "digest": effect.digest, "args": "{}"}
    freeze = office.call("freeze", run="another", reason="Odd payments")
    plan, backlog = (
        f"/console/rewinds/plan?run={effect.run}",
        f"/console/freezes/{freeze['id']}/lift",
    )

    for path in ("/console/", at(effect), "/console/freezes", "/console/log", plan, backlog):
        assert re.findall(r'method="post" action="(\S+)"', kay.get(path).text) == [
            "/console/sign-out"
        ]
    for verb in ("open", "stop", "approve", "extend", "revise", "resolve"):
        assert kay.post(at(effect, verb), **form).status_code == 403
    assert "0 effects stopped" in words(kay.post("/console/batch/stop", **form))
    assert kay.post("/console/freezes").status_code == 403
    office.advance(minutes=5)
    assert bank.payments == [("A-7", 500)]


def test_what_a_link_puts_in_a_form_has_nothing_invisible(office):
    page = office.open().signed_in().get("/console/freezes", params={"agent": "bill\u200bing"})

    assert 'value="bill\\u200bing"' in page.text


def test_the_queue_marks_arguments_that_hide_something(office):
    dana = office.open().signed_in()
    for n, note in enumerate(["a\x1b[2J", "a\u200b", "a\b", "two\nlines", "C:\\users"]):
        office.pay(f"A-{n}", note=note)

    assert words(dana.get("/console/")).count("Invisible characters") == 3


def test_an_approver_has_no_log(office):
    dana = office.open().signed_in()

    assert "/console/log" not in dana.get("/console/").text
    assert dana.get("/console/log").status_code == 403


def test_an_incidents_picture_is_to_scale_and_a_freeze_closes_it(office):
    dana = office.open().signed_in()
    office.publish_unreviewed()
    path = re.search(r'href="(/console/incidents/\w+)"', dana.get("/console/").text)[1]
    assert "Exposed for 9m so far" in words(dana.get("/console/incidents"))
    office.advance(minutes=1)

    dana.post("/console/freezes", **fields(dana.get(path)))

    page = dana.get(path)
    assert (
        "Exposed for 10m, until it was contained by dana, with 2 findings. "
        "The first came 3m after the trigger."
    ) in words(page)
    marks = re.findall(r'class="mark" cx="([\d.]+)%"', page.text)
    assert [round((float(x) - 3) / 94, 2) for x in marks] == [0.3, 0.6]
    assert "No incident is open" in words(dana.get("/console/incidents"))
    latest = re.search(r'href="(/console/findings/\w+)"', dana.get("/console/findings").text)[1]
    assert f'class="this" cx="{marks[1]}%"' in dana.get(latest).text


def test_older_findings_are_a_link_away(office, monkeypatch):
    monkeypatch.setattr("gatekeeper.console.incidents._FINDINGS", 1)
    dana = office.open().signed_in()
    office.publish_unreviewed()

    first = dana.get("/console/findings")
    second = dana.get("/console/findings" + re.search(r'href="(\?cursor=\d+)"', first.text)[1])

    assert [re.findall(r"s\d(?= version)", words(p)) for p in (first, second)] == [["s2"], ["s1"]]
    assert "Older" not in second.text


@pytest.mark.parametrize(
    "path",
    [
        *("nowhere", "effects/%00", "effects/ef_0/revise", "incidents/in_0", "findings/%E2%80%AE"),
        *("incidents?state=x", "findings?cursor=-1", "findings?incident=x", "log?cursor=1e99"),
        *("log?since=yesterday", "log?until=0001-01-01T00:00", "log?run=%00", "static/../web.py"),
        *("rewinds/rw_0", "rewinds?cursor=x", "ledger?rewind=rw_0", "ledger.csv?all=perhaps"),
        *(
            "freezes/fz_0/lift",
            "quarantines/x",
            "incidents/x/quarantine",
            "incidents/x/postmortem.md",
        ),
    ],
)
def test_a_bad_address_gets_a_plain_answer(office, path):
    page = office.open().signed_in(role="operator").get(f"/console/{path}")

    assert page.status_code in (404, 422)
    assert 'role="alert"' in page.text
