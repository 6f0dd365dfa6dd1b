"""The results in docs/explanation/conformance.md: a row for each case, then the exceptions."""

import re
import tempfile
from pathlib import Path

from filelock import FileLock

DOC = Path(__file__).parents[2] / "docs/explanation/conformance.md"
_TABLE = re.compile(r"(?:^\|.*\n)+", re.MULTILINE)
_GATED = "Behind Gatekeeper"


def read(driver, case):
    results, exceptions = _tables()
    row = results.get(case.__doc__, {})
    if driver.gated:
        return exceptions.get((driver.table, case.__doc__), row.get(_GATED))
    return row.get(driver.table)


def rewrite(driver, case, cell):
    with FileLock(Path(tempfile.gettempdir(), "gatekeeper-conformance.lock")):
        results, exceptions = _tables()
        row = results.setdefault(case.__doc__, {"Case": case.__doc__})
        exceptions.pop((driver.table, case.__doc__) if driver.gated else None, None)
        if not driver.gated:
            row[driver.table] = cell
        elif not row.get(_GATED):
            row[_GATED] = cell
        elif row[_GATED] != cell:
            exceptions[driver.table, case.__doc__] = cell

        columns = list(dict.fromkeys(column for row in results.values() for column in row))
        tables = [
            _join(columns, [[row.get(c, "") for c in columns] for row in results.values()]),
            _join(["Adapter", "Case", _GATED], sorted((*at, v) for at, v in exceptions.items())),
        ]
        DOC.write_text(_TABLE.sub(lambda _: tables.pop(0), DOC.read_text(), count=2))


def _tables():
    (columns, *rows), (_, *exceptions) = map(_split, _TABLE.findall(DOC.read_text())[:2])
    return (
        {row[0]: dict(zip(columns, row, strict=True)) for row in rows},
        {(adapter, case): cell for adapter, case, cell in exceptions},
    )


def _split(table):
    header, _rule, *rows = table.splitlines()
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in (header, *rows)]


def _join(columns, rows):
    header, *lines = (f"| {' | '.join(cells)} |\n" for cells in (columns, *rows))
    return "".join([header, "|---" * len(columns) + "|\n", *lines])
