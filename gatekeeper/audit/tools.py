"""What the logs say of each action, whether or not a policy covers it."""

from collections import Counter
from dataclasses import dataclass, field

from gatekeeper.monitor.event import Entry

# The types in which `action` is something that an agent does, or means to.
TYPES = frozenset({"executed", "requested", "produced", "reviewed", "approved"})


@dataclass(slots=True)
class Tool:
    calls: int = 0
    failures: int = 0
    requests: int = 0
    approvals: int = 0
    # Calls are counted by their argument names, since most of a tool's calls have the same.
    shapes: Counter[tuple[str, ...]] = field(default_factory=Counter)
    reviews: Counter[str] = field(default_factory=Counter)

    def count(self, entry: Entry) -> None:
        event = entry.event
        if event.type == "reviewed":
            if event.agent:
                self.reviews[event.agent] += 1
        elif event.type == "approved":
            self.approvals += 1
        elif event.type != "produced":
            if event.type == "requested":
                self.requests += 1
            else:
                self.calls += 1
                self.failures += event.outcome == "error"
            args = entry.fields.get("args")
            self.shapes[tuple(args) if isinstance(args, dict) else ()] += 1

    def arguments(self) -> list[str]:
        return sorted({name for shape in self.shapes for name in shape})

    def constant_arguments(self) -> list[str]:
        """Those that every call had."""
        counts = Counter(name for shape in self.shapes for name in shape)
        return sorted(name for name, count in counts.items() if count == len(self.shapes))
