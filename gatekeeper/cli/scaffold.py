"""The files that `gatekeeper init` writes: all of them or none, and never over another."""

import os
import re
from pathlib import Path

from gatekeeper.rules.errors import BadInput, did_you_mean
from gatekeeper.rules.text import listed, quoted
from gatekeeper.schemas import Schema

_SCHEMAS = ".gatekeeper"  # beside the configuration
_DOCUMENT_BEGINS = re.compile(r"\A|(?<=^---\n)", re.MULTILINE)
_STARTER = Path(__file__).with_name("starter")
# Some rules of the packs need two approvals, and so two people.
_ONE_PERSON = "fallback: [oncall]        "
_TWO_PEOPLE = "  deputy: {groups: [payments]}\nfallback: [oncall, deputy]"


def start(config: Path, packs: list[str]) -> list[str]:
    """A new set-up. Returns the names of what it wrote."""
    settings, policies = (_STARTER / "gatekeeper.yaml").read_text(), config.parent / "policies"
    if packs:
        settings = settings.replace(_ONE_PERSON, _TWO_PEOPLE)
    sources = _packs(packs, policies) or {
        policies / "payments.yaml": _STARTER / "policies/payments.yaml"
    }
    _refuse_to_overwrite([config, *sources])
    config.parent.mkdir(parents=True, exist_ok=True)
    config.write_text(_with_schema(settings, Schema.CONFIGURATION, config, config), "utf-8")
    return [str(config), *_copy(sources, config)]


def add_packs(config: Path, packs: list[str]) -> list[str]:
    """Into the first directory of policies that a set-up already has."""
    from gatekeeper.config.load import load_policy_paths

    directories = [path for path in load_policy_paths(config) if path.is_dir()]
    if not directories:
        raise BadInput(f'"policies" in {config} names no directory to copy a pack into. Add one.')
    sources = _packs(packs, directories[0])
    _refuse_to_overwrite(list(sources))
    return _copy(sources, config)


def _packs(names: list[str], policies: Path) -> dict[Path, Path]:
    if not names:
        return {}
    from gatekeeper.demo.packs import shipped

    packs = {path.name: path for path in shipped()}
    for name in names:
        if name not in packs:
            hint = did_you_mean(name, packs) or f" The packs are {listed(list(packs))}."
            raise BadInput(f"There is no pack {quoted(name)}.{hint}")
    return {policies / name: packs[name] for name in names}


def _refuse_to_overwrite(targets: list[Path]) -> None:
    for target in targets:
        if target.exists():
            raise BadInput(
                f"{target} exists already, so nothing was written. Choose another place."
            )


def _copy(sources: dict[Path, Path], config: Path) -> list[str]:
    for target, source in sources.items():
        files = {target / f.name: f for f in source.iterdir()} if source.is_dir() else {}
        for to, file in (files or {target: source}).items():
            text = file.read_text("utf-8")  # not its mode: an installed file may be read-only
            if to.suffix == ".yaml":
                schema = Schema.CASES if to.name.endswith(".cases.yaml") else Schema.POLICY
                text = _with_schema(text, schema, to, config)
            to.parent.mkdir(parents=True, exist_ok=True)
            to.write_text(text, "utf-8")
    return list(map(str, sources))


def _with_schema(text: str, schema: Schema, file: Path, config: Path) -> str:
    """With the line that points an editor to the schema, which each document needs for itself."""
    kept = config.parent / _SCHEMAS / schema.file_name
    if not kept.exists():
        kept.parent.mkdir(exist_ok=True)
        kept.write_text(schema.text(), "utf-8")
    way = Path(os.path.relpath(kept, file.parent)).as_posix()
    return _DOCUMENT_BEGINS.sub(lambda _: f"# yaml-language-server: $schema={way}\n", text)
