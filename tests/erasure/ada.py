"""Ada, who asks to be forgotten, and ways to look for her behind the gate's back."""

import subprocess
from pathlib import Path

from gatekeeper.store.database import SQLITE
from gatekeeper.store.tables import METADATA

EMAIL, NAME = "ada@lovelace.example", "Ada Lovelace"
STREET = "12 St James's Square"  # nobody asks for this: it goes because it is beside her name


def erase(story, *values, confirm=True):
    """Every call's answer, added up."""
    total, cursor = {}, {}
    while True:
        page = story.call("erase", values=list(values or (EMAIL, NAME)), confirm=confirm, **cursor)
        for name in ("effects", "records", "unfinished", "kept", "rows"):
            total[name] = total[name] + page[name] if name in total else page[name]
        if page["next"] is None:
            return total
        cursor = {"cursor": page["next"]}


def pay_ada(story, invoice="A-7", amount=500, **more):
    return story.pay(invoice, amount, to=EMAIL, street=STREET, **more)


def tables_with(story, word):
    """Each row is made a tuple, since a row's own `repr` cuts long values short."""
    with story.behind_its_back() as connection:
        dumps = {
            name: [*map(tuple, connection.exec_driver_sql(f"SELECT * FROM {name}"))]
            for name in METADATA.tables
        }
    return {name for name, rows in dumps.items() if word in str(rows).lower()}


def files_with(story, word):
    """SQLite's own files, byte for byte. Another process reads them, so ours keeps its locks."""
    if not story.database.startswith(SQLITE):
        return []
    path = Path(story.database.removeprefix(SQLITE))
    files = list(path.parent.glob(f"{path.name}*"))
    found = subprocess.run(["grep", "-ail", word, *files], capture_output=True, check=False)
    return found.stdout.decode().split()


def erasures(story):
    return [record for record in story.log() if record["type"] == "erased"]
