"""The rows that a real gate wrote, and a bare driver with which to write more like them."""

import contextlib
import re
import sqlite3
from collections import defaultdict
from operator import itemgetter

import psycopg

from benchmarks.contenders.driver import DURABLE
from gatekeeper.store.database import SQLITE

TABLES = ("effects", "log", "notices")  # where each effect has rows of its own
_COPY = "\x01"  # where a copy puts its number
# The start of each id, hash and mark, and the start of the number in an invoice, a payee, a step
# or a run.
_ITS_OWN = re.compile(
    r"(?<![0-9a-zA-Z])[0-9a-f]{4}([0-9a-f])(?=[0-9a-f]{11})"
    r'|(?<=A-)|(?<=payee-)|(?<=step-)|(?<="run":")|^(?=[0-9]{1,9}$)'
)


def marked(row, keep=()):
    """A row in which `copied` changes all that two effects do not share, but for `keep`."""

    def mark(found):
        if not found[1]:
            return _COPY
        if found.string.startswith(keep, found.start()):
            return found[0]
        return f"{_COPY}{int(found[1], 16) ^ 1:x}"  # so that no copy has an id of the original's

    return {k: _ITS_OWN.sub(mark, v) if isinstance(v, str) else v for k, v in row.items()}


def copied(row, own, seqs):
    """With four hex digits of its `own`, and `seqs` further along the log."""
    row = {k: v.replace(_COPY, own) if type(v) is str else v for k, v in row.items()}
    row["seq"] += seqs
    return row


def copy_of(sample, copy, head):
    """By table, the rows of one copy of a sample whose log ended at `head`."""
    own = f"{copy * 40_503 % 2**16:04x}"  # each once, and in no order, as hashes come
    seqs = copy * head["log_seq"]
    return {table: [copied(row, own, seqs) for row in rows] for table, rows in sample.items()}


class Bare:
    """sqlite3 or psycopg, as durable as the gate, and with nothing on top."""

    def __init__(self, url):
        self.sqlite = url.startswith(SQLITE)
        if self.sqlite:
            self.connection = sqlite3.connect(url.removeprefix(SQLITE))
            for pragma in DURABLE:
                self.connection.execute(pragma)
        else:
            self.connection = psycopg.connect(url)
        self._slot = "?" if self.sqlite else "%s"

    def read(self, table):
        cursor = self.connection.execute(f"SELECT * FROM {table}")
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor]

    def sample(self):
        """By table, the marked rows of every effect."""
        found = {table: self.read(table) for table in TABLES}
        found["log"] = [record for record in found["log"] if record["effect"]]
        policies = tuple({record["policy"] for record in found["log"]})
        return {
            table: [marked(row, policies) for row in sorted(rows, key=itemgetter("seq"))]
            for table, rows in found.items()
        }

    def insert(self, table, rows):
        names, cursor = ", ".join(f'"{name}"' for name in rows[0]), self.connection.cursor()
        values = [tuple(row.values()) for row in rows]
        if self.sqlite or len(rows) < 16:
            slots = ", ".join([self._slot] * len(rows[0]))
            cursor.executemany(f"INSERT INTO {table} ({names}) VALUES ({slots})", values)
        else:
            with cursor.copy(f"COPY {table} ({names}) FROM STDIN") as copy:
                for row in values:
                    copy.write_row(row)

    def update(self, table, rows):
        """The last key of a row says which it is."""
        *changed, key = (f'"{name}" = {self._slot}' for name in rows[0])
        statement = f"UPDATE {table} SET {', '.join(changed)} WHERE {key}"
        self.connection.cursor().executemany(statement, [tuple(row.values()) for row in rows])

    def commit(self, last_record):
        head = {"log_seq": last_record["seq"], "log_hash": last_record["hash"], "id": 1}
        self.update("head", [head])
        self.connection.commit()

    @contextlib.contextmanager
    def in_bulk(self):
        """For filling only: nothing is synced until the end, when the database is left at rest."""
        fast = ("PRAGMA journal_mode=OFF", "PRAGMA synchronous=OFF", "PRAGMA cache_size=-1000000")
        for statement in fast if self.sqlite else ["SET synchronous_commit = off"]:
            self.connection.execute(statement)
        yield
        self.connection.commit()
        if not self.sqlite:
            self.connection.autocommit = True
        # SQLite syncs the file as it goes back to its WAL. PostgreSQL does what autovacuum and the
        # checkpointer would have done, had the rows come over hours.
        at_rest = DURABLE[::-1] if self.sqlite else [f"ANALYZE {', '.join(TABLES)}", "CHECKPOINT"]
        for statement in at_rest:
            self.connection.execute(statement)

    def close(self):
        self.connection.close()


def by(key, rows):
    groups = defaultdict(list)
    for row in rows:
        groups[row[key]].append(row)
    return groups
