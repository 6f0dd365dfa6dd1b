"""The rules with no store around them, so that a test can stand on the exact millisecond."""

from dataclasses import replace

from gatekeeper.rules import attempts, intake, life
from gatekeeper.rules.effect import Moment, Receipt, Request
from gatekeeper.rules.rulebook import Rulebook
from gatekeeper.rules.schedule import schedule
from gatekeeper.rules.states import Outcome, Verdict
from gatekeeper.rules.world import Freeze, World

SECRET = b"secret"
# The two clocks start apart, and neither at zero, so that no test passes by mixing them up.
WALL, GATE = 10**9, 10**6
PAY = {"action": "pay", "kind": "transfer", "identity": ["args.invoice"], "destination": "bank"}
PAY |= {"ignore": ["args.note"], "notify": ["dana", "lee"], "expire": "1h"}
FREEZE = Freeze("fz", "sam", "odd", WALL)


class Desk:
    """`it` is the effect that was last asked for or changed."""

    def __init__(self, *others, **configuration):
        self.world, self.effects = World(Moment(WALL, GATE), Rulebook()), {}
        self.install(*others, **configuration)

    def install(self, *others, bank=None, paged=(), book=None, **policy):
        people = {n: {"channels": ["slack"] * (n in paged)} for n in ("dana", "lee", "sam")}
        fields = {"people": people, "fallback": ["sam"]}
        fields["policies"] = {each["action"]: each for each in (PAY | policy, *others)}
        fields["destinations"] = {"bank": {"timeout": "10s"} | (bank or {})}
        self.given(rulebook=Rulebook(**fields | (book or {})).succeeding(self.world.rulebook))
        return self

    def given(self, **facts):
        self.world = replace(self.world, **facts)
        return self

    def wait(self, ms, *, up=True):
        now = self.world.now
        return self.given(now=Moment(now.wall_ms + ms, now.gate_ms + ms * up, now.deaf_ms))

    def set_clock(self, by_ms):
        return self.wait(by_ms, up=False)

    def asking(self, agent="billing", run="r", repeat_of=None, action="pay", **args):
        request = Request(action, {"invoice": "A"} | args, agent, run, "why", repeat_of)
        return intake.asking_for(request, self.world, SECRET)

    def ask(self, **request):
        name, earlier = f"e{len(self.effects) + 1}", list(self.effects.values())
        names = {"id_": name, "salt": name, "secret": SECRET}
        return self.keep(intake.request(self.asking(**request), earlier, self.world, **names))

    def keep(self, change):
        self.change = change
        self.it = self.effects[change.effect.id] = change.effect
        return self

    def do(self, rule, *more, **given):
        return self.keep(rule(self.it, self.world, *more, **given))

    def after(self, ms):
        return self.wait(ms).do(life.advance)

    def approve(self, by="dana", digest=None):
        return self.do(life.approve, by=by, digest=digest or self.it.digest)

    def review(self, verdict, by="fraud", digest=None):
        given = {"verdict": Verdict(verdict), "digest": digest or self.it.digest, "note": "hm"}
        return self.do(life.review, by=by, **given)

    def stop(self, by="dana", reason=None):
        return self.do(life.stop, by=by, reason=reason)

    def revise(self, by="billing", digest=None, **args):
        salt, earlier = f"s{len(self.it.earlier_wordings)}", list(self.effects.values())
        revision = intake.revised(self.it, self.asking(**args), earlier, salt)
        given = {"digest": digest or self.it.digest, "revision": revision, "salt": salt}
        return self.do(life.revise, by=by, **given)

    def send(self, lease="L1", address="a", account="k"):
        return self.do(life.release, lease=lease, address=address, account=account)

    def receipt(self, outcome, lease="L1", by=None, **more):
        receipt = Receipt(Outcome(outcome), "said so", {"n": 1}, **more)
        return self.do(attempts.complete, lease=lease, receipt=receipt, by=by)

    def resolve(self, outcome):
        return self.do(life.resolve, by="dana", outcome=outcome, note="I looked")

    @property
    def state(self):
        return self.it.state

    @property
    def waits(self):
        return list(self.it.waiting_for)

    @property
    def refusal(self):
        return self.change.refusal and self.change.refusal.code

    @property
    def logged(self):
        return [record.type for record in self.change.records]

    def record(self, type_):
        [found] = [record for record in self.change.records if record.type == type_]
        return found

    @property
    def told(self):
        return [f"{notice.kind} {notice.person}" for notice in self.change.notices]

    @property
    def timers(self):
        return schedule(self.it, self.world)
