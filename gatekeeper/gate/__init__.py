"""The commands: load, ask the rules, commit. Every way in goes through `Gate.call`.

Read `gate.py` first, whose table names the function behind each operation, then `effects.py`.
A function that takes a `Snapshot` only reads. One that takes a `Transaction` is one command of a
shared commit. One that takes the `Store` makes transactions of its own.

    effects         inputs, queries, details, waiters, freezes, budgets, ids
    people          notices, alerts, report
    access          tokens, sign_ins, hashes
    events          events, senders, answers, releases, findings, silence, canary
    incidents       incidents, postmortems, doings
    rewinds         rewinds, scopes, rewinding, ledger, acts
    quarantines     quarantines, subjects, rereviews
    the log         signer, search, questions, departures, erasures
    running it      loading, restoring
"""
