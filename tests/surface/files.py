"""The keys of the files that people write, and the fields of an event."""

from functools import cache

from gatekeeper.readers import native
from gatekeeper.schemas import Schema
from gatekeeper.schemas.files import document
from tests.surface import keys
from tests.surface.markdown import table

# The page that explains each key that has keys of its own.
_PAGES = {
    "people": "../platform/people.md",
    "rotas": "../platform/people.md",
    "slack": "../platform/slack.md",
    "email": "../platform/email.md",
    "pagerduty": "../platform/people.md#pagerduty",
    "oidc": "../platform/access.md#signing-in",
    "destinations": "../platform/destinations.md",
    "reviewers": "../platform/reviewers.md",
    "webhooks": "../platform/webhooks.md",
    "notifiers": "../platform/plugins.md",
    "sources": "../explanation/monitor.md",
    "formats": "formats.md#your-own-format",
    "kafka": "../platform/kafka.md",
    "canary": "metrics.md#the-canary",
    "checkpoints": "log.md#keeping-checkpoints-elsewhere",
    "retention": "../auditor/erasure.md#retention",
    "limits": "limits.md",
    "undo": "../on-call/rewind.md",
    "rules": "#rules",
    "budgets": "../platform/budgets.md",
    "burst": "../explanation/monitor.md#the-checks",
    "cases": "../platform/cases.md",
}


@cache
def _mappings():
    found = {}
    for name in Schema:
        schema = document(name)
        found |= schema.get("definitions", {name.value: schema})
    return found


def facts():
    for name, mapping in _mappings().items():
        yield from keys.taken(mapping, name)
    yield from (f"event.type: '{type_}'" for type_ in native.TYPES)


def reference():
    return {name: _tables(_mappings()[name]) for name in ("configuration", "policy", "cases")}


def _tables(mapping):
    own = list(keys.own_keys(mapping))
    yield from _table(own, linked=True)
    for key in own:
        for path, inner in keys.objects(key.schema, key.path):
            yield from (f"### `{path.replace('(', '` with `').rstrip(')')}`", "")
            yield from _table(keys.all_keys(inner))


def _table(rows, *, linked=False):
    def name(key):
        has_keys = linked and any(keys.objects(key.schema))
        return f"[`{key.path}`]({_PAGES[key.path]})" if has_keys else f"`{key.path}`"

    def default(key):
        return "required" if key.required else "" if key.default is None else f"`{key.default}`"

    cells = [(name(k), _takes(k), default(k), k.schema["description"]) for k in rows]
    return table(("Key", "Takes", "Default", "Meaning"), cells)


def _takes(key):
    kinds = [kind for kind in keys.kinds(key.schema) if not kind.startswith("mapping ")]
    items = [kind.removeprefix("list of ") for kind in kinds if kind.startswith("list of ")]
    if items:
        return f"list of {', '.join(items)}" if items[0].startswith("`") else "list"
    return ", ".join(dict.fromkeys(kinds))
