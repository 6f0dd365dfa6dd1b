"""The system of record: state, log and outbox, on SQLite or PostgreSQL through the same code.

Read these first, in order:

    tables/gate     the rows, and the constraints that back the promises
    store           runs queued commands in batches, one commit to a batch
    transaction     what a command can read and stage, and how that is written

Beneath them are `commands`, `staged`, `in_force`, `documents` and `threads`. `database` and `bulk`
hold what differs between the two databases. Most other modules are the queries on the table of the
same name: they take a connection, and decide nothing. The exceptions:

    admin, endpoints                change what is in force
    index, search, records          write and read the log's index
    mentions, erasures, retention   find and erase personal data
    evidence, report, metrics       read across tables, for a postmortem, the report and a scrape
"""
