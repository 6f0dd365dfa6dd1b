"""`gatekeeper`, on a Faust that drops the first thing it fetches, as it may in a rebalance."""

from faust.transport.consumer import Consumer

from gatekeeper.cli import main

dropped, getmany = [], Consumer.getmany


async def dropping(self, timeout):
    async for message in getmany(self, timeout):
        if dropped:
            yield message
        else:
            dropped.append(message)
            print("Dropped.", flush=True)


Consumer.getmany = dropping
main()
