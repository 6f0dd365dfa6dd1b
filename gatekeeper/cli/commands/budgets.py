"""`gatekeeper budgets`."""

from gatekeeper.cli import output
from gatekeeper.cli.connect import connect
from gatekeeper.cli.options import Action, Config, Json
from gatekeeper.rules.exact import Args
from gatekeeper.rules.text import visible


def budgets(action: Action = None, json: Json = False, config: Config = None) -> None:
    """Show what has been spent or reserved of each budget, the fullest first."""
    with connect(config) as gate:
        page = gate.call("budgets", action=action)
    if json:
        print(output.as_json(page))
    elif page["items"]:
        output.table(("ACTION", "WHOSE", "SPENT", "OF", "IN"), map(_row, page["items"]))
    else:
        output.say("Nothing is spent. A policy's budgets appear here once something counts.")


def _row(item: Args) -> tuple[str, ...]:
    whose = "everyone" if item["per"] == "action" else f"{item['per']} {visible(item['spender'])}"
    unit = {"count": "effects", "tokens": "tokens"}.get(item["measure"]) or item["currency"] or ""
    limit = f"{item['limit'] or 0:,} {visible(unit)}"
    return item["action"], whose, f"{item['spent']:,}", limit, item["window"] or "all"
