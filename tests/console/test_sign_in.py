"""Signing in with a token, and what guards every page once someone has."""

import asyncio
from types import SimpleNamespace

import pytest

from gatekeeper.client import loop
from gatekeeper.console import attempts
from gatekeeper.console.browser import console_path
from gatekeeper.rules import limits
from tests.console.visitors import URL, Site, fields, words


@pytest.fixture
def site(tmp_path, bank):
    site = Site(tmp_path, f"sqlite:///{tmp_path}/gate.db", bank)
    yield site.serve()
    site.close()


def stop_path(effect):
    return f"/console/effects/{effect.id}/stop"


def test_dana_follows_a_notice_signs_in_lands_on_the_effect_and_signs_out(site):
    effect, phone = site.pay(), site.visitor()

    form = phone.get(f"/console/effects/{effect.id}", follow_redirects=True)
    assert "Pay bob" not in form.text
    answer = phone.sign_in(f" {site.token('dana', 'approver')}\n", **fields(form))

    assert answer.headers["location"] == f"/console/effects/{effect.id}"
    assert phone.name == "dana"
    copied = site.visitor(headers={"Cookie": phone.get("/console/").request.headers["cookie"]})
    assert copied.name == "dana"

    out = phone.post("/console/sign-out")

    assert "You are signed out" in words(phone.get(out.headers["location"]))
    assert (phone.name, copied.name) == (None, None)
    [came], [went] = site.records("signed_in"), site.records("signed_out")
    assert (came["actor"], came["data"]["way"], went["data"]["why"]) == ("dana", "token", "asked")


def test_only_a_persons_roles_get_in(site):
    for role in ("agent", "reviewer", "metrics"):
        phone = site.visitor()
        assert "a program's" in words(phone.sign_in(site.token("bot", role)))
        assert phone.name is None

    phone.sign_in(site.token("both", "agent", "reviewer", "auditor"))

    assert "Signed in as both (auditor)" in words(phone.get("/console/"))


def test_the_cookie_is_no_token_and_the_database_holds_neither(site):
    phone, token = site.visitor(), site.token("root", "operator")
    phone.sign_in(token)
    cookie = phone.http.cookies["__Host-gatekeeper"]

    assert phone.get("/v1/effects").status_code == 401
    assert phone.get("/v1/me", headers={"Authorization": f"Bearer {cookie}"}).status_code == 401
    stored = repr([site.sql("select * from sign_ins"), site.log()])
    assert (cookie in stored, token in stored, "root" in stored) == (False, False, True)


def test_revoking_one_token_ends_its_sign_ins_on_every_node_and_no_others(site):
    effect, stolen, own = site.pay(), site.signed_in(), site.signed_in()
    stolen.node = site.second_node()
    csrf = stolen.csrf()

    site.revoke(site.records("signed_in")[0]["data"]["token"])

    page = {"Referer": f"{URL}/console/effects/{effect.id}"}
    tap = stolen.post(stop_path(effect), page, csrf=csrf)
    form = stolen.get(tap.headers["location"])
    assert "Nothing was done" in words(form)
    assert fields(form)["next"] == f"/console/effects/{effect.id}"
    assert (site.now(effect).state, stolen.name, own.name) == ("held", None, "dana")
    assert [(r["actor"], r["data"]["why"]) for r in site.records("signed_out")] == [
        ("root", "revoked")
    ]


def test_a_sign_in_outlives_a_restart_but_not_a_week_and_is_then_swept(site):
    phone = site.signed_in()

    site.down_for(days=7, seconds=-1)
    site.serve()
    assert phone.name == "dana"
    site.advance(seconds=1)
    assert phone.name is None

    site.signed_in("lee")
    assert site.sql("select name from sign_ins") == [("lee",)]


def test_no_other_site_can_send_danas_forms(site, bank):
    effect, phone, other = site.pay(), site.signed_in(), site.signed_in("lee")
    before_signing_in = site.visitor()
    token = site.token("lee", "approver")
    forgeries = [
        {"csrf": ""},
        {"csrf": "é"},
        {"csrf": other.csrf()},
        {"headers": {"Origin": "https://other.test"}},
        {"headers": {"Origin": "http://gate.test"}},
        {"headers": {"Origin": "null"}},
        {"headers": {"Sec-Fetch-Site": "same-site"}},
    ]

    for forgery in forgeries:
        assert phone.post(stop_path(effect), **forgery).status_code == 403
        assert phone.post("/console/sign-out", **forgery).status_code == 403
        assert before_signing_in.sign_in(token, **forgery).status_code == 403
    phone.get("/console/sign-out")
    assert (site.now(effect).state, phone.name, before_signing_in.name) == ("held", "dana", None)

    phone.post(stop_path(effect))
    site.advance(hours=1)
    assert (site.now(effect).state, bank.payments) == ("stopped", [])


def test_pages_redirects_and_refusals_all_carry_the_strict_headers(site):
    stranger, phone = site.visitor(), site.signed_in()
    answers = [
        stranger.get("/console/"),
        stranger.get("/console/sign-in"),
        phone.get("/console/"),
        phone.get("/console/effects/ef_none"),
        phone.post("/console/sign-out", csrf=""),
    ]

    assert [answer.status_code for answer in answers] == [303, 200, 200, 404, 403]
    for answer in answers:
        policy = answer.headers["content-security-policy"]
        assert policy.startswith("default-src 'none'")
        assert ("frame-ancestors 'none'" in policy, "unsafe" in policy) == (True, False)
        assert answer.headers["cache-control"] == "no-store"
        assert answer.headers["x-content-type-options"] == "nosniff"
        assert answer.headers["referrer-policy"] == "same-origin"


