"""Findings, as a person on call reads them."""

import re
from collections.abc import Iterator

from gatekeeper.cli.connect import Connection
from gatekeeper.rules.access import MONITOR
from gatekeeper.rules.errors import NotFound
from gatekeeper.rules.exact import Args
from gatekeeper.rules.text import visible

ID = re.compile(r"fi_[0-9a-f]+")


def in_full(finding: Args) -> Iterator[str]:
    yield visible(finding["message"])
    if finding["withdrawn"]:
        yield "A late event has withdrawn this finding."
    for name in ("check", "action", "agent", "run", "time"):
        if finding[name]:
            yield f"  {name.capitalize():9}{visible(finding[name])}"
    for number, event in enumerate(finding["evidence"]):
        said = " ".join(filter(None, map(event.get, ("time", "agent", "type", "outcome"))))
        proof = visible(f"{said} ({event['id']}, from {event['source']})")
        yield f"  {'' if number else 'Evidence':9}{proof}"


def behind(gate: Connection, freeze: Args) -> str:
    """A sentence on the finding that brought a freeze, if one did."""
    cause = ID.search(freeze["reason"]) if freeze["by"] == MONITOR else None
    if cause is None:
        return ""
    try:
        withdrawn = gate.call("get_finding", id=cause[0])["withdrawn"]
    except NotFound:
        return ""  # a person called "monitor" wrote the reason
    stands = "has been withdrawn" if withdrawn else "stands"
    return f" Its finding {stands}: see `gatekeeper show {cause[0]}`."
