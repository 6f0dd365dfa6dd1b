"""`gatekeeper`, on a Faust that drops some records once, as it does in a rebalance."""

from faust.transport.consumer import Consumer

from gatekeeper.cli import main

to_drop, getmany = {0, 3, 5}, Consumer.getmany


async def dropping(self, timeout):
    async for tp, record in getmany(self, timeout):
        if record.offset in to_drop:
            to_drop.remove(record.offset)
            print(f"Dropped {record.offset}.", flush=True)
        else:
            yield tp, record


Consumer.getmany = dropping
main()
