"""Once the faults stop, everything must end, and the log must stand up to its readers."""

from gatekeeper.replay import records
from gatekeeper.replay.decisions import Replayer
from gatekeeper.rules.verify import Verifier
from tests.simulator import moves
from tests.simulator.setups import MAIL
from tests.simulator.world import Broken

_UNFINISHED = ("held", "ready", "sending", "in_doubt")
# Most effects would not expire in this many, so expiry cannot pass for an end.
_ROUNDS = 200
_PAUSE_MS = 20_000
_WORK_LEFT = """
SELECT 'Courier' FROM outbox WHERE channel = 'slack'
UNION SELECT 'Rewinder' FROM rewinds WHERE json_extract(document, '$.ended_ms') IS NULL
"""


def calm_down(world):
    """People give whatever is asked of them, and nothing else."""
    world.say("the faults stop")
    world.stormy, world.deaf, world.slack.failure, world.node = False, False, None, "A"
    world.machine.disk.faults, world.pulse_ms = [], world.model.now_ms
    while world.bank.late:
        world.bank.answer_late(0)
    world.check()
    world.machine.kill("B")
    world.boot("A", {})
    for _ in range(_ROUNDS):
        states = world.auditor.states
        unfinished = [id_ for id_, state in states.items() if state in _UNFINISHED]
        services = sorted(kind for [kind] in world.machine.reader.execute(_WORK_LEFT))
        if not (unfinished or services):
            return
        _round(world, unfinished, services)
    left = [f"{world.name(id_)} is {states[id_]}" for id_ in unfinished]
    raise Broken("ending", ", ".join(left + [f"the {kind} has work" for kind in services]))


def _round(world, unfinished, services):
    def step(move, *arguments, **fields):
        move(*arguments, **fields)
        world.check()

    for id_ in unfinished:
        step(world.call, "root", "get", id=id_)
    views = [world.views[id_] for id_ in unfinished]
    if any("freeze" in it["waiting_for"] for it in views):
        step(world.call, "root", "freezes")
        for id_ in list(world.model.freezes):
            step(world.call, "dana", "unfreeze", id=id_)
    for it in views:
        _give_what_is_asked(world, it, step)
    while world.claims:
        step(moves.perform, world, world.claims[0])
    states = {world.auditor.states[id_] for id_ in unfinished}
    services += ["Sender"] * bool(states & {"ready", "sending"}) + ["Looker"] * (
        "in_doubt" in states
    )
    for kind in services:
        step(world.work, kind)
    if not states & {"held", "ready"}:  # a lease or a retry waits only for the wall clock
        world.passes(_PAUSE_MS, up=False)
        step(moves.timers, world)  # so that the gate clock counts the tick
    step(moves.tick, world, 2_000)
    step(moves.timers, world)


def _give_what_is_asked(world, it, step):
    waits, shown = it["waiting_for"], {"id": it["id"], "digest": it["digest"]}
    if "review:fraud" in waits:
        step(world.call, "fraud", "review", outcome="PASS", **shown)
    if "approval" in waits:
        able = [name for name in it["approvers"] if name not in it["approved_by"]]
        if able:
            step(world.call, able[0], "approve", **shown)
        else:
            step(world.call, "dana", "stop", id=it["id"])
    elif "opened" in waits:
        step(world.call, it["people"][0], "open", **shown)
    if it["state"] == "ready" and it["action"] == MAIL:
        step(moves.claim, world, it)
    if it["state"] == "in_doubt" and not (it["looking_up"] or world.bank.on_the_way):
        step(moves.resolve, world, it)


def read_the_log(world):
    """It verifies and replays, and no longer verifies once it is tampered with."""
    signed, entries = world.machine.finish(world.gate.signer.checkpoint()), world.machine.log()
    if problems := _problems(entries, signed):
        raise Broken(7, problems[0])
    replayer = Replayer(records.Period(None, None))
    for entry in entries:
        replayer.take(records.read(entry))
    replay = replayer.finish([])
    if replay.first_divergence or replay.blocked:
        raise Broken("replay", f"{replay.first_divergence or replay.blocked}")
    world.reached["a decision was replayed"] += replay.matched
    at = world.dice.randrange(min(len(entries), 20))
    before, [it, *after] = entries[:at], entries[at : at + 3]
    edited = [*before, it | {"actor": "mallory"}, *after]
    tamperings = {"edited": edited, "dropped": before + after, "moved": [*before, *after, it]}
    for how, tampered in tamperings.items() if after else ():
        if not _problems(tampered):
            raise Broken(7, f"record {at + 1} was {how}, and the log still verifies")


def _problems(entries, *pinned):
    verifier = Verifier((), *pinned)
    for entry in entries:
        verifier.record(entry)
    return verifier.finish().problems
