"""Every file that is made from the code, and what it should hold now."""

import re
from pathlib import Path

from gatekeeper.schemas import Schema
from tests.surface import commands, files, formats, metrics, python, routes

ROOT = Path(__file__).parents[2]
PARTS = {
    part.__name__.rpartition(".")[2]: part
    for part in (commands, files, formats, metrics, python, routes)
}
_BLOCK = re.compile(r"(<!-- generated: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)


def snapshot(part):
    return ROOT / f"tests/surface/promised/{part}.txt"


def changes(part):
    """The facts that have gone since the snapshot, and those that are new."""
    promised = snapshot(part).read_text().splitlines() if snapshot(part).exists() else []
    now = facts(part)
    return _less(promised, now), _less(now, promised)


def facts(part):
    return sorted(set(PARTS[part].facts()))


def _less(lines, others):
    return sorted(set(lines) - set(others))


def generated():
    """By path."""
    texts = {ROOT / "schemas" / schema.file_name: schema.text() for schema in Schema}
    blocks = {
        name: "\n".join(lines).strip()
        for part in PARTS.values()
        for name, lines in getattr(part, "reference", dict)().items()
    }
    for page in sorted((ROOT / "docs/reference").glob("*.md")):
        if _BLOCK.search(text := page.read_text()):
            texts[page] = _BLOCK.sub(lambda b: f"{b[1]}\n{blocks.pop(b[2])}\n\n{b[3]}", text)
    assert not blocks, f"No page of docs/reference/ has a place for {list(blocks)}."
    return texts
