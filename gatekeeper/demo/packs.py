"""Finds and reads the policy pack under which a recording is played."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from gatekeeper.config.policies import load_policies
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.policy import Policy
from gatekeeper.rules.text import listed

_PACKAGE = Path(__file__).parents[1]


@dataclass(frozen=True)
class Pack:
    name: str
    policies: dict[str, Policy]

    def covers(self, tools: Counter[str]) -> int:
        return sum(tools[action] for action in self.policies)


def shipped() -> list[Path]:
    """A wheel holds the packs inside the package, and a checkout beside it."""
    root = _PACKAGE / "packs" if (_PACKAGE / "packs").is_dir() else _PACKAGE.parent / "policies"
    return sorted({file.parent for file in root.glob("*/*.yaml")})


def choose(tools: Counter[str], own: Path | None) -> Pack:
    """The user's own pack, or else the shipped one that covers the most calls."""
    packs = [read(path) for path in ([own] if own else shipped())]
    best = max(packs, key=lambda pack: pack.covers(tools))
    if not best.covers(tools):
        names = listed([name for name, _ in tools.most_common(12)])
        raise BadInput(
            f"No policy in the pack {listed([pack.name for pack in packs], 'or')} fits the "
            f"recorded tools, such as {names}. Write a policy for each tool that writes, with "
            "the tool's name as its `action`, and pass --policies DIR."
        )
    return best


def read(path: Path) -> Pack:
    return Pack(path.resolve().name, load_policies(path))
