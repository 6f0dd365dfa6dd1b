"""`gatekeeper audit`: checks logs, with no server, configuration or database."""

import contextlib
import gc
import os
import shutil
import signal
import sys
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer

from gatekeeper.cli import options, output
from gatekeeper.cli.options import Config, Json
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.text import counted

if TYPE_CHECKING:
    from gatekeeper.audit.audit import Audit
    from gatekeeper.audit.report import Report

_WIDEST = 120
_ITEMS_PER_UPDATE = 10_000


def audit(
    files: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="FILE...", help="Logs or directories, gzipped or not. - is standard input."
        ),
    ] = None,
    policies: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", help="What to check. [default: the configuration's, if any]"),
    ] = None,
    draft: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write draft policies for the tools that have none."),
    ] = None,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Keep reading as the logs grow, until Ctrl-C.")
    ] = False,
    everything: Annotated[
        bool, typer.Option("--all", help="Leave nothing out of the readable report.")
    ] = False,
    json: Json = False,
    config: Config = None,
) -> None:
    """Check agent logs for what slipped past, with no server.

    Exits with 1 on findings, or else with 2 if any part of a log was not understood.
    """
    from gatekeeper.audit import data, drafts, setup
    from gatekeeper.audit.audit import Audit
    from gatekeeper.audit.report import Report

    names = log_names(files or [], follow=follow)
    audit = Audit(*setup.load(policies, options.config_if_any(config)))
    if draft:
        drafts.drafted_already(draft)  # a mistake is told now, and not after an hour's reading
    width = max(min(shutil.get_terminal_size().columns, _WIDEST), 40)
    report = Report(
        audit, width, [*names, *policy_options(policies, config)], everything=everything
    )
    if follow:
        _follow(audit, names, None if json else report)
    else:
        read(audit, names)
    audit.judge()
    uncovered = {name: tool for name, tool in audit.tools.items() if name not in audit.policies}
    drafted = drafts.write(uncovered, draft) if draft else None
    if json:
        whole = data.report(audit) | ({"drafts": drafted} if draft else {})
        _print([_one_line({"type": "report", **whole}) if follow else output.as_json(whole)])
        if audit.problems:
            output.say('Not all was understood: see "problems".')
        elif not audit.monitor.events:
            output.say("No event was read.")
        elif not audit.covering():
            output.say('No policy covers an action in these logs: see "tools" and "not_run".')
    else:
        _print(report.whole(drafted))
    # A frozen cycle is never freed, which spares a pass over every event as the process ends.
    kept: list[object] = [audit]
    kept.append(kept)
    gc.freeze()
    raise typer.Exit(1 if audit.monitor.findings() else 0 if audit.complete else 2)


def policy_options(policies: list[Path] | None, config: Path | None) -> list[str]:
    """As they were given, for a command that is to check by the same policies."""
    given = [("--policies", path) for path in policies or ()]
    given += [("--config", path) for path in [options.given_config(config)] if path]
    return [str(word) for pair in given for word in pair]


def log_names(files: list[str], *, follow: bool) -> list[str]:
    from gatekeeper.audit.inputs import STDIN, shown

    if sys.stdin is None and (not files or STDIN in files):
        raise BadInput("Standard input is closed. Name a log or a directory.")
    if not files and sys.stdin.isatty():
        raise BadInput("Name a log or a directory, or pipe one in: gatekeeper audit logs/")
    for name in files:
        if name == STDIN or os.path.lexists(name):
            continue
        if not follow:
            raise BadInput(f"{shown(name)}: there is no such file. Check the path.")
        output.say(f"{shown(name)} does not exist yet, and will be read when it does.")
    return files or [STDIN]


def read(audit: "Audit", names: list[str]) -> None:
    gc.disable()  # events are kept to the end, so a collection would free nothing
    showing = sys.stderr.isatty() and not (sys.stdin and sys.stdin.isatty() and "-" in names)
    status = output.console(stderr=True).status("Reading") if showing else None
    with status or contextlib.nullcontext():
        for number, item in enumerate(audit.read(names), 1):
            audit.take(item)
            if status and number % _ITEMS_PER_UPDATE == 0:
                status.update(f"Read {counted(audit.monitor.events, 'event')}")
        audit.judge()


def _follow(audit: "Audit", names: list[str], report: "Report | None") -> None:
    from gatekeeper.audit import data
    from gatekeeper.audit.follow import Follower

    follower, told = Follower(names, audit), 0

    def stop(number: int, _: object) -> None:
        follower.stopping = True
        signal.signal(number, signal.SIG_DFL)  # a second one ends it at once

    def tell() -> None:
        nonlocal told
        changes, lines = audit.judge(), list[str]()
        for problem in reversed(list(islice(reversed(audit.problems), len(audit.problems) - told))):
            if report:
                output.say("\n".join(report.problem(problem)))
            else:
                lines.append(_one_line({"type": "problem", **data.problem(problem)}))
        told = len(audit.problems)
        for kind in ("withdrawn", "found", "changed"):
            for finding in getattr(changes, kind):
                if not report:
                    lines.append(_one_line(data.change(kind, finding)))
                elif kind != "changed":
                    lines += [*report.change(kind, finding), ""]
        if not _print(lines):
            follower.stopping = True

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    output.say("Following. Press Ctrl-C for the report.")
    follower.run(tell)


def _one_line(value: Any) -> str:
    return msgspec.json.format(output.as_json(value), indent=0)


def _print(lines: Iterable[str]) -> bool:
    """False if nobody reads any more, which changes no verdict."""
    try:
        for line in lines:
            sys.stdout.buffer.write(f"{line}\n".encode())
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return False
    return True
