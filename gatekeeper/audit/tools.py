"""What the logs say of each action, whether or not a policy covers it."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from operator import attrgetter

from gatekeeper.monitor.event import Entry

# The types in which `action` is something that an agent does, or means to.
_CALLS = frozenset({"executed", "requested"})
_TYPES = _CALLS | {"produced", "reviewed", "approved"}
_SORT = attrgetter("event.action", "event.type", "event.agent", "event.outcome")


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
    for (action, type_, agent, outcome), times in Counter(map(_SORT, entries)).items():
        if action and type_ in _TYPES:
            tool = tools[action]
            tool.calls += times * (type_ == "executed")
            tool.failures += times * (type_ == "executed" and outcome == "error")
            tool.requests += times * (type_ == "requested")
            tool.approvals += times * (type_ == "approved")
            if type_ == "reviewed" and agent:
                tool.reviews[agent] += times
    shapes = [
        (action, tuple(entry.fields.get("args", ())))
        for entry in entries
        if entry.event.type in _CALLS and (action := entry.event.action)
    ]
    for (action, shape), times in Counter(shapes).items():
        tools[action].shapes[shape] += times