def test_the_cookie_is_secure_but_on_loopback_and_plain_http_elsewhere_is_refused(site):
    token = site.token("dana", "approver")

    def cookie(at, **how):
        pair, *flags = site.visitor(at, **how).sign_in(token).headers["set-cookie"].split("; ")
        assert {"HttpOnly", "SameSite=lax", "Path=/"} <= set(flags)
        return pair.partition("=")[0], "Secure" in flags

    def first_page(at, headers=None):
        return site.visitor(at, headers=headers).get("/console/sign-in")

    assert cookie(URL) == ("__Host-gatekeeper", True)
    behind_proxies = [
        first_page("http://gate.test"),
        first_page("http://127.0.0.1:8470"),
        first_page("http://upstream:8470", {"X-Forwarded-Proto": "https"}),
    ]
    assert all("; Secure" in page.headers["set-cookie"] for page in behind_proxies)
    assert f"Open {URL}/console/" in words(first_page("http://192.0.2.7:8470"))
    assert first_page("http://gate.test", {"X-Forwarded-Proto": "http"}).status_code == 403

    site.serve(url=None)

    assert cookie("http://127.0.0.1:8470") == ("gatekeeper", False)
    refusal = first_page("http://192.0.2.7:8470")
    assert 'behind a proxy that serves https, and set "url"' in words(refusal)
    assert ("set-cookie" in refusal.headers, "<form" in refusal.text) == (False, False)


def test_next_leads_only_to_the_console(site):
    elsewhere = [
        *("https://other.test/console/", "//other.test", "/\\other.test", "javascript:0", ""),
        *("/v1/effects", "/console/../v1/me", "/console/%2e%2e/v1", "/console/\r\nA: b"),
        "/console/sign-in/link?code=of-someone-else",
    ]

    assert {console_path(given) for given in elsewhere} == {"/console/"}
    assert console_path("/console/log?q=a%20b&type=told") == "/console/log?q=a%20b&type=told"
    answer = site.visitor().sign_in(site.token("dana", "approver"), next="//other.test")
    assert answer.headers["location"] == "/console/"


def test_guessing_is_limited_and_keeps_out_nobody_who_has_a_token(site):
    guesser, dana = site.visitor(), site.visitor()  # at one address
    behind_the_same_proxy = site.visitor(headers={"X-Forwarded-For": "192.0.2.9"})

    answers = [guesser.sign_in(f"gk_{n}") for n in range(12)]

    assert [answer.status_code for answer in answers] == [401] * 10 + [429] * 2
    assert answers[-1].headers["retry-after"] == "60"
    assert "gk_11" not in answers[-1].text
    assert behind_the_same_proxy.sign_in("mistyped").status_code == 401
    dana.sign_in(site.token("dana", "approver"))
    assert dana.name == "dana"


def test_a_flood_of_addresses_is_forgotten_and_locks_nobody_out(monkeypatch):
    monkeypatch.setattr(attempts, "_MOST_COUNTED", 50)
    limit = attempts.Attempts(1)

    assert all(limit.allow(f"2001:db8::{n:x}") for n in range(500))

    assert len(limit._counts) <= 50
    assert [limit.allow("a newcomer") for _ in range(2)] == [True, False]


def test_attempts_are_allowed_again_a_minute_after_the_first(monkeypatch):
    limit, now = attempts.Attempts(2), SimpleNamespace(monotonic=lambda: 100)
    monkeypatch.setattr(attempts, "time", now)
    assert [limit.allow("dana") for _ in range(3)] == [True, True, False]

    now.monotonic = lambda: 159
    assert (limit.used_up("dana"), limit.allow("dana")) == (True, False)

    now.monotonic = lambda: 160
    assert (limit.used_up("dana"), limit.allow("dana")) == (False, True)


def test_a_form_that_is_huge_or_garbled_is_refused_in_words(site):
    phone = site.visitor()

    assert "larger than 8,192 bytes" in words(phone.sign_in("x" * 9000))
    garbled = loop.block_on(phone.http.post("/console/sign-in", content=b"token=%ff"))
    assert (garbled.status_code, "not UTF-8" in garbled.text) == (422, True)


def test_a_form_that_never_ends_is_given_up_and_a_strangers_is_not_even_read(site, monkeypatch):
    effect, phone = site.pay(), site.visitor()
    made_up = {"Cookie": f"gatekeeper={'x' * 43}"}

    async def stalled():
        yield await asyncio.Future()

    def post(path):
        sending = phone.http.post(path, content=stalled(), headers=made_up)
        return loop.block_on(asyncio.wait_for(sending, 30))

    assert post(stop_path(effect)).headers["Location"].endswith("why=undone")
    monkeypatch.setattr(limits, "BODY_SECONDS", 0)
    assert post("/console/sign-in").status_code == 503


def test_a_form_sent_slowly_does_not_outlast_a_revocation(site):
    effect, phone = site.pay(), site.visitor()
    phone.follow(site.link("dana"))
    form = f"csrf={phone.csrf()}".encode()

    async def slowly():
        yield form[:5]
        await asyncio.to_thread(site.revoke, "dana")
        yield form[5:]

    loop.block_on(phone.http.post(stop_path(effect), content=slowly()))

    assert site.now(effect).state == "held"
