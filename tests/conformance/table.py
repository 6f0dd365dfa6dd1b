"""The tables of docs/explanation/conformance.md, as cells by table, row and column."""

import re
import tempfile
from pathlib import Path

from filelock import FileLock

DOC = Path(__file__).parents[2] / "docs/explanation/conformance.md"
_TABLES = re.compile(r"(?<=<!-- measured -->\n).*(?=<!-- end -->)", re.DOTALL)
_COLUMNS = ("Its own approvals", "Behind Gatekeeper")


def place(driver, case):
    return driver.table, case.__doc__, _COLUMNS[driver.gated]


def read():
    cells = {}
    for section in _TABLES.search(DOC.read_text())[0].split("### ")[1:]:
        table, _, header, _, *rows = section.strip().splitlines()
        for row, *values in map(_split, rows):
            named = zip(_split(header)[1:], values, strict=True)
            cells |= {(table, row, column): value for column, value in named if value}
    return cells


def rewrite(where, cell, cases):
    with FileLock(Path(tempfile.gettempdir(), "gatekeeper-conformance.lock")):
        cells, lines = read() | {where: cell}, []
        for table in sorted({table for table, _, _ in cells}):
            columns = [c for c in _COLUMNS if any(key[::2] == (table, c) for key in cells)]
            rows = [
                [case.__doc__, *(cells.get((table, case.__doc__, c), "") for c in columns)]
                for case in cases
            ]
            header, rule = _join(["Case", *columns]), "|---" * (len(columns) + 1) + "|"
            lines += ["", f"### {table}", "", header, rule, *map(_join, rows)]
        DOC.write_text(_TABLES.sub(lambda _: "\n".join(lines) + "\n\n", DOC.read_text()))


def _split(line):
    return [cell.strip() for cell in line.split("|")[1:-1]]


def _join(cells):
    return f"| {' | '.join(cells)} |"
