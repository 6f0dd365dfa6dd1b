"""Tokens that expire, and rotating them."""

import asyncio
import itertools
import json

import pytest

from gatekeeper.client import loop
from gatekeeper.gate import tokens
from gatekeeper.rules.errors import BadInput, NotFound
from tests.support.served import gatekeeper
from tests.support.setup import PAYMENTS, write_configuration
from tests.support.story import ms

HOUR, DAY = ms(hours=1), ms(days=1)


def rotate(site, which, grace_ms=HOUR, **more):
    """From another process's store, as the command line does."""
    return loop.block_on(tokens.rotate(site._second, which, by="root", grace_ms=grace_ms, **more))


def works(site, token):
    return site.send("me", token).is_success


def test_a_token_works_up_to_its_expiry_and_then_says_when_that_was(any_site):
    site = any_site.open()
    token = site.expiring("billing", "agent", lasts_ms=90 * DAY)

    site.clock.elapsed_ms += 90 * DAY - 1
    assert works(site, token)
    site.clock.elapsed_ms += 1

    assert "expired at 2026-05-31T10:00:00Z" in site.send("me", token).json()["message"]
    assert site.records("token_created")[0]["data"]["expires_at"] == "2026-05-31T10:00:00Z"


def test_both_tokens_work_during_the_grace_and_only_the_new_one_after(any_site):
    site = any_site.open()
    old = site.expiring("lee", "approver", "auditor", lasts_ms=90 * DAY)
    site.clock.elapsed_ms += 80 * DAY

    new = rotate(site, "lee")
    site.clock.elapsed_ms += HOUR - 1
    assert site.send("me", new.token).json() == site.send("me", old).json()
    site.clock.elapsed_ms += 1

    assert (works(site, old), works(site, new.token)) == (False, True)
    assert [(t["state"], t["expires_at"]) for t in loop.block_on(tokens.list_(site.store))] == [
        ("expired", "2026-05-21T11:00:00Z"),
        ("live", "2026-08-19T10:00:00Z"),  # 90 days again
    ]
    [record] = site.records("token_rotated")
    assert (record["actor"], record["data"]["replaced_by"]) == ("root", new.holder.token_id)
    assert new.token not in json.dumps(site.log())


def test_a_node_that_has_not_heard_of_a_rotation_still_ends_the_old_token(site):
    old = site.open().token("billing", "agent")

    rotate(site, "billing", grace_ms=0)

    assert site.send("request", old, action="mail.send", args={"id": 1}, run="r").status_code == 401


def test_a_grace_never_lengthens_a_tokens_life(site):
    old = site.open().expiring("billing", "agent", lasts_ms=HOUR)

    rotate(site, "billing", grace_ms=DAY)
    site.clock.elapsed_ms += HOUR

    assert not works(site, old)


def test_only_one_live_token_can_be_rotated_and_only_once(site):
    site.open().token("billing", "agent")
    first = rotate(site, "billing")

    assert rotate(site, "billing").old_id == first.holder.token_id
    with pytest.raises(NotFound, match="not yet replaced"):
        rotate(site, first.old_id)
    site.token("billing", "agent")
    with pytest.raises(BadInput, match="has 2 live tokens"):
        rotate(site, "billing")


def test_a_leaked_token_is_ended_by_giving_the_token_itself(site):
    site.open()
    leaked, also_leaked, safe = (site.token("billing", "agent") for _ in range(3))

    rotate(site, leaked, grace_ms=0)
    loop.block_on(tokens.revoke(site.store, also_leaked, by="root"))

    assert [works(site, token) for token in (leaked, also_leaked, safe)] == [False, False, True]
    assert "gk_" not in json.dumps(site.log())


def test_a_claim_and_a_wait_begun_with_the_old_token_are_finished_with_the_new(site, bank):
    old, mail, payment = site.open().token("billing", "agent"), site.ready(), site.held()
    lease = {"id": mail.id, "lease": site.send("claim", old, id=mail.id).json()["lease"]}
    waiting = loop.submit(site.sending("get", old, id=payment.id, wait=50))

    new = rotate(site, "billing", grace_ms=0).token

    assert site.send("heartbeat", old, **lease).status_code == 401
    assert site.send("complete", new, outcome="delivered", **lease).json()["state"] == "delivered"
    still_waiting = loop.submit(site.sending("get", new, id=payment.id, wait=50))
    site.advance(minutes=5)
    assert waiting.result().status_code == 401
    assert still_waiting.result().json()["state"] == "delivered"
    assert len(bank.payments) == 1


def test_no_request_is_refused_while_a_stream_of_them_changes_token(any_site):
    site, statuses, numbers = any_site.open(), [], itertools.count()
    issued = [site.token("billing", "agent")]

    async def replica(behind):
        """Some take each new token at once, and some are one rotation behind."""
        while len(issued) < 5:
            token = issued[max(len(issued) - 1 - behind, 0)]
            call = {"action": "mail.send", "args": {"id": next(numbers)}, "run": "r"}
            statuses.append((token, (await site.sending("request", token, **call)).status_code))

    async def rotating():
        while len(issued) < 5:
            await site.sending("me", issued[-1])
            new = await tokens.rotate(site._second, "billing", by="root", grace_ms=HOUR)
            answered = len(statuses)
            issued.append(new.token)
            while len(issued) < 5 and len(statuses) < answered + 12:
                await site.sending("me", new.token)

    async def together():
        await asyncio.gather(rotating(), *(replica(n % 2) for n in range(4)))

    loop.block_on(together())

    assert {status for _, status in statuses} == {201}
    assert {token for token, _ in statuses} >= set(issued[:4])
    assert len(site.call("list", limit=1000)["items"]) == len(statuses)


def test_a_sign_in_ends_with_its_tokens_grace(site):
    dana = site.open().signed_in("dana")

    rotate(site, "dana")
    site.clock.elapsed_ms += HOUR - 1
    assert dana.name == "dana"
    site.clock.elapsed_ms += 1

    assert dana.name is None


def test_the_metrics_count_down_to_an_expiry_until_the_token_is_rotated(site):
    site.open().expiring("support", "agent", lasts_ms=DAY)
    gauge = 'gatekeeper_token_expires_in_seconds{name="support"}'

    assert f"{gauge} 86400.0" in site.send("metrics", site.tokens["metrics"]).text
    rotate(site, "support", lasts_ms=2 * DAY)
    assert f"{gauge} 172800.0" in site.send("metrics", site.tokens["metrics"]).text


def test_the_command_line_prints_only_the_token_and_lists_what_became_of_each(tmp_path):
    write_configuration(tmp_path, [PAYMENTS])

    def token(*arguments):
        return gatekeeper("token", *arguments, cwd=tmp_path)

    token("create", "billing", "--role", "agent", "--expires", "90d")
    rotated, vague = token("rotate", "billing"), token("rotate", "billing", "--grace", "5")
    old, new = json.loads(token("list", "--json").stdout)["items"]

    assert rotated.stdout.startswith("gk_")
    assert len(rotated.stdout.split()) == 1
    assert f"works until {old['expires_at']}" in rotated.stderr
    assert (old["state"], old["replaced_by"], new["state"]) == ("replaced", new["id"], "live")
    assert (vague.returncode, vague.stderr[:37]) == (2, "--grace: write a duration with its un")
