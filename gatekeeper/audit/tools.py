"""What the logs say of each action, whether or not a policy covers it."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from gatekeeper.monitor.event import Entry

# The types in which `action` is something that an agent does, or means to.
_CALLS = frozenset({"executed", "requested"})
_TYPES = _CALLS | {"produced", "reviewed", "approved"}


@dataclass(slots=True)
class Tool:
    calls: int = 0
    failures: int = 0
    requests: int = 0
    approvals: int = 0
    # Calls are counted by their argument names, since most of a tool's calls have the same.
    shapes: Counter[tuple[str, ...]] = field(default_factory=Counter)
    reviews: Counter[str] = field(default_factory=Counter)

    def arguments(self) -> list[str]:
        return sorted({name for shape in self.shapes for name in shape})

    def constant_arguments(self) -> list[str]:
        """Those that every call had."""
        counts = Counter(name for shape in self.shapes for name in shape)
        return sorted(name for name, count in counts.items() if count == len(self.shapes))


def count(entries: list[Entry], tools: defaultdict[str, Tool]) -> None:
    for entry in entries:
        event = entry.event
        if not (event.action and event.type in _TYPES):
            continue
        tool, type_ = tools[event.action], event.type
        if type_ in _CALLS:
            tool.shapes[tuple(entry.fields.get("args", ()))] += 1
        if type_ == "executed":
            tool.calls += 1
            tool.failures += event.outcome == "error"
        elif type_ == "reviewed" and event.agent:
            tool.reviews[event.agent] += 1
        elif type_ == "approved":
            tool.approvals += 1
        elif type_ == "requested":
            tool.requests += 1
