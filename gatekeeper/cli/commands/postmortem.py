"""`gatekeeper postmortem`: explains an incident, from the gate or from log files."""

import os
import re
import sys
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import msgspec
import typer

from gatekeeper.cli import options, output
from gatekeeper.cli.commands import audit
from gatekeeper.cli.options import Config, Json
from gatekeeper.rules import exact
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.text import counted, quoted, visible

if TYPE_CHECKING:
    from gatekeeper.postmortem.model import Postmortem

_ID = re.compile(r"in_[0-9a-f]+")
_MOST_LISTED = 50


class Format(StrEnum):
    MARKDOWN = "markdown"
    HTML = "html"
    JSON = "json"


class _Choice(NamedTuple):
    id: str
    check: str
    action: str | None
    findings: int
    time: str | None


_BY_ENDING = {".html": Format.HTML, ".htm": Format.HTML, ".json": Format.JSON}


def postmortem(
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[INCIDENT] [FILE]...",
            help="The incident's id, if there are several. With no logs, the gate is asked.",
        ),
    ] = None,
    policies: Annotated[
        list[Path] | None, typer.Option(metavar="DIR", help="With logs: as for `audit`.")
    ] = None,
    format_: Annotated[
        Format | None,
        typer.Option(
            "--format",
            case_sensitive=False,
            help="How to write it. [default: by the ending of -o, or markdown]",
        ),
    ] = None,
    to: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Where to write. [default: stdout]"),
    ] = None,
    json: Json = False,
    config: Config = None,
) -> None:
    """Write a blameless postmortem of an incident, from the gate or from log files.

    Exits with 1 if there is no incident to explain.
    """
    if json and format_ not in (None, Format.JSON):
        raise BadInput(f"--json and --format {format_} ask for different things. Give one.")
    to = None if str(to) == "-" else to
    by_ending = _BY_ENDING.get(to.suffix.lower()) if to else None
    format_ = Format.JSON if json else format_ or by_ending or Format.MARKDOWN
    incident, files = _sorted_out(arguments or [])
    if to and to.exists() and any(os.path.exists(f) and to.samefile(f) for f in files):
        raise BadInput(f"{visible(str(to))} is one of the logs. Write the postmortem elsewhere.")
    if files or policies:
        model = _from_files(incident, files, policies, config)
    else:
        model = _from_the_gate(incident, config)
    text = _rendered(model, format_)
    if to is None:
        sys.stdout.write(text)
    else:
        to.write_text(text, encoding="utf-8")
        output.say(f"Wrote {visible(str(to))}.")


def _sorted_out(arguments: list[str]) -> tuple[str | None, list[str]]:
    """The incident may stand anywhere among the files, as its id or its number in a list."""
    named = [
        word
        for word in arguments
        if (_ID.fullmatch(word) or (word.isascii() and word.isdecimal() and len(word) < 10))
        and not os.path.lexists(word)
    ]
    if len(named) > 1:
        raise BadInput(f"A postmortem is of one incident, and {len(named)} were named.")
    files = [word for word in arguments if word not in named]
    if files and files[0] != "-" and not named and not os.path.lexists(files[0]):
        raise BadInput(
            f"{quoted(files[0])} is no file, and no incident's id, which begins with in_. "
            "Leave the id out to list the incidents."
        )
    return named[0] if named else None, files


def _from_files(
    incident: str | None, files: list[str], policies: list[Path] | None, config: Path | None
) -> "Postmortem":
    from gatekeeper.audit import setup
    from gatekeeper.audit.audit import Audit
    from gatekeeper.audit.evidence import Collector
    from gatekeeper.clock import SystemClock
    from gatekeeper.postmortem import writing
    from gatekeeper.rules.times import format_time, to_datetime

    names, path = audit.log_names(files, follow=False), options.config_if_any(config)
    checked = Audit(*setup.load(policies, path))
    collector = Collector(checked)
    audit.read(checked, names)
    if checked.problems:
        parts = counted(len(checked.problems), "part")
        output.say(f"{parts} of the logs could not be checked. `gatekeeper audit` lists them.")
    groups = {group.id: group for group in checked.monitor.groups()}
    if checked.problems and not checked.monitor.events:
        raise BadInput(
            "No event could be read, so nothing is known of any incident. If this is a gate's "
            "export, leave it out, and the gate is asked."
        )
    if not groups:
        covered = checked.covering() or policies
        hint = "" if covered else " Most checks need a policy: pass --policies DIR."
        output.say(f"There is no incident in {counted(checked.monitor.events, 'event')}.{hint}")
        raise typer.Exit(1 if checked.complete else 2)
    choices = [
        _Choice(id_, *g.first[:2], g.count, format_time(g.first.time_us // 1_000) * g.first.timed)
        for id_, g in groups.items()
    ]
    group, given = groups[_choose(incident, choices)], audit.policy_options(policies, config)
    evidence = collector.evidence(group, *setup.people(path), given)
    return writing.write(evidence, to_datetime(SystemClock().wall_ms()).date())


def _from_the_gate(incident: str | None, config: Path | None) -> "Postmortem":
    from gatekeeper.cli.connect import connect
    from gatekeeper.postmortem.model import Postmortem

    with connect(config) as gate:
        if incident is None or len(incident) != len("in_") + 20:
            choices = [
                _Choice(i["id"], i["check"], i["action"], i["finding_count"], i["opened_at"])
                for i in gate.each("incidents")
            ]
            if not choices:
                output.say("The gate has no incident. To explain one in log files, name them.")
                raise typer.Exit(1)
            incident = _choose(incident, choices)
        answer = gate.call("postmortem", id=incident)
    return msgspec.json.decode(exact.dumps(answer), type=Postmortem)


def _choose(asked: str | None, choices: Sequence[_Choice]) -> str:
    numbered = list(enumerate(choices, 1))
    fitting = [c for n, c in numbered if asked is None or asked == str(n) or c.id.startswith(asked)]
    if len(fitting) == 1:
        return fitting[0].id
    why = f"{quoted(asked)} is not one of them" if asked else "Name one"
    lines = [
        f"There {'is' if len(choices) == 1 else 'are'} {counted(len(choices), 'incident')}. {why}:"
    ]
    for number, choice in numbered[-_MOST_LISTED:]:
        what = f"{choice.check}, of {visible(choice.action, 80)}" if choice.action else choice.check
        when = f", {choice.time}" if choice.time else ""
        lines.append(
            f"{number:4}  {choice.id}  {what}: {counted(choice.findings, 'finding')}{when}"
        )
    raise BadInput("\n".join(lines))


def _rendered(model: "Postmortem", format_: Format) -> str:
    if format_ is Format.JSON:
        return output.as_json(model) + "\n"
    from gatekeeper.postmortem import html, markdown

    return html.render(model) if format_ is Format.HTML else markdown.render(model)
