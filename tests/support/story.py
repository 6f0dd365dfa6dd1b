"""A real gate on a fake clock, with a real bank behind it, and the people of every story."""

from contextlib import closing, contextmanager
from datetime import timedelta

from sqlalchemy import text

from gatekeeper import Client
from gatekeeper.client import loop
from gatekeeper.client.embedded import actor_for, call_gate
from gatekeeper.config.load import load
from gatekeeper.store.database import Database
from gatekeeper.testing.rig import FakeClock, OnRig, Rig
from tests.support import migrated
from tests.support.setup import PAYMENTS, write_configuration


def ms(**span):
    return timedelta(**span) // timedelta(milliseconds=1)


class Story:
    """Nothing is sent, and no window ends, until `advance` is called."""

    def __init__(self, directory, database, bank):
        self.directory, self.database, self.bank = directory, database, bank
        self.clock, self.rig, self.runs = FakeClock(), None, 0

    def start(
        self,
        *others,
        bank=None,
        settings=None,
        channel=None,
        channel_name="pager",
        paged=None,
        **policy,
    ):
        """Start the gate, or restart it, with `policy` laid over the payments policy.

        `channel` reaches the `paged` people, or else everyone.
        """
        self.close()
        destination = {"type": "http", "url": self.bank.url, **(bank or {})}
        self.bank.dedupes = "dedupes_for" in destination
        settings = {"database": self.database, "destinations": {"bank": destination}} | (
            settings or {}
        )
        self.config = write_configuration(self.directory, [PAYMENTS | policy, *others], **settings)
        configuration = load(self.config)
        self._opened = configuration.settings.database
        migrated.copy_if_missing(self._opened)
        if channel:
            people = configuration.rulebook.people
            for name in paged or people:
                people[name] = people[name].model_copy(update={"channels": (channel_name,)})
        channels = {channel_name: channel} if channel else {}
        self.rig = loop.block_on(Rig.open(configuration, self.clock, channels=channels))
        self.agent, self.other_agent = self.client("billing"), self.client("support")
        self.dana, self.lee, self.sam = (self.client(n, "approver") for n in ("dana", "lee", "sam"))
        self.fraud, self.legal = (self.client(n, "reviewer") for n in ("fraud", "legal"))
        return self

    def close(self):
        if self.rig:
            loop.block_on(self.rig.node.close())
            self.rig = None

    def down_for(self, **span):
        self.close()
        self.clock.elapsed_ms += ms(**span)

    def sender(self):
        """The service that sends to the bank."""
        return self.rig.node._parts["destination", "bank"].services[0]

    def client(self, name, *roles):
        return Client._on(OnRig(self.rig, actor_for(name, *(roles or ["agent"]))))

    def pay(self, invoice="A-7", amount=500, *, by=None, run=None, repeat_of=None, **more):
        """Each call is a run of its own, unless `run` says otherwise."""
        args = {"invoice": invoice, "to": "bob", "amount": amount, **more}
        self.runs += 1
        return (by or self.agent).request(
            "payments.transfer", args, run=run or f"run-{self.runs}", repeat_of=repeat_of
        )

    def advance(self, **span):
        loop.block_on(self.rig.advance(ms(**span)))

    def now(self, effect):
        """The effect as it is now."""
        return self.dana.get(effect.id)

    def call(self, name, /, by="root", role="operator", **fields):
        """Any operation, with its answer as JSON."""
        return loop.block_on(call_gate(self.rig.node.gate, actor_for(by, role), name, fields))

    def log(self, effect=None):
        return self.call("log", limit=1000, **({"effect": effect.id} if effect else {}))["items"]

    def sql(self, statement, **values):
        with self.behind_its_back() as connection:
            result = connection.execute(text(statement), values)
            return result.all() if result.returns_rows else None

    @contextmanager
    def behind_its_back(self):
        """A transaction on a connection that is not the gate's."""
        with closing(Database(self._opened)) as database, database.write() as connection:
            yield connection
