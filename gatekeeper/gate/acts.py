"""What a rewind's step or a ledger's entry is about, in words for whoever must put it right."""

from typing import Any

from gatekeeper.monitor.event import US_PER_MS
from gatekeeper.rules import exact, masking, paths
from gatekeeper.rules.exact import Args
from gatekeeper.rules.policy import Policy
from gatekeeper.rules.text import ERASED, visible
from gatekeeper.rules.times import to_datetime_or_none
from gatekeeper.store import findings, log
from gatekeeper.store.transaction import Snapshot

_USUAL_RECIPIENTS = ("to", "recipient", "recipients", "payee", "customer", "email", "channel")
_RECIPIENT_CHARS = 500


def described(snapshot: Snapshot, about: str) -> dict[str, Any]:
    """The fields of `rewind_views.Act`. Nothing is copied, so an erasure reaches these too."""
    rulebook, left_ms = snapshot.world.rulebook, None
    if effect := snapshot.readable(about):
        effect = masking.masked(effect, rulebook)
        request, left_ms, args = effect.request, effect.left_ms, effect.request.args
        act: Args = {"action": request.action, "agent": request.agent, "run": request.run}
        act |= {"summary": ERASED if effect.erased else effect.summary, "state": effect.state}
    else:
        act, left_ms, args = _of_finding(snapshot, about)
    policy = rulebook.policies.get(act["action"])
    owners = rulebook.escalation(policy) if policy else rulebook.fallback
    return act | {
        "id": about,
        "left_at": to_datetime_or_none(left_ms),
        "recipient": _recipient(policy, args),
        "owner": next(iter(owners), None),
    }


def record_at(snapshot: Snapshot, seq: int) -> Args:
    """Its `content` is empty if it has been erased."""
    for _, record in log.page(snapshot.connection, after=seq - 1, most=1, effect=None):
        return record if isinstance(record["content"], dict) else record | {"content": {}}
    return {"content": {}}


def _of_finding(snapshot: Snapshot, id_: str) -> tuple[Args, int | None, Args]:
    found = findings.by_id(snapshot.connection, id_)
    if found is None:
        return {"action": "", "agent": None, "run": None, "summary": "", "state": None}, None, {}
    finding, _ = found
    policy = snapshot.world.rulebook.policies.get(finding.action or "")
    call = [event for event in finding.events if event.type == "executed"][-1:]
    args = record_at(snapshot, call[0].line)["content"].get("args", {}) if call else {}
    secret = policy.secret if policy else ()
    summary = masking.blank(finding.message, masking.words_at(secret, args))
    act = {"action": finding.action or "", "agent": finding.agent, "run": finding.run}
    left_ms = call[0].time_us // US_PER_MS if call else None
    return act | {"summary": summary, "state": None}, left_ms, masking.masked_args(args, secret)


def _recipient(policy: Policy | None, args: Args) -> str | None:
    named = [policy.recipient] if policy and policy.recipient else []
    for path in named or (f"args.{name}" for name in _USUAL_RECIPIENTS):
        if (value := paths.pick({"args": args}, path)) is not None:
            return visible(
                value if isinstance(value, str) else exact.dumps(value).decode(), _RECIPIENT_CHARS
            )
    return None
