"""Every command. Only the one that is run is imported, so the rest cost it nothing.

A command imports what is slow to load (the models, the database, a server) inside its function, so
that its own `--help` is quick too.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperGroup

# By reader: each command's name, its function or group in this package, and its line of help.
SECTIONS = {
    "Set up and run": {
        "demo": ("demo.demo", "Run a whole gate, with nothing to configure."),
        "init": ("init.init", "Write a starter configuration and policy."),
        "check": ("check.check", "Check the configuration and the policies."),
        "explain": ("explain.explain", "Say what would happen to a request, and why."),
        "schema": ("schema.schema", "Print the JSON Schema of a kind of file."),
        "token": ("tokens.app", "Make, list, rotate and revoke tokens."),
        "slack-manifest": ("slack.slack_manifest", "Print the manifest of the Slack app."),
        "serve": ("serve.serve", "Run the gate, its HTTP API and its console."),
        "worker": ("serve.worker", "Run the gate, and read events from Kafka."),
        "reload": ("reload.reload", "Have a running node read its files again."),
        "mcp": ("mcp.mcp", "Put the gate in front of an MCP server."),
        "hook": ("hook.hook", "Gate a coding agent's tool call."),
        "backup": ("backup.backup", "Copy the database while the gate runs."),
        "restore": ("backup.restore", "Restore a backup, and freeze the gate."),
        "drill": ("drill.drill", "Crash scratch gates, and check the promises."),
        "report": ("report.report", "Say whether people look in time."),
    },
    "On call": {
        "list": ("oncall.list_", "List what is waiting, the most urgent first."),
        "show": ("oncall.show", "Show an effect or a finding in full."),
        "stop": ("oncall.stop", "Stop effects at once."),
        "approve": ("oncall.approve", "Approve exactly what is shown."),
        "extend": ("oncall.extend", "Get more time to decide."),
        "resolve": ("oncall.resolve", "Settle an effect that is in doubt."),
        "freeze": ("freezes.freeze", "Release nothing, in one scope or at all."),
        "unfreeze": ("freezes.unfreeze", "Show what a freeze holds back, then lift it."),
        "budgets": ("budgets.budgets", "Show what is spent of each budget."),
        "rewind": ("rewind.rewind", "Stop and undo a run, an agent or an incident."),
        "ledger": ("ledger.app", "List what could not be undone."),
        "quarantine": ("quarantine.quarantine", "Send what went unreviewed for review again."),
        "postmortem": ("postmortem.postmortem", "Write the postmortem of an incident."),
    },
    "Audit": {
        "audit": ("audit.audit", "Check agent logs, with no server."),
        "log": ("log.app", "Search, export and verify the log."),
        "replay": ("replay.replay", "Decide again, or try other policies on the past."),
        "erase": ("erase.erase", "Erase one person's data for good."),
    },
}
_HOMES = {name: home for section in SECTIONS.values() for name, (home, _) in section.items()}


@cache
def _load(name: str) -> Any:
    module, _, attribute = _HOMES[name].partition(".")
    home = import_module(f"{__name__}.{module}")
    found, parent = getattr(home, attribute), typer.Typer(rich_markup_mode=None)
    if isinstance(found, typer.Typer):
        parent.add_typer(found, name=name)
    else:
        parent.command(name, context_settings=getattr(home, "CONTEXT_SETTINGS", None))(found)
    return typer.main.get_group(parent).commands[name]


class _OnDemand(Mapping[str, Any]):
    def __getitem__(self, name: str) -> Any:
        return _load(name)

    def get(self, name: str, default: Any = None) -> Any:
        # Mapping's own would take a KeyError during the import for "no such command".
        return _load(name) if name in _HOMES else default

    def __iter__(self) -> Iterator[str]:
        return iter(_HOMES)

    def __len__(self) -> int:
        return len(_HOMES)


class Commands(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        settings["commands"] = _OnDemand()
        super().__init__(**settings)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, _HOMES))
        for title, section in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(name.ljust(width), line) for name, (_, line) in section.items()]
                )
