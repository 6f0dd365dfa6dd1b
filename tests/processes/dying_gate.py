"""`dying_gate before|after RECORD INVOICE serve ...`: a gate that is killed at one commit.

The commit is the one that writes a log record of that type for that invoice.
"""

import os
import signal
import sys

from gatekeeper.cli import main
from gatekeeper.store.store import Store
from gatekeeper.store.transaction import Transaction


def die_at(when, record_type, invoice):
    finish, transact = Transaction.finish, Store._transact

    def die_if_it_is(commit):
        for record in commit.records:
            if record.type == record_type and record.effect.request.args["invoice"] == invoice:
                os.kill(os.getpid(), signal.SIGKILL)

    def written_but_not_committed(transaction):
        finish(transaction)
        die_if_it_is(transaction.commit)

    def committed_but_not_answered(store, batch):
        commit = transact(store, batch)
        die_if_it_is(commit)
        return commit

    if when == "before":
        Transaction.finish = written_but_not_committed
    else:
        Store._transact = committed_but_not_answered


if __name__ == "__main__":
    die_at(*sys.argv[1:4])
    del sys.argv[1:4]
    main()
